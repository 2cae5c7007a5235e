// Apache's own Node client, used as an app would use it.
import assert from 'node:assert/strict';
import { once } from 'node:events';
import { test } from 'node:test';

import connect from 'nano';

import { ADMIN, freshName, startServer } from './harness.js';

const server = await startServer();
const nano = connect(server.url);

async function freshDatabase(options) {
  const name = freshName();
  await nano.db.create(name, options);
  return nano.use(name);
}

const ids = (rows) => rows.map((row) => row.id ?? row._id);

test('databases are created, listed, compacted, replicated and destroyed', async () => {
  const db = await freshDatabase();
  const name = db.config.db;
  await db.insert({}, 'a');
  assert.ok((await nano.db.list()).includes(name));
  assert.equal((await nano.uuids(3)).uuids.length, 3);
  assert.equal((await db.compact()).ok, true);

  const copy = freshName();
  await nano.db.replicate(name, copy, { create_target: true });
  assert.equal((await nano.db.get(copy)).doc_count, 1);

  await nano.db.destroy(name);
  await assert.rejects(db.info(), { statusCode: 404, error: 'not_found' });
});

test('documents are written, read, listed and deleted', async () => {
  const db = await freshDatabase();
  const { rev } = await db.insert({ legs: 4 }, 'a/b c');
  assert.deepEqual(await db.get('a/b c'), { _id: 'a/b c', _rev: rev, legs: 4 });
  assert.equal((await db.head('a/b c')).etag, `"${rev}"`);
  await assert.rejects(db.insert({}, 'a/b c'), { statusCode: 409, error: 'conflict' });

  await db.bulk({ docs: [{ _id: 'b' }, { _id: 'c' }] });
  assert.deepEqual(ids((await db.list({ startkey: 'b' })).rows), ['b', 'c']);
  const { rows } = await db.fetch({ keys: ['c', 'absent'] });
  assert.deepEqual([rows[0].doc._id, rows[1].error], ['c', 'not_found']);

  await db.destroy('a/b c', rev);
  await assert.rejects(db.get('a/b c'), { statusCode: 404, reason: 'deleted' });
});

test('attachments go up alone and as multipart, and come back unchanged', async () => {
  const db = await freshDatabase();
  const bytes = Buffer.from([0, 1, 254, 255, 13, 10]);
  const { rev } = await db.attachment.insert('a', 'raw.bin', bytes, 'application/octet-stream');
  assert.deepEqual(await db.attachment.get('a', 'raw.bin'), bytes);
  await db.attachment.destroy('a', 'raw.bin', { rev });
  assert.equal((await db.get('a'))._attachments, undefined);

  await db.multipart.insert({ n: 1 }, [{ name: 'raw.bin', data: bytes, content_type: 'image/png' }], 'b');
  assert.deepEqual(await db.attachment.get('b', 'raw.bin'), bytes);
  assert.ok((await db.multipart.get('b')).includes(bytes));
});

test('views, Mango, and show, list and update functions answer', async () => {
  const db = await freshDatabase();
  await db.bulk({ docs: [2, 8, 4].map((legs) => ({ _id: `legs${legs}`, legs })) });
  await db.insert({
    _id: '_design/zoo',
    views: { legs: { map: 'function (doc) { emit(doc.legs, doc.legs); }', reduce: '_sum' } },
    shows: { legs: 'function (doc) { return { json: { legs: doc.legs } }; }' },
    lists: { keys: 'function () { var row; while ((row = getRow())) send("[" + row.key + "]"); }' },
    updates: {
      grow: 'function (doc, req) { doc.legs += JSON.parse(req.body).by; return [doc, { json: doc.legs }]; }',
    },
  });
  assert.equal((await db.view('zoo', 'legs')).rows[0].value, 14);
  assert.deepEqual(ids((await db.view('zoo', 'legs', { reduce: false, keys: [8, 2] })).rows), [
    'legs8',
    'legs2',
  ]);
  assert.deepEqual(await db.show('zoo', 'legs', 'legs4'), { legs: 4 });
  assert.equal(await db.viewWithList('zoo', 'legs', 'keys', { reduce: false }), '[2][4][8]');

  assert.equal((await db.createIndex({ index: { fields: ['legs'] } })).result, 'created');
  const { docs } = await db.find({ selector: { legs: { $gt: 2 } }, sort: [{ legs: 'desc' }] });
  assert.deepEqual(ids(docs), ['legs8', 'legs4']);
  assert.equal(await db.atomic('zoo', 'grow', 'legs2', { by: 4 }), 6);
});

test('a partition is listed and searched on its own', async () => {
  const db = await freshDatabase({ partitioned: true });
  await db.bulk({ docs: ['east:1', 'east:2', 'west:1'].map((_id, n) => ({ _id, n })) });
  assert.equal((await db.partitionInfo('east')).doc_count, 2);
  assert.deepEqual(ids((await db.partitionedList('west')).rows), ['west:1']);
  assert.deepEqual(ids((await db.partitionedFind('east', { selector: { n: { $gt: 0 } } })).docs), ['east:2']);
});

test('the changes reader follows the feed', async () => {
  const db = await freshDatabase();
  await db.insert({}, 'first');
  const feed = db.changesReader.start({ since: 0, includeDocs: true });
  try {
    assert.equal((await once(feed, 'change'))[0].doc._id, 'first');
    const [[change]] = await Promise.all([once(feed, 'change'), db.insert({}, 'second')]);
    assert.equal(change.id, 'second');
  } finally {
    db.changesReader.stop();
  }
});

test('a cookie session signs in', async () => {
  const visitor = connect({ url: server.origin, requestDefaults: { jar: true } });
  await assert.rejects(visitor.auth(ADMIN.name, 'wrong'), { statusCode: 401 });
  await visitor.auth(ADMIN.name, ADMIN.password);
  assert.deepEqual((await visitor.session()).userCtx, { name: ADMIN.name, roles: ['_admin'] });
});
