// The replicator against a server that answers nonsense, or never stops.
import assert from 'node:assert/strict';
import { once } from 'node:events';
import net from 'node:net';
import { Readable, pipeline } from 'node:stream';
import { test } from 'node:test';
import { gzipSync } from 'node:zlib';

import { assertError, eventually, expectOk, runCli, startServer } from './harness.js';
import { faultyProxy } from './harness/proxies.js';
import { Random } from './harness/random.js';
import { assertSameContents, attachment, numbered } from './harness/replication.js';
import { underCap } from './harness/usage.js';

const STREAM_TYPE = 'application/vnd.coppice.stream';
const server = await startServer();
const filled = await server.createDatabase();
await filled.save([
  ...numbered(5),
  { _id: 'file', _attachments: { f: attachment(new Random(1).bytes(20_000)) } },
]);

const replicateOnce = (request) => server.post('/_replicate', { retries_per_request: 0, ...request });

/** The URL of a database whose every reply is `start`, and then `again(0)`, `again(1)` and so on for ever. */
async function endlessServer(t, start, again) {
  function* pieces() {
    yield start;
    for (let n = 0; ; ++n) yield again(n);
  }
  const listener = net.createServer((socket) => pipeline(Readable.from(pieces()), socket.resume(), () => {}));
  await once(listener.listen(0, '127.0.0.1'), 'listening');
  t.after(() => listener.close());
  return `http://127.0.0.1:${listener.address().port}/db`;
}

const head = (status, type, more = '') => `HTTP/1.1 ${status} Yes\r\nContent-Type: ${type}\r\n${more}\r\n`;
const varint = (n) => (n < 128 ? [n] : [(n % 128) + 128, ...varint(n >> 7)]);
const sized = (text) => [...varint(text.length), ...Buffer.from(text)];

/** A block of the stream: `bytes`, then `padding` times the byte 1. It is a zstd frame of raw and repeated parts. */
function block(number, bytes, padding = 0) {
  const plain = Buffer.from([...varint(number), ...bytes]);
  const littleEndian = (value, size) => Array.from({ length: size }, (_, at) => (value >> (8 * at)) & 255);
  const frame = [0x28, 0xb5, 0x2f, 0xfd, 0xa0, ...littleEndian(plain.length + padding, 4)];
  frame.push(...littleEndian(plain.length * 8 + Number(padding === 0), 3), ...plain);
  for (let left = padding; left > 0; left -= 65536)
    frame.push(...littleEndian(Math.min(left, 65536) * 8 + 2 + Number(left <= 65536), 3), 1);
  return Buffer.from([...littleEndian(frame.length, 4).reverse(), ...frame]);
}

const spaces = Buffer.alloc(1 << 20, ' ');
const packedSpaces = gzipSync(Buffer.alloc(100 << 20, ' '));
const streamStart = `${head(200, STREAM_TYPE)}CPS1`;
/** A revision whose one attachment follows. */
const parcel = [
  3,
  2,
  ...sized('id'),
  1,
  1,
  ...sized('1-a'),
  0,
  ...Buffer.from('{"_attachments":{"f":{"follows":true}}}\0'),
];
const listing = [2, ...sized('id'), ...varint(10_000), ...Array(10_000).fill(sized('1-')).flat()];

for (const [name, start, again, error] of [
  ['JSON', head(200, 'application/json'), () => spaces, 'too_large'],
  [
    'compressed JSON',
    head(200, 'application/json', 'Content-Encoding: gzip\r\n'),
    () => packedSpaces,
    'too_large',
  ],
  ['an error page', head(500, 'text/html'), () => spaces, 'bad_gateway'],
  ['headers', 'HTTP/1.1 200 OK\r\n', () => 'Set-Cookie: more\r\n'.repeat(1000), 'connection_failed'],
  ['one header', 'HTTP/1.1 200 OK\r\nSet-Cookie: ', () => spaces, 'connection_failed'],
  ['a list of revisions', streamStart, (n) => block(n, listing), 'bad_gateway'],
  [
    'an attachment',
    Buffer.concat([Buffer.from(streamStart), block(0, parcel)]),
    (n) => block(n + 1, [4, ...varint(8e6)], 8e6),
    'bad_gateway',
  ],
]) {
  test(`a reply with no end to ${name} is given up`, async (t) => {
    const request = {
      source: await endlessServer(t, start, again),
      target: (await server.createDatabase(t)).name,
    };
    const reply = await underCap(server, () => replicateOnce(request), { memory: 400, seconds: 10 });
    assert.equal(reply.json.error, error, reply.text);
  });
}

