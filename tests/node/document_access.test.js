// Access by document over time: new roles and functions, open feeds, checkpoints, merges and real clients.
import assert from 'node:assert/strict';
import { test } from 'node:test';
import { setTimeout as sleep } from 'node:timers/promises';

import {
  assertError,
  couchdb,
  eventually,
  expectOk,
  freshName,
  needsCouchdb,
  startServer,
} from './harness.js';
import { cli } from './harness/commands.js';
import { memoryPouch } from './harness/pouchdb.js';

/** @typedef {import('./harness.js').Database} Database */

const config = '[chttpd_auth]\niterations = 10\n';
const server = await startServer({ config });
const BY_CLINIC = "function (doc) { read('role:' + doc.clinic); write('user:' + doc.owner); }";

/** @param {Database} db @param {unknown} document_access */
const setFunction = (db, document_access) =>
  db.put('/_security', { members: { roles: ['staff'] }, document_access });

/** @param {object[]} docs @param {string | null} source */
async function createDatabase(docs = [], source = BY_CLINIC, on = server) {
  const db = await on.createDatabase();
  await expectOk(setFunction(db, source));
  await db.save(docs);
  return db;
}

/** @param {string[]} roles */
async function createMember(roles = [], on = server, name = freshName('member')) {
  const path = `/_users/org.couchdb.user:${name}`;
  await expectOk(on.put(path, { name, roles: ['staff', ...roles], type: 'user', password: 'pw' }));
  return {
    name,
    in: (/** @type {Database} */ db) => /** @type {Database} */ (db.as(name, 'pw')),
    /** @param {string[]} others */
    setRoles: async (others) =>
      expectOk(on.put(path, { ...(await expectOk(on.get(path))), roles: ['staff', ...others] })),
  };
}

/** @param {{id: string}[]} rows */
const idsOf = (rows) => rows.map(({ id }) => id);

/** Pages as PouchDB does, from each page's last row. @param {Database} db */
async function pull(db, since = '0', limit = 2) {
  const ids = [];
  for (;;) {
    const { results, last_seq } = await db.read('/_changes', { since, limit });
    if (results.length === 0) return { ids, since: last_seq };
    ids.push(...idsOf(results));
    since = results.at(-1).seq;
  }
}

const CLINICS = ['north', 'south', 'north', 'south', 'south'].map((clinic, index) => ({
  _id: `${clinic}${index}`,
  clinic,
}));

test('a function that is none is refused, and changes nothing', async () => {
  const db = await createDatabase();
  assertError(await setFunction(db, 5), 400, 'bad_request');
  for (const source of ['', 'function (', '5'])
    assertError(await setFunction(db, source), 400, 'compilation_error');
  assert.equal((await db.read('/_security')).document_access, BY_CLINIC);
});

test('a document is handed over by its writer, and made again by whoever deleted it', async () => {
  const [nurse, clerk] = [await createMember(['north']), await createMember()];
  const db = await createDatabase();
  const first = await expectOk(nurse.in(db).put('/a', { clinic: 'north', owner: nurse.name }));
  assertError(await clerk.in(db).put('/a', {}), 403, 'forbidden');
  const second = await expectOk(
    nurse.in(db).put('/a', { _rev: first.rev, clinic: 'north', owner: clerk.name }),
  );
  assertError(await nurse.in(db).put('/a', { _rev: second.rev, owner: nurse.name }), 403, 'forbidden');
  assertError(await clerk.in(db).get(`/a?rev=${first.rev}`), 404, 'not_found');

  await expectOk(clerk.in(db).delete(`/a?rev=${second.rev}`));
  assertError(await nurse.in(db).get('/a'), 404, 'not_found', 'deleted');
  assertError(await nurse.in(db).put('/a', {}), 403, 'forbidden');
  await expectOk(clerk.in(db).put('/a', { owner: clerk.name }));
});

