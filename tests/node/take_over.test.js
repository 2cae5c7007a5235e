import assert from 'node:assert/strict';
import { test } from 'node:test';

import { assertError, couchdb, expectOk, needsCouchdb, startServer, tempFolder } from './harness.js';
import { PouchDB, memoryPouch } from './harness/pouchdb.js';
import { switchingProxy } from './harness/proxies.js';
import { Random } from './harness/random.js';
import { addMember, edit, numbered, succeed } from './harness/replication.js';

const FEW_REQUESTS = 20;

/** One of ours with the same admin as `other`, so that a client's URL suits both. */
function serverLike(other) {
  const { username, password } = new URL(other.url);
  const [COPPICE_USER, COPPICE_PASSWORD] = [username, password].map(decodeURIComponent);
  return startServer({ env: { COPPICE_USER, COPPICE_PASSWORD } });
}

const takeOver = (from, to, db) => succeed('mirror', from.url, to.url, '--only', db.name, '--take-over');

/** A PouchDB that keeps one URL, whichever server is behind it. */
class Device {
  local = memoryPouch();

  constructor(proxy, db, options = {}) {
    Object.assign(this, { proxy, url: proxy.urlOf(db), options });
  }

  sync() {
    return this.local.sync(new PouchDB(this.url), this.options);
  }

  async assertSyncsWithin(limit) {
    const before = this.proxy.requests.length;
    await this.sync();
    const made = this.proxy.requests.slice(before).map(({ method, path }) => `${method} ${path}`);
    assert.ok(made.length < limit, made.join('\n'));
  }

  /** Goes offline after its first pages. */
  async pullSome() {
    const pull = this.local.replicate.from(new PouchDB(this.url), { batch_size: 50, batches_limit: 1 });
    await pull.on('change', ({ docs_written: written }) => written >= 300 && pull.cancel());
  }

  async assertHolds(db) {
    const { results } = await this.local.changes({ style: 'all_docs' });
    const sorted = (rows) => rows.map(([id, revs]) => `${id} ${revs.sort()}`).sort();
    const held = results.map(({ id, changes }) => [id, changes.map(({ rev }) => rev)]);
    assert.deepEqual(sorted(held), sorted([...(await db.leaves())]));
  }
}

/** Replaces `old`, which holds `db`, under devices in every state. */
async function replaceUnderDevices(t, old, db) {
  const proxy = await switchingProxy(old, { test: t });
  const device = (options) => new Device(proxy, db, options);
  const [halfway, behind, current, ownCheckpoint] = [
    device(),
    device(),
    device(),
    device({ checkpoint: 'target' }),
  ];
  await db.save(numbered(1500));
  await halfway.pullSome();
  // The second sync offers the server what the first one pulled.
  await behind.sync();
  await behind.sync();

  const next = await serverLike(old);
  await succeed('mirror', old.url, next.url, '--only', db.name);
  await db.save(numbered(40, 'later'));
  await edit(db, 'doc-3', { edited: true });
  await edit(db, 'doc-4', { _deleted: true });
  await current.local.put({ _id: 'pushed' });
  await behind.local.put({ _id: 'unpushed' });
  for (const each of [current, current, ownCheckpoint, ownCheckpoint]) await each.sync();

  await takeOver(old, next, db);
  proxy.switchTo(next);
  const copy = next.database(db.name);
  await current.assertSyncsWithin(FEW_REQUESTS);
  await ownCheckpoint.assertSyncsWithin(FEW_REQUESTS);
  await behind.assertSyncsWithin(2 * FEW_REQUESTS);
  await expectOk(copy.get('/unpushed'));
  for (const each of [halfway, behind, current, ownCheckpoint]) {
    await each.sync();
    await each.assertHolds(copy);
  }
  return { proxy, next, copy, behind, current };
}

test('PouchDB devices go on where they stopped when a standby takes over', async (t) => {
  const old = await startServer();
  await replaceUnderDevices(t, old, await old.createDatabase());
});

test('PouchDB devices go on when CouchDB is replaced, and when it comes back', needsCouchdb, async (t) => {
  const db = await couchdb.createDatabase(t, { q: 2 });
  const { proxy, next, copy, behind, current } = await replaceUnderDevices(t, couchdb, db);
  await copy.save(numbered(30, 'ours'));
  await current.sync();
  await current.sync();

  await takeOver(next, couchdb, db);
  proxy.switchTo(couchdb);
  await current.assertSyncsWithin(FEW_REQUESTS);
  await behind.sync();
  for (const each of [current, behind]) await each.assertHolds(db);
});

