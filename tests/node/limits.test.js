// Input past each limit is refused, under a cap on the server's memory and time.
import assert from 'node:assert/strict';
import { availableParallelism } from 'node:os';
import { test } from 'node:test';
import { gzipSync } from 'node:zlib';

import { assertError, eventually, expectOk, startServer } from './harness.js';
import { addMember, edit, numbered, randomHash } from './harness/replication.js';
import { underCap } from './harness/usage.js';
import { Wire } from './harness/wire.js';

const server = await startServer({
  config: '[couchdb]\nmax_attachment_size = 1000000\n[chttpd_auth]\niterations = 10\n',
});
const db = await server.createDatabase();
await db.save([{ _id: 'text', text: `${'a'.repeat(60)}!`, texts: Array(5000).fill(`${'a'.repeat(17)}!`) }]);

const json = { 'content-type': 'application/json' };
/** @param {string} path @param {string | Buffer} body */
const post = (path, body, headers = {}) =>
  db.request('POST', path, { body, headers: { ...json, ...headers } });
/** @param {string} item @param {number} count */
const list = (item, count) => `[${`${item},`.repeat(count - 1)}${item}]`;
/** @param {number} length */
const withHistory = (length) => `{"_id":"a","_revisions":{"start":${length},"ids":${list('"a"', length)}}}`;
/** @param {number} count */
const withAttachments = (count) =>
  `{"_attachments":{${Array.from({ length: count }, (_, n) => `"${n}":{"data":""}`)}}}`;
/** Members of gzip may follow one another, so this inflates to 4 GB. */
const bomb = Buffer.concat(Array(400).fill(gzipSync(Buffer.alloc(10e6, ' '))));
const gzipped = { 'content-encoding': 'gzip' };

/** What is sent, the status and error, and the megabytes that it may take if not the usual. */
const refusals = {
  'a request': [
    () => db.request('POST', '/_bulk_docs', { headers: { 'content-length': '300000000' } }),
    413,
    'too_large',
  ],
  'an inflated request': [() => post('/_bulk_docs', bomb, gzipped), 413, 'too_large', 600],
  "a stranger's inflated request": [
    () =>
      server
        .as()
        .request('POST', '/_session', { body: bomb.subarray(0, 1e6), headers: { ...json, ...gzipped } }),
    413,
    'too_large',
  ],
  'a document': [() => db.put('/large', { text: 'x'.repeat(8e6) }), 413, 'document_too_large'],
  'an id': [() => db.post('', { _id: 'x'.repeat(70_000) }), 400, 'illegal_docid'],
  "a revision's hash": [
    () => db.put('/a?new_edits=false', { _rev: `1-${'x'.repeat(1025)}` }),
    400,
    'bad_request',
  ],
  'an attachment': [
    () => db.request('PUT', '/a/file', { body: Buffer.alloc(1_000_001) }),
    413,
    'attachment_too_large',
  ],
  'an inflated attachment': [
    () => db.request('PUT', '/a/file', { body: bomb, headers: gzipped }),
    413,
    'attachment_too_large',
  ],
  "an attachment's name and type": [
    () => db.put('/a', { _attachments: { ['n'.repeat(4e6)]: { content_type: 't'.repeat(4e6), data: '' } } }),
    413,
    'document_too_large',
    100,
  ],
  "a document's attachments": [() => post('', withAttachments(100_001)), 413, 'too_large', 100],
  "a request's attachments": [
    () => post('/_bulk_docs', `{"docs":${list(withAttachments(1000), 501)}}`),
    413,
    'too_large',
    300,
  ],
  "a request's documents": [() => post('/_bulk_docs', `{"docs":${list('{}', 2e6)}}`), 413, 'too_large', 200],
  'a history': [() => post('', withHistory(1_000_001)), 413, 'too_large'],
  "a request's histories": [
    () => post('/_bulk_docs', `{"docs":${list(withHistory(1000), 2001)}}`),
    413,
    'too_large',
    300,
  ],
  nesting: [() => post('', `{"a":${'['.repeat(1e6)}`), 400, 'bad_request'],
  'a URL': [() => db.get(`/${'x'.repeat(140_000)}`), 414, 'request_uri_too_long'],
  'a header': [() => db.get('', { headers: { long: 'x'.repeat(200_000) } }), 431, 'headers_too_large'],
  keys: [() => post('/_all_docs', `{"keys":${list('1', 2_000_001)}}`), 413, 'too_large'],
  queries: [() => post('/_all_docs/queries', `{"queries":${list('{}', 10_001)}}`), 400, 'bad_request'],
  conditions: [
    () => post('/_find', `{"selector":{"$or":${list('{"a":1}', 100_001)}}}`),
    400,
    'invalid_selector',
    100,
  ],
  "a regular expression's work": [
    () => db.post('/_find', { selector: { text: { $regex: '(a+)+$' } } }),
    400,
    'regex_too_costly',
  ],
  'the same, spread over an array': [
    () => db.post('/_find', { selector: { texts: { $elemMatch: { $regex: '^(a+)+$' } } } }),
    400,
    'regex_too_costly',
  ],
};

