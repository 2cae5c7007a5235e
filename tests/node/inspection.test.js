// The routes that the dashboard stands on: its files, revision trees, drafts, trials and the list of clients.
import assert from 'node:assert/strict';
import { test } from 'node:test';
import { gunzipSync } from 'node:zlib';

import {
  assertError,
  couchdb,
  eventually,
  expectOk,
  needsCouchdb,
  runCli,
  startServer,
  tempFolder,
} from './harness.js';
import { memoryPouch, PouchDB } from './harness/pouchdb.js';
import { attachment, numbered, revision } from './harness/replication.js';

const config = '[chttpd_auth]\niterations = 10\n';
const server = await startServer({ config });
const NURSE = { _id: 'org.couchdb.user:nurse', type: 'user', name: 'nurse', roles: [], password: 'ward' };
await server.database('_users').save([NURSE]);

/** A new database, as its admin and as a member. */
async function sharedDatabase(security = {}) {
  const db = await server.createDatabase();
  await expectOk(db.put('/_security', { members: { names: ['nurse'] }, ...security }));
  return [db, db.as('nurse', 'ward')];
}

const replicated = (db, ...docs) => db.save(docs, { new_edits: false });

test('the files need no sign-in, even where everything else does', async () => {
  const closed = await startServer({ config: '[chttpd]\nrequire_valid_user = true\n' });
  await eventually(() => closed.output.includes(`${closed.origin}/_utils/`));
  const stranger = closed.as();
  assertError(await stranger.get('/'), 401, 'unauthorized');
  assertError(await stranger.get('/_utils/_all_docs'), 404, 'not_found');
  assertError(await stranger.put('/_utils', {}), 405, 'method_not_allowed');
  assert.equal((await stranger.get('/_utils')).headers.location, '_utils/');

  const page = await stranger.get('/_utils/');
  assert.match(page.text, /<title>Coppice/);
  assert.match(page.headers['content-security-policy'], /^default-src 'none'; script-src 'self';/);
  const plain = await stranger.get('/_utils/main.js');
  const zipped = await stranger.get('/_utils/main.js', { headers: { 'Accept-Encoding': 'gzip' } });
  assert.equal(gunzipSync(zipped.bytes).toString(), plain.text);
  const again = await stranger.get('/_utils/main.js', { headers: { 'If-None-Match': plain.headers.etag } });
  assert.equal(again.status, 304);
});

test('a tree says why each leaf loses', async () => {
  const db = await server.createDatabase();
  const explain = async () => {
    const { winner, reason, revisions } = await db.read('/_tree/a%2Fb');
    assert.equal(winner, (await db.read('/a%2Fb'))._rev);
    return [reason, ...revisions.map(({ rev, loses_by }) => `${rev} ${loses_by ?? ''}`.trim())];
  };
  await replicated(db, revision('a/b', ['b', 'a']));
  assert.deepEqual(await explain(), ['only_leaf', '2-b', '1-a']);
  await replicated(db, revision('a/b', ['z', 'y', 'a'], { _deleted: true }));
  assert.deepEqual(await explain(), ['deleted', '2-b', '3-z deleted', '2-y', '1-a']);
  await replicated(db, revision('a/b', ['x']));
  assert.deepEqual(await explain(), ['generation', '2-b', '1-x generation', '3-z deleted', '2-y', '1-a']);
  await replicated(db, revision('a/b', ['c', 'a']));
  assert.deepEqual((await explain()).slice(0, 4), ['hash', '2-c', '2-b hash', '1-x generation']);
  assertError(await db.get('/_tree/nothing'), 404, 'not_found');
  assertError(await db.get('/_tree/_local/x'), 404, 'not_found');
});

