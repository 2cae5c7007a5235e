// A server with more work than it can hold says so, and is well again afterwards.
import assert from 'node:assert/strict';
import { execFileSync } from 'node:child_process';
import { closeSync, openSync, renameSync, writeFileSync } from 'node:fs';
import { availableParallelism } from 'node:os';
import { describe, test } from 'node:test';
import { setTimeout as sleep } from 'node:timers/promises';

import { assertError, eventually, expectOk, startServer } from './harness.js';
import { underCap } from './harness/usage.js';
import { Wire } from './harness/wire.js';

const WORKERS = Math.max(64, 4 * availableParallelism());
const WAITING_FOR_EACH_CORE = 4096;
const LONGEST_WAIT_MS = 10_000;
const RELOAD = 'POST /_node/_local/_config/_reload';

/** Sends the head of a request on a connection of its own. */
async function ask(server, t, start, length = 0) {
  const wire = await Wire.open(server, t);
  const headers = `Host: test\r\nAuthorization: ${server.authorization}\r\nContent-Type: application/json`;
  await wire.send(`${start} HTTP/1.1\r\n${headers}\r\nContent-Length: ${length}\r\n\r\n`);
  return wire;
}

function assertToldToRetry(reply) {
  assertError(reply, 503, 'service_unavailable');
  assert.equal(reply.headers['retry-after'], '1');
}

/** A server whose configuration file is a pipe, which holds every worker that opens it, as a hung disk would. */
async function withHungFile(t) {
  const server = await startServer({ config: '' });
  t.after(() => server.kill());
  await expectOk(server.get('/_session'));
  const [file, pipe] = [server.configFile, `${server.configFile}.pipe`];
  execFileSync('mkfifo', [pipe]);
  renameSync(pipe, file);
  function release() {
    const writer = openSync(file, 'r+');
    t.after(() => closeSync(writer));
    writeFileSync(pipe, '');
    renameSync(pipe, file);
  }
  return { server, release };
}

const skip =
  availableParallelism() > 4 && 'filling the queues of so many cores takes more ports than there are';

describe('overload', { concurrency: true }, () => {
  test('past the queue for workers, requests are refused at once', { skip }, async (t) => {
    const { server, release } = await withHungFile(t);
    const replies = [];
    let refusal;
    await underCap(
      server,
      async () => {
        while (!refusal && replies.length < 2 * WAITING_FOR_EACH_CORE * availableParallelism()) {
          replies.push((await ask(server, t, RELOAD)).reply().then((reply) => (refusal ??= reply)));
        }
        await Promise.race(replies);
      },
      { memory: 50 * availableParallelism() },
    );
    assertToldToRetry(refusal);
    assert.ok(replies.length > WAITING_FOR_EACH_CORE);
    await expectOk(server.get('/_up'));

    release();
    await Promise.all(replies);
    await (await server.createDatabase()).save([{ _id: 'served' }]);
  });

  test('requests that have waited too long for a worker are refused', async (t) => {
    const { server, release } = await withHungFile(t);
    const wires = await Promise.all(Array.from({ length: 4 * WORKERS }, () => ask(server, t, RELOAD)));
    await sleep(LONGEST_WAIT_MS + 2000);
    release();
    const replies = await Promise.all(wires.map((wire) => wire.reply()));
    const refusals = replies.filter(({ status }) => status === 503);
    assert.ok(refusals.length > 0 && refusals.length <= replies.length - WORKERS, `${refusals.length}`);
    refusals.forEach(assertToldToRetry);
    await (await server.createDatabase()).save([{ _id: 'served' }]);
  });

  test('large bodies share a gibibyte, which they give back', async (t) => {
    const server = await startServer();
    const db = await server.createDatabase();
    const padding = Buffer.alloc(230e6, ' ');
    const wires = [];
    await underCap(
      server,
      async () => {
        while (wires.length < 5) {
          wires.push(await ask(server, t, `POST /${db.name}/_bulk_docs`, padding.length + 1));
          await wires.at(-1).send(padding);
        }
        assertToldToRetry(await wires.at(-1).reply());
      },
      { memory: 1400, seconds: 10 },
    );
    await db.save([{ _id: 'small' }]);

    for (const wire of wires) wire.socket.destroy();
    const body = Buffer.concat([Buffer.from('{"docs":[{}]}'), padding]);
    await eventually(() =>
      expectOk(db.request('POST', '/_bulk_docs', { body, headers: { 'content-type': 'application/json' } })),
    );
  });
});
