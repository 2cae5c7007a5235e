// What the streamed sync costs on the wire, and what its route refuses.
import assert from 'node:assert/strict';
import { test } from 'node:test';

import { assertError, eventually, expectOk, runCli, spawnCli, startServer, tempFolder } from './harness.js';
import { countingProxy, faultyProxy } from './harness/proxies.js';
import { assertSameContents, edit, numbered, randomHash, revision } from './harness/replication.js';

const [hub, device] = await Promise.all([startServer(), startServer()]);

/** @param {object} request */
const replicate = (request) => expectOk(device.post('/_replicate', request));

/** @param {import('node:test').TestContext} t */
async function setUp(t) {
  const [remote, local] = [await hub.createDatabase(t), await device.createDatabase(t)];
  const proxy = await countingProxy(hub, { test: t });
  const url = proxy.urlOf(remote);
  const pull = () => replicate({ source: url, target: local.name });
  const push = () => replicate({ source: local.name, target: url });
  return { remote, local, proxy, url, pull, push };
}

const words = 'order paid open shipped north south river garden window yellow market letter'.split(' ');
const sentence = () =>
  Array.from({ length: 70 }, () => words[Math.floor(Math.random() * words.length)]).join(' ');

test('a first pull into a new folder takes three requests, and a sync straight after it one each way', async (t) => {
  const { remote, proxy, url } = await setUp(t);
  await remote.save(Array.from({ length: 10_000 }, (_, n) => ({ _id: randomHash(), n, text: sentence() })));
  const folder = tempFolder();
  const first = await runCli(['replicate', url, folder, '--create', '--json']);
  assert.equal(JSON.parse(first.stdout).docs_written, 10_000);
  const { requests, bytes } = proxy.take();
  // One to see that the source exists before anything is created, the changes, and the checkpoint.
  assert.equal(requests, 3);
  assert.ok(bytes < 1_700_000, `${bytes} bytes`);

  for (let round = 0; round < 2; ++round) {
    assert.equal((await runCli(['sync', folder, url])).code, 0);
    const idle = proxy.take();
    assert.equal(idle.requests, 2);
    assert.ok(idle.bytes < 3000, `${idle.bytes} bytes`);
  }
});

test('what was pushed is not pulled back', async (t) => {
  const { local, proxy, pull, push } = await setUp(t);
  await local.save(numbered(3000));
  await push();
  proxy.take();
  await pull();
  const { requests, bytes } = proxy.take();
  assert.deepEqual([requests, bytes < 2000], [1, true]);
});

for (const compacted of [false, true]) {
  test(`an edit after 500 revisions does not resend them (compacted: ${compacted})`, async (t) => {
    const { remote, local, proxy, pull, push } = await setUp(t);
    await remote.save([revision('a', Array.from({ length: 500 }, randomHash))], { new_edits: false });
    await pull();
    // Enough rounds to fill the checkpoints' histories.
    for (let round = 0; round < 12; ++round) {
      for (const [db, run] of /** @type {const} */ ([
        [local, push],
        [remote, pull],
      ])) {
        await edit(db, 'a', { round });
        if (compacted) await expectOk(db.post('/_compact', {}));
        await eventually(async () => !(await db.read()).compact_running);
        proxy.take();
        await run();
        const { bytes } = proxy.take();
        assert.ok(bytes < 4500, `${bytes} bytes in round ${round}`);
      }
    }
    await assertSameContents(local, remote);
  });
}

test('a history that was cut too short is sent again whole', async (t) => {
  const { remote, local, pull, push } = await setUp(t);
  await Promise.all([remote.save([{}]), local.save([{}])]);
  await pull();
  await push();
  await remote.save([revision('theirs', Array.from({ length: 200 }, randomHash))], { new_edits: false });
  await local.save([revision('ours', Array.from({ length: 200 }, randomHash))], { new_edits: false });
  assert.equal((await pull()).history[0].docs_written, 1);
  assert.equal((await push()).history[0].docs_written, 1);
  await assertSameContents(local, remote);
});

test('in a live sync an edit needs no reply before it arrives, and is not echoed', async (t) => {
  const { remote, local, proxy, url } = await setUp(t);
  const noise = () => Array.from({ length: 500 }, randomHash).join('');
  await Promise.all([remote.save([{}]), local.save([{}])]);
  for (const [source, target] of [
    [url, local.name],
    [local.name, url],
  ]) {
    const { _local_id: id } = await replicate({
      source,
      target,
      continuous: true,
      checkpoint_interval: 600_000,
    });
    t.after(() => replicate({ replication_id: id, cancel: true }));
  }
  await eventually(() => assertSameContents(local, remote));
  const settled = async () => {
    const { jobs } = (await device.get('/_scheduler/jobs')).json;
    const ends = [(await remote.read()).update_seq, (await local.read()).update_seq];
    return jobs.every((/** @type {any} */ job) => ends.includes(job.info.through_seq));
  };
  await eventually(settled);
  proxy.take();

  await remote.save([{ noise: noise() }]);
  await eventually(settled);
  const down = proxy.take();
  assert.deepEqual([down.requests, down.bytesUp], [0, 0]);

  await local.save([{ noise: noise() }]);
  await eventually(settled);
  const up = proxy.take();
  assert.deepEqual([up.requests, up.bytesDown < 1500], [1, true]);
  await assertSameContents(local, remote);
});

test('a live sync refills a server that was recreated while nothing changed locally', async (t) => {
  const remote = await hub.createDatabase(t);
  await remote.save(numbered(20));
  const run = spawnCli(['sync', remote.url, tempFolder(), '--create', '--live']);
  await eventually(async () => (await remote.read('/_local_docs')).rows.length > 0);
  await expectOk(remote.delete());
  await remote.put();
  await eventually(async () => (await remote.read()).doc_count === 20);
  run.child.kill('SIGINT');
  assert.equal((await run.finished).code, 0);
});

test('the route refuses strangers, damage and other types, and saves nothing', async (t) => {
  const [remote, local] = [await hub.createDatabase(t), await device.createDatabase(t)];
  const proxy = await faultyProxy(
    hub,
    ({ body }) => (body.length > 1000 ? { status: 403, body: {} } : undefined),
    { test: t },
  );
  await local.save(numbered(200).map((doc) => ({ ...doc, noise: randomHash() })));
  await device.post('/_replicate', { source: local.name, target: proxy.urlOf(remote) });
  const { body, headers } = proxy.requests.filter((request) => request.body.length > 1000)[0];
  const options = { headers: { 'content-type': String(headers['content-type']) } };
  /** @param {Buffer} bytes */
  const send = (bytes, more = {}) => remote.post('/_stream', undefined, { ...options, body: bytes, ...more });

  const flipped = Buffer.from(body);
  flipped[body.length >> 1] ^= 1;
  assertError(await send(body, { auth: null }), 401, 'unauthorized');
  assertError(await send(body, { headers: { 'content-type': 'text/plain' } }), 415, 'bad_content_type');
  assertError(await send(flipped), 400, 'bad_request', /damaged/);
  assertError(await send(body.subarray(0, -1)), 400, 'bad_request');
  assertError(await send(Buffer.from('{"docs":[]}')), 400, 'bad_request', /not a Coppice stream/);
  assert.equal((await remote.read()).doc_count, 0);
  assert.equal((await send(body)).status, 200);
  assert.ok((await remote.read()).doc_count > 0);

  await expectOk(remote.delete());
  await expectOk(remote.put());
  assertError(await send(body), 412, 'diverged');
});