/** A proxy whose changes feed always says `page`. */
const stuckFeed = (t, page) =>
  faultyProxy(server, ({ path }) => (path.includes('/_changes') ? { status: 200, body: page } : undefined), {
    test: t,
  });

test('a feed that repeats one page for ever is given up, by diff too', async (t) => {
  const { _id: id, _rev: rev } = await filled.read('/doc-0');
  const proxy = await faultyProxy(
    server,
    ({ path }) => {
      if (path.includes('/_digests')) return { status: 400, body: { error: 'illegal_docid', reason: '' } };
      if (path.includes('/_changes'))
        return { status: 200, body: { results: [{ id, changes: [{ rev }] }], last_seq: 1 } };
    },
    { test: t },
  );
  const target = await server.createDatabase(t);
  assertError(
    await replicateOnce({ source: { url: proxy.urlOf(filled), stream: false }, target: target.name }),
    502,
    'bad_gateway',
    /does not move on/,
  );
  assert.match((await runCli(['diff', proxy.urlOf(filled), target.url])).stderr, /makes no sense/);
});

test('a live feed that never waits is not asked in a tight loop', async (t) => {
  const proxy = await stuckFeed(t, { results: [], last_seq: 1 });
  const request = {
    source: { url: proxy.urlOf(filled), stream: false },
    target: (await server.createDatabase(t)).name,
    continuous: true,
  };
  const { _local_id: id } = await expectOk(server.post('/_replicate', request));
  await eventually(async () =>
    assert.match(
      (await server.get(`/_scheduler/jobs/${encodeURIComponent(id)}`)).json.info.error,
      /does not wait/,
    ),
  );
  await expectOk(server.post('/_replicate', { ...request, cancel: true }));
});

const NONSENSE = [
  '',
  'null',
  '[1]',
  '"text"',
  '{"results":7}',
  '{"results":[null],"last_seq":{}}',
  '{"error":[],"reason":{}}',
  '<html>',
  '{"results":[{"id":"a","changes":[{"rev":"99999999999999999999-a"}]}],"last_seq":1}',
  '['.repeat(1000),
  'CPS1\0\0\0\x05noise',
];

for (const stream of [true, false]) {
  test(`nonsense in place of any reply skips no document (stream: ${stream})`, async (t) => {
    const random = new Random(7);
    for (let spoiled = 0, isReached = true; isReached; ++spoiled) {
      for (let round = 0; round < 2; ++round) {
        const fault = {
          status: random.pick([200, 200, 201, 302, 400, 404, 409, 412, 500]),
          body: random.pick(NONSENSE),
          headers: {
            'content-type': random.pick(['application/json', STREAM_TYPE, 'multipart/mixed; boundary=b']),
          },
        };
        const proxy = await faultyProxy(
          server,
          () => (proxy.requests.length === spoiled + 1 ? fault : undefined),
          { test: t },
        );
        const target = await server.createDatabase(t);
        const request = { source: { url: proxy.urlOf(filled), stream }, target: target.name };
        const reply = await replicateOnce(request);
        const story = `${JSON.stringify(fault)} for ${proxy.requests[spoiled]?.path} gave ${reply.text}`;
        assert.notEqual(reply.status, 500, story);
        isReached = proxy.requests.length > spoiled;
        await expectOk(replicateOnce(request));
        await assertSameContents(target, filled).catch((error) => assert.fail(`${story}: ${error}`));
      }
    }
  });
}
