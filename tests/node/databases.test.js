import assert from 'node:assert/strict';
import { test } from 'node:test';

import { assertError, eventually, expectOk, freshName, startServer } from './harness.js';

const server = await startServer();

test('a database is created, described and deleted', async () => {
  const db = server.database(`${freshName()}/a+b$(c)`);
  const created = await db.put();
  assert.equal(created.status, 201);
  assert.equal(decodeURIComponent(created.headers.location ?? ''), `${server.origin}/${db.name}`);
  assertError(await db.put(), 412, 'file_exists');

  await db.save([{ _id: 'a' }, { _id: 'b', _deleted: true }, { _id: '_local/c' }]);
  const info = await db.read();
  assert.deepEqual([info.db_name, info.doc_count, info.doc_del_count, info.props], [db.name, 1, 1, {}]);
  assert.match(info.update_seq, /^2-/);
  assert.ok(info.sizes.file > info.sizes.active && info.sizes.active > 0);
  const commit = await db.post('/_ensure_full_commit', {});
  assert.deepEqual(
    [commit.status, commit.json],
    [201, { ok: true, instance_start_time: info.instance_start_time }],
  );
  assert.equal(typeof info.instance_start_time, 'string');

  assertError(await db.delete('?rev=1-a'), 400, 'bad_request');
  await expectOk(db.delete());
  assertError(await db.get(), 404, 'not_found', 'Database does not exist.');
  assertError(await db.delete(), 404, 'not_found');
});

test('a database made again under the same name keeps nothing of the old one', async () => {
  const db = await server.createDatabase();
  await db.put('/_security', {});
  await db.put('/_design/rules', { validate_doc_update: 'function () { throw {forbidden: "no"}; }' });
  assertError(await db.as().put('/a', {}), 403, 'forbidden');
  await db.delete();
  await db.put();
  assertError(await db.as().get(), 401, 'unauthorized');
  await expectOk(db.put('/a', {}));
});

test('bad names and options are refused', async () => {
  for (const name of ['Capital', '_reserved', '1st', 'a b', 'é', 'a.b']) {
    assertError(await server.database(name).put(), 400, 'illegal_database_name');
  }
  assertError(await server.database('a'.repeat(239)).put(), 400, 'database_name_too_long');
  for (const query of ['?partitioned=x', '?q=0', '?n=x']) {
    assertError(await server.database().put(query), 400, 'bad_request');
  }
});

test('the limits are positive integers', async () => {
  const db = await server.createDatabase();
  for (const path of ['/_revs_limit', '/_purged_infos_limit']) {
    assert.equal(await db.read(path), 1000);
    for (const value of [0, -1, 1.5, '3', {}]) assertError(await db.put(path, value), 400, 'bad_request');
    await expectOk(db.put(path, 3));
    assert.equal(await db.read(path), 3);
  }
});

test('a purged leaf leaves no trace, and the next one wins', async () => {
  const db = await server.createDatabase();
  await db.save(
    [
      { _id: 'a', _rev: '1-x' },
      { _id: 'a', _rev: '1-y' },
    ],
    { new_edits: false },
  );
  const reply = await db.post('/_purge', { a: ['1-y', '7-z'], b: ['1-x'] });
  assert.deepEqual([reply.status, reply.json.purged], [201, { a: ['1-y'], b: [] }]);
  assert.deepEqual(await db.read('/a', { meta: true }), {
    _id: 'a',
    _rev: '1-x',
    _revs_info: [{ rev: '1-x', status: 'available' }],
  });
  await db.post('/_purge', { a: ['1-x'] });
  assertError(await db.get('/a'), 404, 'not_found', 'missing');

  const tooMany = Object.fromEntries(Array.from({ length: 101 }, (_, index) => [`d${index}`, ['1-x']]));
  assertError(await db.post('/_purge', tooMany), 400, 'bad_request', 'Exceeded maximum number of documents.');
  assertError(await db.post('/_purge', { a: '1-x' }), 400, 'bad_request', 'Invalid list of revisions');
});

test("compaction drops old bodies, and keeps a tombstone's fields and what may follow it", async () => {
  const db = await server.createDatabase();
  const [first] = await db.save([{ _id: 'a', v: 1 }]);
  const [gone] = await db.save([{ _id: 'a', _rev: first.rev, _deleted: true, kind: 'kept' }]);
  assert.equal((await db.post('/_compact', {})).status, 202);
  await eventually(async () => (await db.get(`/a?rev=${first.rev}`)).status === 404);
  assert.equal((await db.read('/a', { rev: gone.rev })).kind, 'kept');
  assertError(await db.put('/a', { _rev: gone.rev }), 409, 'conflict');
  assert.match((await db.put('/a', { v: 1 })).json.rev, /^3-/);
});

test('a POST to a mistyped route is told of its id, not of forms', async () => {
  const db = await server.createDatabase();
  assertError(await db.post('/_bulk_doc', {}), 400, 'illegal_docid');
  assertError(await db.post('/_local', {}), 400, 'bad_request', 'Invalid _local document id.');
});

test('a partitioned database takes only ids with a partition', async () => {
  const db = await server.createDatabase(undefined, { partitioned: true });
  assert.deepEqual((await db.read()).props, { partitioned: true });
  for (const id of ['a', 'a:', 'a:_b']) assertError(await db.put(`/${id}`, {}), 400, 'illegal_docid');
  assertError(await db.put('/:a', {}), 400, 'illegal_partition');
  assertError(await db.post('', {}), 400, 'illegal_docid');
  assertError(await db.post('/_purge', { a: ['1-a'] }), 400, 'illegal_docid');
  const { results } = await expectOk(db.post('/_bulk_get', { docs: [{ id: 'a' }] }));
  assert.equal(results[0].docs[0].error.error, 'illegal_docid');

  await db.save(['a:1', 'a:2:3', 'aa:1', '_design/a:1', '_local/x'].map((_id) => ({ _id })));
  await db.save(['a:4', 'b:4'].map((_id) => ({ _id, _deleted: true })));
  const info = await db.read('/_partition/a');
  assert.deepEqual([info.partition, info.doc_count, info.doc_del_count], ['a', 2, 1]);
  assertError(await db.get('/_partition/_a'), 400, 'illegal_partition');

  const plain = await server.createDatabase();
  assertError(await plain.get('/_partition/a'), 400, 'bad_request', 'database is not partitioned');
  assertError(await plain.put('/_design/a', { options: { partitioned: true } }), 400, 'invalid_design_doc');
});