/** Reads a feed to its end, or for one page, noting each document's leaves. */
async function follow(db, reader, limit) {
  const query = { style: 'all_docs', since: reader.since, ...(limit && { limit }) };
  const { results, last_seq: since } = await db.read('/_changes', query);
  for (const { id, changes } of results) reader.seen.set(id, changes.map(({ rev }) => rev).sort());
  reader.since = since;
  return results.length;
}

/** Readers stop anywhere, among writes and mirrors. */
async function checkRandomReaders(old, db) {
  const random = new Random(7);
  const next = await serverLike(old);
  const readers = [];
  for (let step = 0; step < 12; step++) {
    await db.save(numbered(1 + random.below(300), `step${step}`));
    await edit(db, `step${random.below(step + 1)}-0`, { step });
    readers.push({ since: 0, seen: new Map() }, { since: 0, seen: new Map() });
    for (const reader of readers) await follow(db, reader, 1 + random.below(400));
    if (step % 4 === 1) await succeed('mirror', old.url, next.url, '--only', db.name);
  }
  const upToDate = { since: 0, seen: new Map() };
  await follow(db, upToDate);
  await takeOver(old, next, db);

  const copy = next.database(db.name);
  const expected = new Map([...(await db.leaves())].map(([id, revs]) => [id, revs.sort()]));
  let rows = 0;
  for (const reader of readers) {
    rows += await follow(copy, reader);
    assert.deepEqual(reader.seen, expected);
  }
  assert.ok(rows < (readers.length * expected.size) / 2, `${rows} rows`);
  assert.equal(await follow(copy, upToDate), 0);
}

test("no position in a Coppice's feed is translated past the truth", async () => {
  const old = await startServer();
  await checkRandomReaders(old, await old.createDatabase());
});

for (const q of [2, 5]) {
  test(`no position in ${q} shards of CouchDB is translated past the truth`, needsCouchdb, async (t) => {
    await checkRandomReaders(couchdb, await couchdb.createDatabase(t, { q }));
  });
}

test('what only the target holds is given to readers of the source', async () => {
  const [old, next] = [await startServer(), await startServer()];
  const db = await old.createDatabase();
  const copy = next.database(db.name);
  await db.save(numbered(100));
  await succeed('mirror', old.url, next.url);
  await copy.save([{ _id: 'only here' }]);
  await db.save([{ _id: 'last' }]);
  await takeOver(old, next, db);
  const { results } = await copy.read('/_changes', { since: (await db.read()).update_seq });
  assert.deepEqual(
    results.map(({ id }) => id),
    ['only here', 'last'],
  );
});

test('our own replicator goes on too', async (t) => {
  const [old, next] = [await startServer(), await startServer()];
  const db = await old.createDatabase();
  await db.save(numbered(500));
  const proxy = await switchingProxy(old, { test: t });
  const pull = ['replicate', proxy.urlOf(db), tempFolder(), '--create', '--json'];
  await succeed(...pull);
  await db.save([{ _id: 'last' }]);
  await takeOver(old, next, db);
  proxy.switchTo(next);
  const { missing_checked: checked, docs_written: written } = JSON.parse(await succeed(...pull));
  assert.deepEqual([checked, written], [1, 1]);
});

test('other sequences start again, and only server admins touch the map', async () => {
  const [old, next] = [await startServer(), await startServer()];
  const db = await old.createDatabase();
  await db.save(numbered(10));
  await takeOver(old, next, db);
  const copy = next.database(db.name);
  const term = (...bytes) => `9-${Buffer.from([131, ...bytes]).toString('base64url')}`;
  for (const since of [
    '9-0123456789abcdef',
    '9-g1AAAACIeJzLYWBgYMpgTmEQ',
    term(80, 255, 255, 255, 255, 0),
    term(108, 255, 255, 255, 255, 106),
    term(...Array(500).fill([104, 1]).flat()),
  ]) {
    assert.equal((await copy.read('/_changes', { since })).results.length, 10);
  }

  const user = await addMember(next, copy);
  assertError(await copy.as(user.name, user.password).put('/_positions', {}), 401, 'unauthorized');
  assertError(await copy.as(user.name, user.password).get('/_positions'), 401, 'unauthorized');
  assertError(
    await copy.put('/_positions', { marks: [{ rows: 1, seq: '1', needs: [1] }] }),
    400,
    'bad_request',
  );
});
