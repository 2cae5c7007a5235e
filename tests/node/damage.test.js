// A real server on a disk that fills up or goes bad. tests/disk/ has the exhaustive forms.
import assert from 'node:assert/strict';
import { execFileSync } from 'node:child_process';
import { readFileSync, readdirSync, statSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { test } from 'node:test';

import { assertError, eventually, expectOk, runCli, startServer, tempFolder } from './harness.js';
import { cli } from './harness/commands.js';
import { Random } from './harness/random.js';
import { addMember, revision } from './harness/replication.js';

const VIEW = '/_design/d/_view/v';
const DESIGN = {
  _id: '_design/d',
  views: { v: { map: '(doc) => emit(doc.text, doc.n)' } },
  autoupdate: false,
};
const random = new Random(1);

/** Enough, and random enough, to fill many blocks of a table. @param {string} prefix */
const documents = (prefix, count = 600) =>
  Array.from({ length: count }, (_, n) => ({ _id: prefix + n, n, text: random.bytes(300).toString('hex') }));

/** @param {string} folder @returns {string[]} */
const filesIn = (folder) =>
  readdirSync(folder, { withFileTypes: true }).flatMap((entry) =>
    entry.isDirectory() ? filesIn(join(folder, entry.name)) : [join(folder, entry.name)],
  );

/** In the middle of the folder's largest file, and in place, as a disk would. @param {string} folder */
function flipBit(folder) {
  const [path] = filesIn(folder).sort((a, b) => statSync(b).size - statSync(a).size);
  const bytes = readFileSync(path);
  bytes[bytes.length >> 1] ^= 4;
  writeFileSync(path, bytes, { flag: 'r+' });
}

test('keeping or replaying a rejected revision can be the first write after a full disk', async () => {
  const server = await startServer({ data: tempFolder(), config: '[chttpd_auth]\niterations = 10\n' });
  const db = await server.createDatabase();
  const validate_doc_update = `function (doc, old, user) {
    if (user.roles.indexOf('_admin') < 0) throw {forbidden: 'Admins only.'};
  }`;
  await db.save([{ _id: '_design/rules', validate_doc_update }]);
  const { name, password } = await addMember(server, db);
  const failOneWrite = async () => {
    execFileSync('prlimit', [`--pid=${server.pid}`, '--fsize=0:']);
    assertError(await db.put('/refused', {}), 507, 'insufficient_storage');
    execFileSync('prlimit', [`--pid=${server.pid}`, '--fsize=unlimited:']);
  };

  await failOneWrite();
  await eventually(async () => {
    await db.as(name, password).post('/_bulk_docs', { docs: [revision('a', ['x'])], new_edits: false });
    assert.equal((await db.read('/_rejected')).total_rows, 1);
  });
  await failOneWrite();
  await eventually(async () => assert.equal((await expectOk(db.post('/_rejected', {}))).replayed, 1));
  assert.equal((await db.read('/a'))._rev, '1-x');
  await server.stop();
});

test('when no file may grow, writes get 507, reads go on, and writes resume by themselves', async () => {
  const server = await startServer({ data: tempFolder() });
  const db = await server.createDatabase();
  const limitFiles = (/** @type {string} */ size, pid = server.pid) =>
    execFileSync('prlimit', [`--pid=${pid}`, `--fsize=${size}:`]);
  await db.save([DESIGN, ...documents('a', 5)]);
  await db.read(VIEW);
  await db.save(documents('b', 5));

  limitFiles('0');
  assertError(await db.put('/refused', {}), 507, 'insufficient_storage');
  assertError(
    await db.request('PUT', '/photo/file', { body: random.bytes(200_000) }),
    507,
    'insufficient_storage',
  );
  assert.equal((await db.read('/b4')).n, 4);
  assert.equal((await db.read(VIEW)).rows.length, 10);

  await server.kill();
  // A child inherits the limit as it is spawned.
  limitFiles('0', process.pid);
  const started = server.start();
  limitFiles('unlimited', process.pid);
  await started;
  assertError(await db.put('/refused', {}), 507, 'insufficient_storage');
  assert.equal((await db.read(VIEW)).rows.length, 10);

  limitFiles('unlimited');
  await eventually(() => expectOk(db.put('/accepted', { text: '' })));
  assert.equal((await db.read(VIEW)).rows.length, 11);
  await server.kill();
  await server.start();
  assert.equal((await db.read()).doc_count, 12);
  assert.deepEqual((await expectOk(db.post('/_check', {}))).faults, []);
});

test('a damaged attachment is neither served nor replicated, but its sound ranges are', async () => {
  const [server, peer] = [await startServer({ data: tempFolder() }), await startServer()];
  const db = await server.createDatabase();
  const photo = random.bytes(2_000_000);
  await expectOk(db.request('PUT', '/doc/photo', { body: photo }));
  flipBit(join(server.data, 'attachments'));

  const range = (/** @type {string} */ bytes) =>
    db.get('/doc/photo', { headers: { range: `bytes=${bytes}` } });
  assertError(await range('990000-1010000'), 500, 'corruption', /attachment/);
  assert.ok((await range('1500001-')).bytes.equals(photo.subarray(1_500_001)));
  for (const path of ['/doc/photo', '/doc?attachments=true']) await assert.rejects(db.get(path), /aborted/);

  for (const stream of [true, false]) {
    const target = await peer.createDatabase();
    const pull = { source: { url: db.url, stream }, target: target.name, retries_per_request: 1 };
    const push = { source: db.name, target: { url: target.url, stream } };
    for (const reply of [await peer.post('/_replicate', pull), await server.post('/_replicate', push)])
      assert.ok(reply.status >= 500, reply.text);
    assert.equal((await target.get('/doc')).status, 404);
  }
});

test('an index that is damaged under a running server is rebuilt', async () => {
  const server = await startServer({ data: tempFolder() });
  const db = await server.createDatabase();
  await db.save([DESIGN, ...documents('a')]);
  const expected = await db.read(VIEW);
  // It now has the index in a table, and none of it in memory.
  await server.restart();
  await db.read(VIEW, { limit: 1 });
  flipBit(join(server.data, 'indexes'));
  // A reply that has begun can only be cut off.
  assert.deepEqual(await db.read(VIEW).catch(() => db.read(VIEW)), expected);
  assert.match(server.output, /indexes are damaged, and will be rebuilt/);
  assert.deepEqual((await expectOk(db.post('/_check', {}))).faults, []);
});

test('a damaged folder is salvaged, and a sync that had finished refills it', async () => {
  const peer = await startServer();
  const remote = await peer.createDatabase();
  const photo = { data: random.bytes(50_000).toString('base64') };
  await remote.save([DESIGN, ...documents('a'), { _id: 'photo', n: 7, _attachments: { photo } }]);
  const [folder, copy] = [tempFolder(), tempFolder()];
  await cli(['sync', remote.url, `${folder}#db`, '--create']);
  await cli(['put', `${folder}#db`, 'unsynced', '{"only":"here"}']);
  flipBit(join(folder, 'documents'));
  flipBit(join(folder, 'attachments'));
  const check = await runCli(['check', folder]);
  assert.equal(check.code, 1);
  assert.match(check.stdout + check.stderr, /coppice salvage/);
  assert.equal((await runCli(['replicate', `${folder}#db`, `${tempFolder()}#db`, '--create'])).code, 1);

  const { code, stdout } = await runCli(['salvage', folder, copy, '--json']);
  const { damaged_files: files, databases } = JSON.parse(stdout);
  const [{ documents: saved, lost }] = databases;
  assert.deepEqual([code, files.length, saved + lost.length], [3, 1, 603]);
  assert.ok(lost.length > 1 && lost.length < 50);
  assert.deepEqual(lost.at(-1).body, { n: 7 });
  await cli(['check', copy]);

  await cli(['sync', remote.url, `${copy}#db`]);
  await cli(['diff', remote.url, `${copy}#db`]);
  assert.equal((await remote.read()).doc_count, 603);
  assert.match((await runCli(['salvage', folder, copy])).stderr, /is a data folder already/);
});

test('a salvaged server keeps its users, security and local documents, but no checkpoint', async () => {
  const server = await startServer({ data: tempFolder() });
  const db = await server.createDatabase();
  const user = { type: 'user', name: 'nurse', roles: [], password: 'secret' };
  await expectOk(server.put('/_users/org.couchdb.user:nurse', user));
  await expectOk(db.put('/_security', { members: { names: ['nurse'] } }));
  await expectOk(db.put('/_local/draft', { text: 'kept' }));
  await expectOk(db.put('/_local/checkpoint', { session_id: 's', history: [], last_seq: 9 }));
  assert.match((await runCli(['salvage', server.data, tempFolder()])).stderr, /in use/);
  await server.stop();
  writeFileSync(join(server.data, 'documents', 'CURRENT'), 'nonsense');

  const data = tempFolder();
  await cli(['salvage', server.data, data]);
  const salvaged = (await startServer({ data })).database(db.name);
  assert.equal((await salvaged.as('nurse', 'secret').read('/_local/draft')).text, 'kept');
  assert.equal((await salvaged.get('/_local/checkpoint')).status, 404);
  assert.equal((await salvaged.as().get()).status, 401);
});