test('a tree marks a merge, with the side that it took in', async () => {
  const db = await server.createDatabase();
  await db.save([{ _id: '_design/merge', merge: [{ selector: {}, fields: {} }] }]);
  await replicated(
    db,
    revision('d', ['a']),
    revision('d', ['b', 'a'], { x: 1 }),
    revision('d', ['c', 'a'], { y: 1 }),
  );
  const { winner, revisions } = await db.read('/_tree/d');
  assert.deepEqual(revisions[0], {
    rev: winner,
    parent: '2-c',
    available: true,
    leaf: true,
    merge: true,
    merged: '2-b',
  });
  assert.deepEqual([revisions[1].parent, revisions[1].deleted], ['2-b', true]);
});

test('a tree is hidden wherever its document is', async () => {
  const [db, member] = await sharedDatabase({
    document_access: "function (doc) { read('user:' + doc.owner); }",
  });
  await db.save([
    { _id: 'own', owner: 'nurse' },
    { _id: 'other', owner: 'doctor' },
  ]);
  assert.equal((await member.read('/_tree/own')).reason, 'only_leaf');
  assertError(await member.get('/_tree/other'), 404, 'not_found', 'missing');
});

test('a draft takes what one side changed, and then what is picked, digit for digit', async () => {
  const db = await server.createDatabase();
  const side = (ids, fields, files = {}) =>
    JSON.stringify(revision('d', ids, { _attachments: files })).replace(/}$/, `,${fields}}`);
  const docs = [
    side(['a'], '"n":1,"at":{"x.y":0,"z":0},"gone":1,"9":1.0'),
    side(['b', 'a'], '"n":12345678901234567891,"at":{"x.y":1,"z":0},"9":1.0', { 'p.txt': attachment('b') }),
    side(['c', 'a'], '"n":12345678901234567892,"at":{"x.y":0,"z":2},"gone":1,"9":1.0'),
  ];
  const post = (path, body) =>
    db.post(path, undefined, { body, headers: { 'Content-Type': 'application/json' } });
  await expectOk(post('/_bulk_docs', `{"new_edits":false,"docs":[${docs}]}`));
  const draft = (take) => db.post('/_conflicts/d/_draft', { take });

  assert.deepEqual((await draft()).json.fields, [
    { field: 'n', take: '2-c', changed: ['2-c', '2-b'], clash: true },
    { field: 'at.x\\.y', take: '2-b', changed: ['2-b'], clash: false },
    { field: 'at.z', take: '2-c', changed: ['2-c'], clash: false },
    { field: 'gone', take: '2-b', changed: ['2-b'], clash: false },
    { field: '_attachments.p\\.txt', take: '2-b', changed: ['2-b'], clash: false },
  ]);
  assertError(await draft({ n: '2-x' }), 409, 'conflict');
  assertError(await draft({ unknown: '2-b' }), 409, 'conflict');
  assertError(await draft([]), 400, 'bad_request');

  await expectOk(post('/_conflicts/d', (await draft({ n: '2-b', 'at.z': '2-b' })).text));
  assert.match(
    (await db.get('/d')).text,
    /"n":12345678901234567891,"at":{"x.y":1,"z":0},"9":1.0,"_attachments"/,
  );
  assert.equal((await db.get('/d/p.txt')).text, 'b');
});

test('an object under a very long name is one difference, not one for each of its members', async () => {
  const db = await server.createDatabase();
  const long = 'k'.repeat(2000);
  const members = (value) => Object.fromEntries(Array.from({ length: 100 }, (_, index) => [index, value]));
  const content = (value, note) => ({ at: { [long]: members(value), note } });
  await replicated(
    db,
    revision('d', ['a'], content(0, 0)),
    revision('d', ['b', 'a'], content(1, 0)),
    revision('d', ['c', 'a'], content(0, 1)),
  );
  const { differences } = await db.read('/_conflicts/d');
  assert.equal(differences.length, 2);
  assert.equal(differences[0].field, `at.${long}`);
  const draft = async (take) => (await expectOk(db.post('/_conflicts/d/_draft', { take }))).doc;
  assert.deepEqual(await draft(), content(1, 1));
  assert.deepEqual(await draft({ [`at.${long}`]: '2-c' }), content(0, 1));

  await db.save([{ _id: '_design/merge', merge: [{ selector: {}, fields: {} }] }]);
  await replicated(
    db,
    revision('e', ['a'], content(0, 0)),
    revision('e', ['b', 'a'], content(1, 1)),
    revision('e', ['c', 'a'], content(2, 2)),
  );
  assert.deepEqual((await db.read('/_conflicts/e')).fields, [`at.${long}`, 'at.note']);
});

