import assert from 'node:assert/strict';
import { execFileSync } from 'node:child_process';
import { randomBytes } from 'node:crypto';
import { once } from 'node:events';
import { readFileSync, readdirSync, readlinkSync } from 'node:fs';
import { join } from 'node:path';
import { createInterface } from 'node:readline';
import { Readable } from 'node:stream';
import { test } from 'node:test';
import tls from 'node:tls';
import { createGunzip, gunzipSync, gzipSync } from 'node:zlib';

import { Client, assertError, eventually, expectOk, startServer, tempFolder } from './harness.js';
import { Wire } from './harness/wire.js';

const server = await startServer({ config: '[chttpd]\nmax_http_request_size = 20000000\n' });
const db = await server.createDatabase();
const gzipAccepted = { headers: { 'accept-encoding': 'gzip' } };

/** A request's head, as the admin. @param {string} start @param {string[]} headers */
const head = (start, ...headers) =>
  [`${start} HTTP/1.1`, 'Host: test', `Authorization: ${server.authorization}`, ...headers, '', ''].join(
    '\r\n',
  );

test('pipelined requests are answered in order, wherever their handlers run', async (t) => {
  const wire = await Wire.open(server, t);
  let requests = '';
  for (let n = 0; n < 50; n++) {
    const body = JSON.stringify({ n });
    requests += head(`PUT /${db.name}/piped${n}`, `Content-Length: ${body.length}`) + body;
    requests += head(`GET /${db.name}/piped${n}`) + head('GET /_all_dbs');
  }
  await wire.send(requests);
  for (let n = 0; n < 50; n++) {
    assert.equal((await wire.reply()).json.id, `piped${n}`);
    assert.equal((await wire.reply()).json.n, n);
    assert.ok((await wire.reply()).json.includes(db.name));
  }
});

test('a chunked request may arrive a byte at a time, with extensions and trailers', async (t) => {
  const wire = await Wire.open(server, t);
  const body = '4;note=x\r\n{"a"\r\n3\r\n:1}\r\n0\r\nTrailer: y\r\n\r\n';
  for (const byte of head(`PUT /${db.name}/bytewise`, 'Transfer-Encoding: chunked') + body) {
    await wire.send(byte);
    await new Promise(setImmediate);
  }
  assert.equal((await wire.reply()).status, 201);
  await wire.send(head(`GET /${db.name}/bytewise`));
  assert.equal((await wire.reply()).json.a, 1);
});

test('a body is invited only if it is wanted', async (t) => {
  const wire = await Wire.open(server, t);
  await wire.send(head(`PUT /${db.name}/expected`, 'Content-Length: 2', 'Expect: 100-continue'));
  assert.equal((await wire.head()).status, 100);
  await wire.send('{}');
  assert.equal((await wire.reply()).status, 201);
  await wire.send(head('PUT /absent/doc/file', 'Content-Length: 2', 'Expect: 100-continue'));
  const refusal = await wire.reply();
  assert.deepEqual([refusal.status, refusal.headers.connection], [404, 'close']);
});