for (const [name, [send, status, error, memory]] of Object.entries(refusals)) {
  test(`past the limit on ${name}: ${status}`, async () => {
    const before = (await db.read()).update_seq;
    assertError(await underCap(server, send, { memory }), status, error);
    assert.equal((await db.read()).update_seq, before);
  });
}

test('long histories take memory in proportion to their text', async (t) => {
  const own = await server.createDatabase(t);
  const ids = Array.from({ length: 1000 }, randomHash);
  const docs = numbered(500).map((doc) => ({ ...doc, _revisions: { start: ids.length, ids } }));
  const text = (docs.length * JSON.stringify(ids).length) / 1e6;
  await underCap(server, () => own.save(docs, { new_edits: false }), { memory: 6 * text, seconds: 10 });
  assert.deepEqual((await own.read('/doc-499', { revs: true }))._revisions.ids, ids);
});

test('ancestry for each branch of a very wide tree is added in linear time', async (t) => {
  const own = await server.createDatabase(t);
  const branches = (...ancestors) =>
    numbered(20_000).map(({ n }) => ({
      _id: 'wide',
      _revisions: { start: 3, ids: [`c${n}`, `b${n}`, ...ancestors] },
    }));
  await own.save(branches(), { new_edits: false });
  await underCap(server, () => own.save(branches('a'), { new_edits: false }), { memory: 100, seconds: 10 });
  assert.deepEqual((await own.read('/wide', { rev: '3-c7', revs: true }))._revisions.ids, ['c7', 'b7', 'a']);
});

test('a very wide tree is read and resolved in linear time, and a flood of stale edits is refused', async (t) => {
  const own = await server.createDatabase(t);
  const trunk = numbered(500).map(({ n }) => `t${n}`);
  const branch = (...ids) => ({ _id: 'wide', _revisions: { start: trunk.length + 1, ids } });
  const branches = numbered(50_000).map(({ n }) => branch(`b${n}`, trunk[0]));
  await own.save([branch('b0', ...trunk), ...branches], { new_edits: false });
  const cap = { memory: 200, seconds: 5 };

  const open_revs = JSON.stringify(trunk.map((hash, index) => `${trunk.length - index}-${hash}`));
  const latest = await underCap(server, () => own.read('/wide', { open_revs, latest: true }), cap);
  assert.equal(latest.length, branches.length);

  const stale = { docs: numbered(50_000).map(() => ({ _id: 'wide' })) };
  assertError(await underCap(server, () => own.post('/_bulk_docs', stale), cap), 413, 'too_large');

  const tombstones = latest.slice(1).map(({ ok: { _id, _rev } }) => ({ _id, _rev, _deleted: true }));
  await underCap(server, () => own.save(tombstones), cap);
  assert.deepEqual(await own.read('/wide', { conflicts: true }), latest[0].ok);
});

test('an edit cannot make a generation that no peer could read', async (t) => {
  const own = await server.createDatabase(t);
  const last = { _id: 'old', _rev: `${2 ** 53}-a` };
  await own.save([last], { new_edits: false });
  assertError(await own.post('', last), 400, 'bad_request');
});

test('a key of endless combining marks is indexed in linear time', async (t) => {
  const own = await server.createDatabase(t);
  const key = `a${'\u0301\u0316'.repeat(200_000)}`;
  await own.save([
    { _id: 'marks', key },
    { _id: 'plain', key: 'b' },
    { _id: '_design/d', views: { v: { map: 'doc => emit(doc.key)' } } },
  ]);
  const { rows } = await underCap(server, () => expectOk(own.post('/_design/d/_view/v', { keys: [key] })));
  assert.deepEqual(
    rows.map(({ id }) => id),
    ['marks'],
  );
});

test('a body that only trickles is timed out', async (t) => {
  const own = await startServer({ config: '[chttpd]\nclient_timeout = 1000\n' });
  const wire = await Wire.open(own, t);
  await wire.send('POST /_session HTTP/1.1\r\nContent-Length: 100000\r\n\r\n');
  const trickle = setInterval(() => wire.send(' '), 50);
  t.after(() => clearInterval(trickle));
  assert.equal((await wire.reply()).status, 408);
});