test('of writers who race for one id, only one gets it', async () => {
  const members = await Promise.all(Array.from({ length: 6 }, () => createMember()));
  const db = await createDatabase();
  await Promise.all(members.map((member) => member.in(db).get()));
  const replies = await Promise.all(
    members.map((member) =>
      member.in(db).put('/a?new_edits=false', { _rev: `1-${member.name}`, owner: member.name }),
    ),
  );
  assert.deepEqual(replies.map(({ status }) => status).sort(), [201, 403, 403, 403, 403, 403]);
});

test("a member's write that a new function overtakes is saved once, under that function", async () => {
  const [nurse, clerk] = [await createMember(['north']), await createMember(['south'])];
  const SLOW = "function (doc) { for (var i = 0; i < 1e7; i++); read('role:south'); }";
  for (const next of [BY_CLINIC, null]) {
    const db = await createDatabase([], SLOW);
    await nurse.in(db).get();
    const writing = nurse.in(db).post('/_bulk_docs', { docs: [{ _id: 'a', clinic: 'north' }] });
    await sleep(30);
    await expectOk(setFunction(db, next));
    assert.match((await expectOk(writing))[0].rev, /^1-/);
    assert.deepEqual((await pull(nurse.in(db))).ids, ['a']);
    assert.deepEqual((await pull(clerk.in(db))).ids, next ? [] : ['a']);
  }
});

test('a missing field gives nothing to a user named undefined', async () => {
  const db = await createDatabase([{ _id: 'a' }]);
  assertError(await (await createMember([], server, 'undefined')).in(db).get('/a'), 404, 'not_found');
});

test('a revision may name 10,000, and old ones that name many do not pile up', async () => {
  const nurse = await createMember();
  const db = await createDatabase([], 'function (doc) { read(doc.readers); }');
  const revs = [];
  for (const count of [9997, 9998, 9999, 10_000]) {
    const readers = ['*', ...Array.from({ length: count - 1 }, (_, number) => `user:${number}`)];
    revs.push((await db.save([{ _id: 'a', _rev: revs.at(-1), readers }]))[0].rev);
    if (count === 10_000) await db.save([{ _id: 'b', readers: [...readers, 'user:last'] }]);
  }
  const status = async (/** @type {string} */ path) => (await nurse.in(db).head(path)).status;
  assert.deepEqual(await Promise.all(revs.map((rev) => status(`/a?rev=${rev}`))), [404, 200, 200, 200]);
  assert.equal(await status('/b'), 404);
});

test('validation is not shown a hidden document, and a stub takes nothing from a hidden revision', async () => {
  const clerk = await createMember();
  const _attachments = { scan: { data: btoa('private') } };
  const db = await createDatabase([
    { _id: 'a', _attachments },
    { _id: 'b', text: 'private' },
  ]);
  const { _rev } = await db.read('/a');
  await db.save([{ _id: 'a', _rev, owner: clerk.name }]);
  const _revisions = { start: 2, ids: ['z', _rev.slice(2)] };
  const branch = { _revisions, owner: clerk.name, _attachments: { scan: { stub: true } } };
  assertError(await clerk.in(db).put('/a?new_edits=false', branch), 412, 'missing_stub');

  await db.save([
    { _id: '_design/v', validate_doc_update: 'function (doc, old) { throw {forbidden: old.text}; }' },
  ]);
  assertError(
    await clerk.in(db).put('/b', { _rev: (await db.read('/b'))._rev }),
    403,
    'forbidden',
    /not allowed/,
  );
});

test("validation's refusal quotes no older revision that is hidden from the writer", async () => {
  const clerk = await createMember();
  const db = await createDatabase([{ _id: 'a', text: 'private' }]);
  const hidden = (await db.read('/a'))._rev;
  await db.save([{ _id: 'a', _rev: hidden, owner: clerk.name, text: 'shared' }]);
  await db.save([
    { _id: '_design/v', validate_doc_update: 'function (doc, old) { throw {forbidden: old.text}; }' },
  ]);
  assertError(await clerk.in(db).put('/a', await db.read('/a')), 403, 'forbidden', /shared/);
  const branch = { _revisions: { start: 2, ids: ['z', hidden.slice(2)] }, owner: clerk.name };
  assertError(await clerk.in(db).put('/a?new_edits=false', branch), 403, 'forbidden', /may not read/);
});