test('HEAD has the length of GET and no body', async (t) => {
  const wire = await Wire.open(server, t);
  await wire.send(head('HEAD /') + head('GET /'));
  const { headers } = await wire.head();
  const reply = await wire.reply();
  assert.equal(reply.status, 200);
  assert.equal(headers['content-length'], reply.headers['content-length']);
  assert.match(headers.server, /^CouchDB\//);
  assert.notEqual(headers['x-couch-request-id'], reply.headers['x-couch-request-id']);
});

test('a client that has finished sending still gets its replies', async (t) => {
  const wire = await Wire.open(server, t);
  wire.socket.end(head('GET /_all_dbs') + head('GET /_up'));
  assert.equal((await wire.reply()).status, 200);
  assert.equal((await wire.reply()).json.status, 'ok');
  assert.equal(await wire.rest(), '');
});

test('an HTTP/1.0 client gets a stream without chunks, ended by closing', async (t) => {
  const wire = await Wire.open(server, t);
  await wire.send(head(`GET /${db.name}/_changes?feed=longpoll&since=now&timeout=20`).replace('1.1', '1.0'));
  assert.equal((await wire.head()).headers['transfer-encoding'], undefined);
  assert.deepEqual(JSON.parse(await wire.rest()).results, []);
});

const chunked = head(`PUT /${db.name}/bad`, 'Transfer-Encoding: chunked');
for (const [name, status, request] of /** @type {[string, number, string][]} */ ([
  ['bytes that are not HTTP', 400, '\x16\x03\x01\x02'],
  ['bare line feeds', 400, 'GET / HTTP/1.1\n\n'],
  ['a broken escape', 400, head('GET /%zz')],
  ['a folded header', 400, head('GET /', 'A: b', ' c')],
  ['two lengths', 400, head('POST /', 'Content-Length: 1', 'Content-Length: 2')],
  ['a length and chunks', 400, head('POST /', 'Content-Length: 1', 'Transfer-Encoding: chunked')],
  ['an unknown transfer coding', 400, head('POST /', 'Transfer-Encoding: gzip')],
  ['a bad chunk size', 400, `${chunked}zz\r\n`],
  ['an endless chunk header', 400, `${chunked}1;${'x'.repeat(300_000)}`],
  ['a huge body', 413, head(`PUT /${db.name}/bad`, 'Content-Length: 20000001')],
  ["a stranger's large body", 413, 'POST /_session HTTP/1.1\r\nContent-Length: 2000000\r\n\r\n'],
  ['a huge URL', 414, head(`GET /${'x'.repeat(300_000)}`)],
  ['a huge header', 431, head('GET /', `A: ${'x'.repeat(300_000)}`)],
  ['too many headers', 431, head('GET /', ...Array(300).fill('A: b'))],
])) {
  test(`${name}: ${status}, and the connection closes`, async (t) => {
    const wire = await Wire.open(server, t);
    await wire.send(request);
    assert.equal((await wire.reply()).status, status);
    assert.equal(await wire.rest(), '');
  });
}

test('an early refusal reaches a client that sends its whole upload before reading', async (t) => {
  const wire = await Wire.open(server, t);
  wire.socket.pause();
  await wire.send(`PUT /${db.name}/doc/file HTTP/1.1\r\nContent-Length: 16000000\r\n\r\n`);
  assert.ifError(await wire.send(Buffer.alloc(16_000_000)));
  wire.socket.resume();
  assert.equal((await wire.reply()).status, 401);
});

test('a small body that was refused early is not taken for a request', async (t) => {
  const wire = await Wire.open(server, t);
  const body = head('GET /');
  await wire.send(head('PUT /absent/doc/file', `Content-Length: ${body.length}`));
  assert.equal((await wire.reply()).status, 404);
  await wire.send(body + head('GET /_up'));
  assert.equal((await wire.reply()).json.status, 'ok');
});

test('gzip bodies are inflated, and limited after inflating', async () => {
  const headers = { 'content-encoding': 'gzip' };
  /** @param {string} path @param {Uint8Array} body */
  const put = (path, body) => db.request('PUT', path, { body, headers });
  await expectOk(put('/zipped', gzipSync('{"a":"b"}')));
  assert.equal((await db.read('/zipped')).a, 'b');
  assertError(await put('/bomb', gzipSync(Buffer.alloc(21_000_000, ' '))), 413, 'too_large');
  assertError(await put('/bomb/file', gzipSync(Buffer.alloc(21_000_000))), 413, 'too_large');
  assertError(await put('/cut', gzipSync('{}').subarray(0, -4)), 400, 'bad_request');
  const unknown = await db.put('/odd', {}, { headers: { 'content-encoding': 'br' } });
  assertError(unknown, 415, 'bad_content_type');
});

test('JSON is gzipped for those who accept it, unless it is tiny', async () => {
  const big = await server.createDatabase();
  await big.save(Array.from({ length: 3000 }, (_, n) => ({ _id: `d${n}`, text: 'words '.repeat(200) })));
  for (const path of ['/d1', '/_all_docs?limit=100', '/_all_docs?include_docs=true']) {
    const zipped = await big.get(path, gzipAccepted);
    assert.equal(zipped.headers['content-encoding'], 'gzip', path);
    assert.equal(gunzipSync(zipped.bytes).toString(), (await big.get(path)).text);
  }
  assert.equal((await server.get('/_up', gzipAccepted)).headers['content-encoding'], undefined);
  const declined = await big.get('/d1', { headers: { 'accept-encoding': 'gzip;q=0, *' } });
  assert.equal(declined.headers['content-encoding'], undefined);
});

test('a gzipped feed delivers heartbeats and changes as they happen', async (t) => {
  const live = await server.createDatabase();
  const feed = await live.stream('GET', '/_changes?feed=continuous&heartbeat=20', gzipAccepted);
  t.after(() => feed.close());
  assert.equal(feed.headers['content-encoding'], 'gzip');
  const lines = createInterface(feed.message.pipe(createGunzip()))[Symbol.asyncIterator]();
  assert.equal((await lines.next()).value, '');
  await live.save([{ _id: 'news' }]);
  let line;
  do line = (await lines.next()).value;
  while (line === '');
  assert.equal(JSON.parse(line).id, 'news');
});

test('feeds and uploads are freed when their clients go', async (t) => {
  const own = await startServer();
  const { name } = await own.createDatabase();
  const descriptors = `/proc/${own.pid}/fd`;
  const sockets = () =>
    readdirSync(descriptors).filter((fd) => readlinkSync(join(descriptors, fd)).startsWith('socket:')).length;
  const spooled = () => readdirSync(join(own.data, 'spool')).length;
  const before = sockets();
  const wires = await Promise.all(Array.from({ length: 20 }, () => Wire.open(own, t)));
  const upload = wires[0];
  await upload.send(head(`PUT /${name}/cut/file`, 'Content-Length: 9000000') + 'x'.repeat(4_000_000));
  for (const wire of wires.slice(1)) {
    await wire.send(head(`GET /${name}/_changes?feed=continuous&heartbeat=600000`));
    await wire.head();
  }
  await eventually(() => spooled() === 1);
  for (const wire of wires) wire.socket.destroy();
  await eventually(() => sockets() <= before && spooled() === 0);
  assert.equal((await own.get(`/${name}/cut`)).status, 404);
});

test('stalled clients are dropped, and waiting feeds are not', async (t) => {
  const own = await startServer({ config: '[chttpd]\nclient_timeout = 1000\n' });
  const quiet = await own.createDatabase();
  const feed = await quiet.stream('GET', '/_changes?feed=continuous&heartbeat=600000');
  const [silent, inHead, inBody] = await Promise.all([1, 2, 3].map(() => Wire.open(own, t)));
  await inHead.send('GET / HTTP/1.1\r\nHost: ');
  await inBody.send(`${head(`PUT /${quiet.name}/doc`, 'Content-Length: 9')}{`);
  assert.equal((await inBody.reply()).status, 408);
  assert.deepEqual([await silent.rest(), await inHead.rest()], ['', '']);
  await quiet.save([{ _id: 'later' }]);
  assert.equal((await feed.json()).id, 'later');
  feed.close();
});

test('connections past the limit are told to retry', async (t) => {
  const own = await startServer({ config: '[chttpd]\nmax_connections = 1\n' });
  const [first, second] = [await Wire.open(own, t), await Wire.open(own, t)];
  await Promise.all([first.send(head('GET /')), second.send(head('GET /'))]);
  assert.equal((await first.reply()).status, 200);
  const refusal = await second.reply();
  assert.deepEqual([refusal.status, refusal.headers['retry-after']], [503, '1']);
});

test('SIGTERM lets a request in progress finish, and ends the feeds', async (t) => {
  const own = await startServer();
  const { name } = await own.createDatabase();
  const [feed, writer] = [await Wire.open(own, t), await Wire.open(own, t)];
  await feed.send(head(`GET /${name}/_changes?feed=continuous&heartbeat=600000`));
  await writer.send(head(`PUT /${name}/last`, 'Content-Length: 2', 'Expect: 100-continue'));
  await Promise.all([feed.head(), writer.head()]);
  const stopped = own.stop();
  await feed.rest();
  await writer.send('{}');
  assert.equal((await writer.reply()).status, 201);
  assert.equal((await stopped).code, 0);
});

test('TLS carries large bodies both ways, under the configured certificate', async () => {
  const [certificate, key] = ['certificate.pem', 'key.pem'].map((name) => join(tempFolder(), name));
  const options = 'req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -subj /CN=localhost';
  execFileSync('openssl', [...options.split(' '), '-out', certificate, '-keyout', key], { stdio: 'ignore' });
  const own = await startServer({
    config: `[ssl]\nenable = true\nport = 0\ncert_file = ${certificate}\nkey_file = ${key}\n`,
  });
  const url = await eventually(() => /https:\/\/\S+/.exec(own.output)?.[0] ?? false);
  const secure = new Client(String(url)).as('admin', 'secret');

  const socket = tls.connect({
    host: '127.0.0.1',
    port: secure.port,
    servername: 'localhost',
    ca: readFileSync(certificate),
  });
  await once(socket, 'secureConnect');
  socket.destroy();

  const files = await secure.createDatabase();
  const bytes = randomBytes(5_000_000);
  await expectOk(files.request('PUT', '/doc/file', { body: Readable.from([bytes]) }));
  assert.ok((await files.get('/doc/file')).bytes.equals(bytes));
  const session = await secure.post('/_session', { name: 'admin', password: 'secret' });
  assert.match(String(session.headers['set-cookie']), /; Secure/);
});

test('a path is split, then decoded once', async () => {
  for (const [path, id] of [
    ['a%2Fb%2B%C3%A9%252F', 'a/b+é%2F'],
    ['a+b', 'a+b'],
    ['..', '..'],
    ['_design%2Fq', '_design/q'],
    ['_design/r%2Fs/', '_design/r/s'],
    ['_local%2Fx%3D%3D', '_local/x=='],
  ]) {
    assert.equal((await expectOk(db.put(`/${path}`, {}))).id, id);
  }
  const refusal = await db.delete('/_bulk_docs');
  assertError(refusal, 405, 'method_not_allowed', 'Only POST allowed');
  assert.equal(refusal.headers.allow, 'POST');
});

test('a query that would take far more memory than its text is refused, and a write as large is not', async () => {
  const db = await (await startServer()).createDatabase();
  const many = Array(2_000_001).fill(0);
  assertError(await db.post('/_all_docs', { keys: many }), 413, 'too_large');
  assertError(await db.post('/_find', { selector: { n: { $in: many } } }), 413, 'too_large');
  const query = { startkey: JSON.stringify('k'.repeat(10_000)) };
  assertError(
    await db.post('/_all_docs/queries', { queries: Array(10_000).fill({}) }, { query }),
    413,
    'too_large',
  );
  await db.save([{ many }]);
});