test('a client that stops reading is dropped, and its reply is not held for it', async (t) => {
  const own = await startServer({ config: '[chttpd]\nclient_timeout = 1000\n' });
  const large = await own.createDatabase();
  await large.save([{ _id: 'a', text: 'x'.repeat(1e5) }]);
  const connections = async () =>
    (await own.get('/_node/_local/_stats/couchdb/httpd/open_connections')).json.value;
  await underCap(own, async () => {
    const reply = await large.stream('POST', '/_all_docs?include_docs=true', {
      json: { keys: Array(10_000).fill('a') },
    });
    t.after(() => reply.close());
    await eventually(async () => (await connections()) === 1);
  });
});

/** A database that runs `code` for each write. */
async function validatedBy(on, t, code) {
  const validated = await on.createDatabase(t);
  await validated.save([
    { _id: '_design/v', validate_doc_update: `function (doc) { if (doc.bad) { ${code} } }` },
  ]);
  return validated;
}

const impatient = await startServer({ config: '[couchdb]\nos_process_timeout = 500\n' });

for (const [name, code, reason, on] of [
  ['spins', 'for (;;) {}', /timed out/, impatient],
  ['spins in one built-in call', "'a'.repeat(4e6).indexOf('a'.repeat(2e6) + 'b')", /timed out/, impatient],
  ['recurses', '(function deeper() { deeper() })()', /stack overflow/, server],
  ['hoards memory', "const all = []; for (;;) all.push('x'.repeat(1e5))", /memory/, server],
]) {
  test(`a script that ${name} fails alone`, async (t) => {
    const validated = await validatedBy(on, t, code);
    const reply = await underCap(on, () => validated.put('/a', { bad: true }), { memory: 100 });
    assert.equal(reply.status, 500);
    assert.match(reply.json.reason, reason);
    await eventually(() => validated.save([{ _id: 'a' }]));
  });
}

test('a crowd of calls to a script that spins is told to retry, and other requests are served', async (t) => {
  const own = await startServer({ config: '[couchdb]\nos_process_timeout = 600000\n' });
  t.after(() => own.kill());
  const [spinning, sound] = [
    await validatedBy(own, undefined, 'for (;;) {}'),
    await validatedBy(own, undefined, ''),
  ];
  const crowd = Array.from({ length: 64 + 4 * availableParallelism() }, () =>
    spinning.post('', { bad: true }),
  );
  const refusal = await Promise.any(crowd);
  assertError(refusal, 503, 'service_unavailable');
  assert.equal(refusal.headers['retry-after'], '1');
  await sound.save([{ _id: 'served' }]);
});

test('concurrent increments of one document lose none', async (t) => {
  const own = await server.createDatabase(t);
  await own.save([
    { _id: 'counter', n: 0 },
    { _id: '_design/d', updates: { add: '(doc) => [{...doc, n: doc.n + 1}, "ok"]' } },
  ]);
  const ways = [
    (doc) => own.put('/counter', { ...doc, n: doc.n + 1 }).then(({ json }) => json),
    (doc) => own.post('/_bulk_docs', { docs: [{ ...doc, n: doc.n + 1 }] }).then(({ json }) => json[0]),
    () => own.post('/_design/d/_update/add/counter', {}).then(({ json }) => json ?? {}),
  ];
  await Promise.all(
    Array.from({ length: 9 }, async (_, client) => {
      for (let done = 0; done < 15;) {
        const { error } = await ways[client % ways.length](await own.read('/counter'));
        if (error) assert.equal(error, 'conflict');
        else ++done;
      }
    }),
  );
  const { n, _rev } = await own.read('/counter');
  assert.deepEqual([n, parseInt(_rev)], [135, 136]);
});

test("a new password ends the old one's feeds, and another change to the account does not", async (t) => {
  const own = await server.createDatabase(t);
  const { name, password } = await addMember(server, own);
  const [cookie] = (await server.as().post('/_session', { name, password })).headers['set-cookie'];
  await expectOk(server.put('/_node/_local/_config/admins/operator', 'old'));
  const path = '/_changes?feed=continuous&heartbeat=true&since=now';
  const feeds = [
    await own.as(name, password).stream('GET', path),
    await own.as().stream('GET', path, { headers: { cookie: cookie.split(';')[0] } }),
    await own.as('operator', 'old').stream('GET', path),
  ];
  const users = server.database('_users');

  await edit(users, `org.couchdb.user:${name}`, { ward: 'east' });
  await own.save([{ _id: 'seen' }]);
  for (const feed of feeds) assert.equal((await feed.json()).id, 'seen');

  await edit(users, `org.couchdb.user:${name}`, { password: 'new' });
  await expectOk(server.put('/_node/_local/_config/admins/operator', 'new'));
  await own.save([{ _id: 'secret' }]);
  for (const feed of feeds) assert.ok('last_seq' in (await feed.json()));
});