test('a merge gives away nothing of an older revision that is hidden from the writer', async () => {
  const clerk = await createMember();
  const db = await createDatabase([
    { _id: '_design/merge', merge: [{ selector: {}, fields: { amount: 'counter' } }] },
    { _id: 'a', amount: 4711 },
  ]);
  const hidden = (await db.read('/a'))._rev;
  await db.save([{ _id: 'a', _rev: hidden, owner: clerk.name, amount: 0 }]);
  const branch = { _revisions: { start: 2, ids: ['z', hidden.slice(2)] }, owner: clerk.name, amount: 0 };
  assertError(await clerk.in(db).put('/a?new_edits=false', branch), 403, 'forbidden', /may not read/);
  assert.equal((await clerk.in(db).read('/a')).amount, 0);
  assert.equal((await db.read('/_rejected')).total_rows, 1);
});

test('a reader who resolves a conflict is told that it is forbidden', async () => {
  const nurse = await createMember(['north']);
  const db = await createDatabase();
  const revs = ['1-b', '1-a'];
  const sides = revs.map((_rev) => ({ _id: 'a', _rev, clinic: 'north' }));
  await db.save(sides, { new_edits: false });
  assertError(await nurse.in(db).post('/_conflicts/a', { revs, pick: '1-a' }), 403, 'forbidden');
  assert.deepEqual((await nurse.in(db).read('/_conflicts/a')).revs, revs);
});

test("a new role brings that role's older documents, and no others again", async () => {
  const db = await createDatabase(CLINICS);
  const nurse = await createMember(['north']);
  const first = await pull(nurse.in(db));
  assert.deepEqual(first.ids, ['north0', 'north2']);
  assert.equal(first.since, (await nurse.in(db).read()).update_seq);

  await nurse.setRoles(['north', 'south']);
  const second = await pull(nurse.in(db), first.since);
  assert.deepEqual(second.ids, ['south1', 'south3', 'south4']);
  await nurse.setRoles(['south']);
  const third = await pull(nurse.in(db), second.since);
  assert.deepEqual(third.ids, []);

  await expectOk(setFunction(db, null));
  assert.deepEqual(
    (await pull(nurse.in(db), third.since)).ids,
    CLINICS.map(({ _id }) => _id),
  );
});

test('an open feed follows a new function, and ends when a role is lost or gained', async () => {
  const db = await createDatabase(CLINICS);
  const nurse = await createMember(['north']);
  const open = () => nurse.in(db).stream('GET', '/_changes?feed=continuous&since=now&heartbeat=60000');
  const feed = await open();
  await db.save([
    { _id: 'south', clinic: 'south' },
    { _id: 'north', clinic: 'north' },
  ]);
  assert.equal((await feed.json()).id, 'north');
  await expectOk(setFunction(db, "function (doc) { if (doc._id === 'south3') read('*'); }"));
  assert.equal((await feed.json()).id, 'south3');
  await nurse.setRoles([]);
  assert.ok((await feed.json()).last_seq);

  const second = await open();
  await nurse.setRoles(['south']);
  assert.ok((await second.json()).last_seq);
});

test('a member who is made an admin hears of every document on the feed that is open', async () => {
  const db = await createDatabase([{ _id: 'a' }]);
  const nurse = await createMember();
  const feed = await nurse.in(db).stream('GET', '/_changes?feed=continuous&heartbeat=60000');
  await expectOk(db.put('/_security', { admins: { names: [nurse.name] }, document_access: BY_CLINIC }));
  assert.equal((await feed.json()).id, 'a');
  await db.save([{ _id: 'b' }]);
  assert.equal((await feed.json()).id, 'b');
  feed.close();
});