test('a draft keeps what the rule can merge around a clash', async () => {
  const db = await server.createDatabase();
  const fields = { 'stats.visits': 'counter', seen: 'max', items: { by: 'sku' } };
  await db.save([{ _id: '_design/merge', merge: [{ selector: {}, fields }] }]);
  const cart = (visits, seen, ...items) => ({ stats: { visits }, seen, items });
  await replicated(
    db,
    revision('d', ['a'], cart(5, 0, { sku: 1, n: 1 })),
    revision('d', ['b', 'a'], cart(6, 1, { sku: 1, n: 2 }, { sku: 2 })),
    revision('d', ['c', 'a'], cart(6, 2, { sku: 1, n: 3 })),
  );
  const draft = (take) => db.post('/_conflicts/d/_draft', { take });
  const suggested = await expectOk(draft());
  assert.deepEqual(suggested.doc, cart(7, 2, { sku: 1, n: 3 }, { sku: 2 }));
  assert.deepEqual(
    suggested.fields.map(({ field, take, clash }) => [field, take, clash]),
    [
      ['stats.visits', 'rule', false],
      ['seen', '2-c', false],
      ['items', 'rule', true],
    ],
  );
  const picked = await expectOk(draft({ 'stats.visits': '2-b', items: 'rule' }));
  assert.deepEqual(picked.doc, { ...suggested.doc, stats: { visits: 6 } });
  assertError(await draft({ seen: 'rule' }), 409, 'conflict');
});

test('a trial gives the rows that the view would, names failures, and changes nothing', async () => {
  const [db, member] = await sharedDatabase();
  await db.save([...numbered(30), { _id: 'bad' }, { _id: '_design/other' }]);
  const map = "function (doc) { emit([doc.n.toFixed(), require('views/lib/unit').name], doc.n); }";
  const lib = { unit: "exports.name = 'kg';" };
  const before = await db.read();
  const trial = (body) => db.post('/_try_map', { map, lib, ...body });

  const whole = await expectOk(trial());
  assert.deepEqual(
    [whole.examined, whole.failed, whole.next, whole.failures[0].id],
    [31, 1, undefined, 'bad'],
  );
  assert.match(whole.failures[0].reason, /^TypeError/);
  const first = await expectOk(trial({ limit: 20 }));
  const rest = await expectOk(trial({ start_id: first.next }));
  assert.deepEqual([first.rows.length, rest.rows.length], [20, 10]);
  assert.equal((await db.read()).update_seq, before.update_seq);

  await db.save([{ _id: '_design/saved', views: { lib, all: { map } } }]);
  assert.deepEqual(whole.rows, (await db.read('/_design/saved/_view/all')).rows);
  assertError(await trial({ map: 'function (' }), 400, 'compilation_error');
  assertError(await trial({ limit: 1001 }), 400, 'bad_request');
  assertError(await member.post('/_try_map', { map }), 403, 'forbidden');
  assertError(await member.get('/_builds'), 403, 'forbidden');
});

test('a trial stops at a function that never ends', async () => {
  const strict = await startServer({ config: '[couchdb]\nos_process_timeout = 500\n' });
  const db = await strict.createDatabase();
  await db.save(numbered(3));
  const trial = await expectOk(db.post('/_try_map', { map: 'function (doc) { for (;;); }' }));
  assert.deepEqual([trial.examined, trial.failures[0].id, trial.next], [1, 'doc-0', 'doc-1']);
});

const clientsOf = async (db) =>
  (await db.read('/_clients')).rows
    .map(({ user, kind, direction, behind }) => `${user} ${kind} ${direction} ${behind}`)
    .sort();

