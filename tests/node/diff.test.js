import assert from 'node:assert/strict';
import { createHash } from 'node:crypto';
import { join } from 'node:path';
import { test } from 'node:test';

import { assertError, couchdb, expectOk, needsCouchdb, runCli, startServer, tempFolder } from './harness.js';
import { countingProxy, faultyProxy } from './harness/proxies.js';
import { edit, fillWithHardCases, numbered, revision, succeed } from './harness/replication.js';

const server = await startServer();

async function diff(a, b) {
  const { code, stdout, stderr } = await runCli(['diff', a, b, '--json']);
  const result = JSON.parse(stdout);
  assert.equal(code, result.same ? 0 : 1, stderr);
  return { ...result, ids: result.differences.map(({ id }) => id) };
}

async function copyOf(source, target) {
  await succeed('replicate', source.url, target, '--create');
  return target;
}

/** Changes that a comparison of winners, or of counts, would miss. */
async function makeSubtleChanges(db) {
  await edit(db, 'doc-7', { n: 'changed' });
  await db.save([revision('doc-8', ['0'.repeat(32)]), revision('never', ['a'], { _deleted: true })], {
    new_edits: false,
  });
  return ['doc-7', 'doc-8', 'never'];
}

test('every kind of replica is compared with every other', async (t) => {
  const db = await server.createDatabase();
  await fillWithHardCases(db);
  const replicas = async () => [
    await copyOf(db, server.database().url),
    await copyOf(db, `${tempFolder()}#db`),
    await copyOf(db, join(tempFolder(), 'db.coppice')),
    ...(couchdb ? [await copyOf(db, (await couchdb.createDatabase(t)).url)] : []),
  ];
  const before = await replicas();
  const count = (await db.leaves()).size;
  for (const replica of before) {
    const { same, documents_in_a: a, documents_in_b: b } = await diff(db.url, replica);
    assert.deepEqual([same, a, b], [true, count, count]);
  }
  const changed = await makeSubtleChanges(db);
  for (const later of await replicas()) {
    for (const earlier of before) {
      const { ids, documents_in_a: a, documents_in_b: b } = await diff(earlier, later);
      assert.deepEqual([ids, a, b], [changed, count, count + 1]);
    }
  }
});

test('differences are listed one to a line, by id', async () => {
  const [a, b] = [await server.createDatabase(), await server.createDatabase()];
  await a.save([revision('both', ['a']), revision('two\nlines', ['a'])], { new_edits: false });
  await b.save([revision('both', ['a']), revision('both', ['b'])], { new_edits: false });
  const { code, stdout } = await runCli(['diff', a.url, b.url]);
  const [first, second] = [a, b].map((db) => `${server.origin}/${db.name}`);
  assert.equal(code, 1);
  assert.equal(
    stdout,
    `"both": 1-a in ${first}, but 1-a 1-b in ${second}\n"two\\nlines": only in ${first}\n`,
  );
});

test('a missing database is an error, not an empty one', async () => {
  const db = await server.createDatabase();
  const folder = tempFolder();
  await copyOf(db, `${folder}#here`);
  for (const missing of [server.database('absent').url, `${folder}#absent`]) {
    const { code, stderr } = await runCli(['diff', db.url, missing]);
    assert.equal(code, 1);
    assert.match(stderr, /There is no database at .*absent/);
  }
});

test('Coppice peers send little, however many documents they hold', async (t) => {
  const a = await server.createDatabase();
  await a.save(numbered(60_000));
  const b = server.database();
  await copyOf(a, b.url);
  const proxy = await countingProxy(server, { test: t });

  assert.equal((await diff(proxy.urlOf(a), proxy.urlOf(b))).documents_in_a, 60_000);
  assert.ok(proxy.take().bytes < 25_000);
  const changed = await makeSubtleChanges(b);
  assert.deepEqual((await diff(proxy.urlOf(a), proxy.urlOf(b))).ids, changed);
  assert.ok(proxy.take().bytes < 50_000);
});

test('more differences than fit in memory are listed in order', async () => {
  const db = await server.createDatabase();
  const ids = numbered(70_000, 'x'.repeat(250)).map(({ _id }) => _id);
  await db.save(ids.map((_id) => ({ _id })));
  assert.deepEqual((await diff(db.url, (await server.createDatabase()).url)).ids, ids.sort());
});

test('a revision that was replaced during a backup is no leaf of the bundle', async (t) => {
  const db = await server.createDatabase();
  await db.save(numbered(1500));
  let edited = false;
  const editOnceStored = async ({ path }) => {
    if (edited || !/_changes.*since=[1-9]/.test(path)) return;
    edited = true;
    await new Promise((resolve) => setTimeout(resolve, 300));
    await edit(db, 'doc-0', { edited });
  };
  const proxy = await faultyProxy(server, editOnceStored, { test: t });
  const bundle = join(tempFolder(), 'db.coppice');
  await succeed('replicate', proxy.urlOf(db), bundle, '--no-stream');
  assert.deepEqual((await diff(bundle, db.url)).ids, []);
});

test('CouchDB is read page by page', needsCouchdb, async (t) => {
  const [theirs, ours] = [await couchdb.createDatabase(t), server.database()];
  await theirs.save(numbered(5200));
  await copyOf(theirs, ours.url);
  const changed = await makeSubtleChanges(theirs);
  assert.deepEqual((await diff(theirs.url, ours.url)).ids, changed);
});

test('digests are as the manual specifies', async () => {
  const db = await server.createDatabase();
  await db.save([revision('é', ['b', 'a']), revision('é', ['z'])], { new_edits: false });
  const sha = (text) => createHash('sha256').update(`salt${text}`).digest();
  const ask = (query) => expectOk(db.post('/_digests', { salt: 'salt', ...query }));
  const [first, second] = sha('é');

  const { parts } = await ask({ bits: 8, ranges: [first], split: 8 });
  assert.deepEqual(parts[second], [1, sha('["é",["1-z","2-b"]]').subarray(0, 16).toString('base64url')]);
  assert.equal(parts.filter(([count]) => count === 0).length, 255);
  assert.deepEqual(await ask({ bits: 8, ranges: [first], split: 0 }), { documents: [['é', ['1-z', '2-b']]] });
  assert.deepEqual(await ask({ bits: 8, ranges: [first ^ 1], split: 0 }), { documents: [] });
});

test('digests follow the rules for listings, and refuse bad requests', async () => {
  const query = { bits: 0, ranges: [0], split: 4 };
  const db = await server.createDatabase();
  assertError(await db.as().post('/_digests', query), 401, 'unauthorized');
  const users = server.database('some/_users');
  await expectOk(users.put());
  await expectOk(users.put('/_security', {}));
  assertError(await users.as().post('/_digests', query), 401, 'unauthorized');

  for (const bad of [
    { bits: 49 },
    { bits: -1 },
    { split: 17 },
    { split: 48 },
    { bits: 46 },
    { ranges: [] },
    { ranges: [1] },
    { ranges: 'all' },
    { bits: 2, ranges: [2, 1] },
    { salt: 's'.repeat(65) },
  ]) {
    assertError(await db.post('/_digests', { ...query, ...bad }), 400, 'bad_request');
  }
});