test('a live view drops a document that is handed over with the same rows', async () => {
  const views = { v: { map: 'function (doc) { emit(1); }', reduce: '_count' } };
  const db = await createDatabase([...CLINICS, { _id: '_design/d', views }]);
  const feed = await (
    await createMember(['north'])
  )
    .in(db)
    .stream('GET', '/_design/d/_view/v?feed=eventsource');
  const count = async () => {
    for (let line; (line = await feed.line()) !== undefined;)
      if (line.startsWith('data: {')) return JSON.parse(line.slice(6)).rows[0].value;
  };
  assert.equal(await count(), 2);
  await db.save([{ ...(await db.read('/north0')), clinic: 'south' }]);
  assert.equal(await count(), 1);
  feed.close();
});

test('a stale row shows nothing of a revision that did not name the member', async () => {
  const views = { v: { map: 'function (doc) { emit(doc.text); }' } };
  const db = await createDatabase([
    { _id: '_design/d', views, autoupdate: false },
    { _id: 'given', clinic: 'south', text: 'private' },
    { _id: 'kept', clinic: 'north', text: 'old' },
    { _id: 'taken', clinic: 'north', text: 'gone' },
  ]);
  await db.read('/_design/d/_view/v');
  for (const [id, clinic] of Object.entries({ given: 'north', kept: 'north', taken: 'south' }))
    await db.save([{ ...(await db.read(`/${id}`)), clinic, text: 'new' }]);
  const stale = await (await createMember(['north'])).in(db).read('/_design/d/_view/v', { update: false });
  assert.deepEqual(stale, { total_rows: 1, offset: 0, rows: [{ id: 'kept', key: 'old', value: null }] });
});

test('a new function holds at once, and its index is finished after a crash', async () => {
  const own = await startServer({ config });
  const docs = Array.from({ length: 60 }, (_, number) => ({ _id: `d${number}`, clinic: 'north', number }));
  const db = await createDatabase(docs, BY_CLINIC, own);
  const nurse = await createMember(['north'], own);
  const slow = `function (doc) {
    for (var end = Date.now() + 25; Date.now() < end; );
    if (doc.number % 10 === 9) write('role:north');
  }`;
  await expectOk(setFunction(db, slow));
  await own.kill();
  await own.start();

  assertError(await nurse.in(db).get('/d58'), 404, 'not_found');
  await nurse.in(db).save([await nurse.in(db).read('/d49')]);
  assert.deepEqual((await pull(nurse.in(db), '0', 100)).ids, ['d9', 'd19', 'd29', 'd39', 'd59', 'd49']);
  await expectOk(setFunction(db, BY_CLINIC));
  await eventually(async () => (await db.read()).access_backlog === 0);
  assert.deepEqual((await expectOk(db.post('/_check', {}))).faults, []);
});

test('a function that never ends refuses a write, and hides a stored document', async () => {
  const own = await startServer({ config: `${config}[couchdb]\nos_process_timeout = 1000\n` });
  const db = await createDatabase([{ _id: 'a', loops: true }, { _id: 'b' }], null, own);
  await expectOk(setFunction(db, "function (doc) { read('*'); while (doc.loops); }"));
  assert.deepEqual((await pull((await createMember([], own)).in(db))).ids, ['b']);
  assertError(await db.put('/c', { loops: true }), 500, 'os_process_error');
});

test('purging and compacting leave the index true, and a tombstone its readers', async () => {
  const db = await createDatabase(CLINICS);
  const nurse = (await createMember(['north'])).in(db);
  await db.save([{ _id: 'north0', _rev: '1-z', clinic: 'south' }], { new_edits: false });
  await expectOk(db.delete(`/north2?rev=${(await db.read('/north2'))._rev}`));
  assert.equal((await nurse.read()).doc_count, 0);
  await expectOk(db.post('/_purge', { north0: ['1-z'], south1: [(await db.read('/south1'))._rev] }));
  assert.equal((await nurse.read()).doc_count, 1);

  await expectOk(db.post('/_compact', {}));
  await eventually(async () => !(await db.read()).compact_running);
  await expectOk(setFunction(db, `${BY_CLINIC};`));
  assert.deepEqual((await pull(nurse)).ids, ['north2', 'north0']);
  assert.deepEqual((await expectOk(db.post('/_check', {}))).faults, []);
});

