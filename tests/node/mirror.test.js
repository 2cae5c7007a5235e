import assert from 'node:assert/strict';
import { join } from 'node:path';
import { test } from 'node:test';

import {
  couchdb,
  eventually,
  expectOk,
  needsCouchdb,
  needsFolder,
  runCli,
  spawnCli,
  startServer,
  tempFolder,
} from './harness.js';
import { faultyProxy } from './harness/proxies.js';
import {
  addMember,
  assertSameContents,
  edit,
  fillWithHardCases,
  numbered,
  succeed,
} from './harness/replication.js';

const newServer = (options) => startServer({ config: '[chttpd_auth]\niterations = 10\n', ...options });
const mirror = async (...args) => JSON.parse(await succeed('mirror', ...args, '--json'));
const names = (server) => expectOk(server.get('/_all_dbs'));

/** All but the mirror's own notes. */
async function localDocuments(db) {
  const { rows } = await db.read('/_local_docs', { include_docs: true });
  return rows.map(({ doc }) => doc).filter((doc) => 'mine' in doc);
}

/** Gives it all that a replication would leave behind, or be refused. */
async function furnish(db) {
  await fillWithHardCases(db);
  await db.save([
    { _id: '_design/r', validate_doc_update: 'function () { throw { forbidden: "closed" }; }' },
  ]);
  await expectOk(db.put('/_revs_limit', 1234));
  await expectOk(db.put('/_security', { members: { roles: ['staff'] }, note: 'kept' }));
  await db.save(
    Array.from({ length: 600 }, (_, n) => ({ _id: `_local/${'aB_é/'[n % 5]}${n}`, _rev: '0-6', mine: n })),
  );
}

async function assertMirrored(target, source) {
  await assertSameContents(target, source);
  for (const path of ['/_security', '/_revs_limit'])
    assert.deepEqual(await target.read(path), await source.read(path));
  assert.deepEqual((await target.read()).props, (await source.read()).props);
  assert.deepEqual(await localDocuments(target), await localDocuments(source));
}

test('a server is copied whole, through two folders, to another', async () => {
  const [source, target] = [await newServer(), await newServer()];
  const db = source.database('a/b+c');
  await expectOk(db.put());
  await furnish(db);
  const partitioned = await source.createDatabase(undefined, { partitioned: true });
  await partitioned.save([{ _id: 'p:1' }]);
  const user = await addMember(source, partitioned);

  const [first, second] = [join(tempFolder(), 'new'), tempFolder()];
  await mirror(source.url, first);
  await mirror(first, second);
  await mirror(second, target.url);
  assert.deepEqual(await names(target), await names(source));
  for (const name of await names(source)) await assertMirrored(target.database(name), source.database(name));
  assert.equal((await target.database(partitioned.name).as(user.name, user.password).get()).status, 200);
  assert.notEqual((await target.get()).json.uuid, (await source.get()).json.uuid);
});

test('a second run copies only what changed, and deletes only when asked', async () => {
  const [source, target] = [await newServer(), await newServer()];
  const [kept, dropped] = [await source.createDatabase(), await source.createDatabase()];
  await kept.save([...numbered(50), { _id: '_local/a', mine: 1 }, { _id: '_local/b', mine: 2 }]);
  await mirror(source.url, target.url);
  const again = await mirror(source.url, target.url);
  assert.deepEqual([again.docs_written, again.local_docs_written], [0, 0]);

  await edit(kept, 'doc-1', { edited: true });
  await expectOk(kept.delete('/_local/a'));
  await expectOk(dropped.delete());
  assert.equal((await mirror(source.url, target.url)).docs_written, 1);
  assert.ok((await names(target)).includes(dropped.name));
  assert.equal((await localDocuments(target.database(kept.name))).length, 2);

  await mirror(source.url, target.url, '--delete');
  assert.deepEqual(await names(target), await names(source));
  await assertMirrored(target.database(kept.name), kept);
});

test("the source's jobs are copied only when asked", async () => {
  const [source, target] = [await newServer(), await newServer()];
  const db = await source.createDatabase();
  await expectOk(source.put('/_replicator/job', { source: db.name, target: 'copy', create_target: true }));
  await eventually(
    async () => (await source.get('/_replicator/job')).json._replication_state === 'completed',
  );

  const { code, stderr } = await runCli(['mirror', source.url, target.url]);
  assert.equal(code, 0);
  assert.match(stderr, /_replicator was left out/);
  assert.equal((await target.get('/_replicator/job')).status, 404);
  await mirror(source.url, target.url, '--jobs');
  assert.equal((await target.get('/_replicator/job')).status, 200);
});

test('a folder that has taken over is served under the uuid, and hands it on', async () => {
  const source = await newServer();
  const { uuid } = (await source.get()).json;
  const [data, next] = [tempFolder(), tempFolder()];
  assert.equal((await mirror(source.url, data, '--take-over')).uuid, uuid);
  await mirror(data, next, '--take-over');
  assert.equal((await (await newServer({ data: next })).get()).json.uuid, uuid);
});