test('clients are listed with how far behind they are, through a restart', async () => {
  const [db, member] = await sharedDatabase();
  await db.save(numbered(5));
  const pouch = memoryPouch();
  await pouch.put({ _id: 'from the phone' });
  await pouch.replicate.to(new PouchDB(member.url));
  await pouch.replicate.from(new PouchDB(member.url));
  await db.save(numbered(3, 'later'));
  assert.equal((await runCli(['replicate', db.url, tempFolder(), '--create'])).code, 0);
  await db.save(numbered(2, 'last'));
  // Neither is a sync.
  await expectOk(db.put('/_local/preferences', { theme: 'dark' }));
  await db.read('/_changes');

  const expected = ['admin coppice pull 2', 'nurse pouchdb pull 5', 'nurse pouchdb push null'];
  assert.deepEqual(await clientsOf(db), expected);
  await server.restart();
  assert.deepEqual(await clientsOf(db), expected);

  const { total_rows, rows } = await db.read('/_clients', { limit: 1, skip: 1 });
  assert.deepEqual(
    [total_rows, rows.length, rows[0].address, rows[0].database],
    [3, 1, '127.0.0.1', db.name],
  );
  assert.ok(Date.parse(rows[0].last_sync) <= Date.now());
  assertError(await member.get('/_clients'), 403, 'forbidden');
  assertError(await server.as('nurse', 'ward').get('/_clients'), 401, 'unauthorized');
  assertError(await db.get('/_clients?limit=1001'), 400, 'bad_request');

  const isListed = async () =>
    (await expectOk(server.get('/_clients'))).rows.some((row) => row.database === db.name);
  assert.ok(await isListed());
  await expectOk(db.delete());
  await expectOk(db.put());
  assert.ok(!(await isListed()));
});

test('a sync that finds nothing new still counts, but not a look at somebody else’s checkpoint', async () => {
  const db = await server.createDatabase();
  const as = (agent) => ({ headers: { 'User-Agent': agent } });
  const lastSync = async () => (await db.read('/_clients')).rows[0].last_sync;
  await expectOk(db.put('/_local/c', { session_id: 's', last_seq: 7, replicator: 'pouchdb' }, as('phone')));
  const saved = await lastSync();
  await eventually(() => Date.now() >= Date.parse(saved) + 1100);
  await expectOk(db.get('/_local/c', as('curl')));
  assert.equal(await lastSync(), saved);
  await expectOk(db.get('/_local/c', as('phone')));
  assert.ok((await lastSync()) > saved);
});

test('a client that keeps no checkpoint here is known by its reading of the feed', async () => {
  const [db, member] = await sharedDatabase();
  await db.save(numbered(5));
  await memoryPouch().replicate.from(new PouchDB(member.url), { checkpoint: 'target' });
  await db.save(numbered(4, 'later'));
  assert.deepEqual(await clientsOf(db), ['nurse other pull 4']);
});

test('under access by document, a member is behind only by what they may read', async () => {
  const [db, member] = await sharedDatabase({
    document_access: "function (doc) { read('user:' + doc.owner); }",
  });
  const owned = (owner, count) => Array.from({ length: count }, () => ({ owner }));
  await db.save(owned('nurse', 3));
  await memoryPouch().replicate.from(new PouchDB(member.url));
  await db.save([...owned('nurse', 2), ...owned('doctor', 4)]);
  assert.deepEqual(await clientsOf(db), ['nurse pouchdb pull 2']);
  await expectOk(db.put('/_security', { members: { names: ['doctor'] } }));
  assert.deepEqual(await clientsOf(db), ['nurse pouchdb pull null']);
});

test('CouchDB is listed as a client', needsCouchdb, async (t) => {
  const [db, theirs] = [await server.createDatabase(), await couchdb.createDatabase(t)];
  await db.save(numbered(5));
  await expectOk(couchdb.post('/_replicate', { source: db.url, target: theirs.url }));
  await db.save(numbered(1, 'later'));
  assert.deepEqual(await clientsOf(db), ['admin couchdb pull 1']);
});