test("a merge after a member's write is given to those whom it names", async () => {
  const [nurse, clerk] = [await createMember(), await createMember()];
  const db = await createDatabase([{ _id: '_design/merge', merge: [{ selector: {} }] }]);
  const revision = (/** @type {string[]} */ ids, /** @type {object} */ fields) => ({
    _id: 'a',
    _revisions: { start: ids.length, ids },
    owner: nurse.name,
    ...fields,
  });
  for (const doc of [
    revision(['a'], {}),
    revision(['b', 'a'], { seen: true }),
    revision(['c', 'a'], { owner: clerk.name }),
  ])
    await nurse.in(db).save([doc], { new_edits: false });
  const merged = await clerk.in(db).read('/a', { conflicts: true });
  assert.deepEqual([merged.seen, merged._conflicts], [true, undefined]);
  assertError(await nurse.in(db).get('/a'), 404, 'not_found');
  assert.equal((await db.read()).access_backlog, 0);
});

test('PouchDB syncs its share, goes on past a refusal, and gets the documents of a new role', async () => {
  const db = await createDatabase(CLINICS);
  const nurse = await createMember(['north']);
  const pouch = memoryPouch();
  const held = async () => idsOf((await pouch.allDocs()).rows);
  await pouch.bulkDocs([{ _id: 'south1' }, { _id: 'mine', owner: nurse.name }]);
  const { push } = await pouch.sync(nurse.in(db).url, { batch_size: 2 });
  assert.deepEqual([push.ok, push.docs_written, push.doc_write_failures], [true, 1, 1]);
  assert.deepEqual(await held(), ['mine', 'north0', 'north2', 'south1']);

  await nurse.setRoles(['south']);
  await pouch.replicate.from(nurse.in(db).url, { batch_size: 2 });
  assert.deepEqual(await held(), ['mine', 'north0', 'north2', 'south1', 'south3', 'south4']);
});

test("CouchDB's replicator gets the documents of a new role", needsCouchdb, async (t) => {
  const [db, target] = [await createDatabase(CLINICS), await couchdb.createDatabase(t)];
  const nurse = await createMember(['north']);
  for (const [roles, count] of [
    [['north'], 2],
    [['north', 'south'], 5],
  ]) {
    await nurse.setRoles(roles);
    await expectOk(couchdb.post('/_replicate', { source: nurse.in(db).url, target: target.url }));
    assert.equal((await target.read()).doc_count, count);
  }
});

test('local documents stay private, and feeds go on, after a mirror', async () => {
  const [source, target] = [await startServer({ config }), await startServer({ config })];
  const db = await createDatabase(CLINICS, BY_CLINIC, source);
  const [nurse, clerk] = [await createMember(['north'], source), await createMember([], source)];
  const { since } = await pull(nurse.in(db));
  assert.equal((await expectOk(nurse.in(db).put('/_local/place', { last_seq: since }))).id, '_local/place');
  await nurse.setRoles(['north', 'south']);
  await cli(['mirror', source.url, target.url]);

  for (const each of [db, target.database(db.name)]) {
    assertError(await clerk.in(each).get('/_local/place'), 404, 'not_found');
    assertError(await clerk.in(each).get(`/_local/_member%2F${nurse.name}%2Fplace`), 404, 'not_found');
    const { last_seq } = await nurse.in(each).read('/_local/place');
    assert.deepEqual((await pull(nurse.in(each), last_seq)).ids, ['south1', 'south3', 'south4']);
  }
});