test('one database that fails does not stop the others, but does stop a take-over', async () => {
  const [source, target] = [await newServer(), await newServer()];
  const [clashing, fine] = [await source.createDatabase(), await source.createDatabase()];
  await fine.save(numbered(3));
  await expectOk(target.database(clashing.name).put('?partitioned=true'));
  const { code, stderr } = await runCli(['mirror', source.url, target.url, '--take-over']);
  assert.equal(code, 1);
  assert.match(stderr, new RegExp(`${clashing.name}: .*partitioned`));
  await assertMirrored(target.database(fine.name), fine);
  assert.notEqual((await target.get()).json.uuid, (await source.get()).json.uuid);
});

test('a refused document is reported by every run until it is copied', async () => {
  const [source, target] = [await newServer(), await newServer()];
  const db = await source.createDatabase();
  await db.save([{ _id: 'large', text: 'x'.repeat(5000) }, ...numbered(3)]);
  const limit = '/_node/_local/_config/couchdb/max_document_size';
  await expectOk(target.put(limit, '4000'));
  for (let run = 0; run < 2; run++) {
    const { code, stderr } = await runCli(['mirror', source.url, target.url, '--take-over']);
    assert.equal(code, 3);
    assert.match(stderr, /"large" .* was not copied[^]*keeps its own uuid/);
  }
  await expectOk(target.delete(limit));
  await mirror(source.url, target.url);
  await assertMirrored(target.database(db.name), db);
});

test('a checkpoint never reaches the target before the edits that it vouches for', async (t) => {
  const [source, target] = [await newServer(), await newServer()];
  const db = await source.createDatabase();
  let pushed = false;
  const pushJustBefore = async ({ path }) => {
    if (pushed || !path.includes(`${db.name}/_local_docs`)) return;
    pushed = true;
    await db.save([{ _id: 'pushed' }, { _id: '_local/push', mine: 1 }]);
  };
  const proxy = await faultyProxy(source, pushJustBefore, { test: t });
  await mirror(proxy.urlOf(source), target.url);
  assert.ok(pushed);
  await assertMirrored(target.database(db.name), db);
});

test('a live mirror follows documents, databases and settings, through a restart', async () => {
  const [source, target] = [await newServer(), await newServer()];
  const first = await source.createDatabase();
  const run = spawnCli(['mirror', source.url, target.url, '--live']);
  await eventually(() => run.output.stdout.includes(first.name));
  await first.save(numbered(5));
  await eventually(() => assertMirrored(target.database(first.name), first));

  await source.restart();
  const second = await source.createDatabase();
  await second.save([...numbered(5), { _id: '_local/a', mine: 1 }]);
  await expectOk(first.put('/_security', { members: { names: ['ann'] } }));
  for (const db of [first, second]) await eventually(() => assertMirrored(target.database(db.name), db));
  run.child.kill('SIGINT');
  assert.equal((await run.finished).code, 0);
});

test('mistakes are named, and leave nothing behind', needsFolder, async () => {
  const server = await newServer();
  const db = await server.createDatabase();
  for (const [args, status, message] of [
    [[db.url, tempFolder()], 1, /is not a server/],
    [[server.url, `${server.url}/`], 2, /are the same/],
    [[server.url, `${tempFolder()}#db`], 2, /use `replicate`/],
    [[tempFolder(), server.url], 1, /no data folder/],
    [[server.data, tempFolder()], 1, /in use by .*Use http/],
    [[server.as('admin', 'wrong-password').url, tempFolder()], 1, /password is incorrect/],
    [[server.url, tempFolder(), '--only', 'absent'], 1, /no database `absent`/],
  ]) {
    const { code, stderr } = await runCli(['mirror', ...args]);
    assert.equal(code, status, stderr);
    assert.match(stderr, message);
    assert.doesNotMatch(stderr, /secret|wrong-password/);
  }
});

test('CouchDB is copied with its users, and copied back', needsCouchdb, async (t) => {
  const [db, partitioned] = [
    await couchdb.createDatabase(t),
    await couchdb.createDatabase(t, { partitioned: true }),
  ];
  await furnish(db);
  await partitioned.save([{ _id: 'p:1' }]);
  const user = await addMember(couchdb, partitioned);
  t.after(() => edit(couchdb.database('_users'), `org.couchdb.user:${user.name}`, { _deleted: true }));

  const ours = await newServer();
  await mirror(couchdb.url, ours.url, '--only', `_users,${db.name},${partitioned.name}`);
  for (const original of [db, partitioned]) await assertMirrored(ours.database(original.name), original);
  assert.equal((await ours.database(partitioned.name).as(user.name, user.password).get()).status, 200);

  for (const original of [db, partitioned]) await expectOk(original.delete());
  await mirror(ours.url, couchdb.url, '--only', `${db.name},${partitioned.name}`);
  for (const copy of [db, partitioned]) await assertMirrored(copy, ours.database(copy.name));
});
