import assert from 'node:assert/strict';
import { once } from 'node:events';
import { test } from 'node:test';

import { eventually, startServer } from './harness.js';
import { contents, groupById, writeAwkwardDocuments } from './harness/awkward_documents.js';
import { PouchDB, memoryPouch } from './harness/pouchdb.js';
import { edit } from './harness/replication.js';

const server = await startServer();

async function pouchContents(pouch) {
  const { results: changes } = await pouch.changes({ style: 'all_docs' });
  const results = [];
  for (const { id, changes: leaves } of changes) {
    const { rows } = await pouch.allDocs({ keys: [id] });
    const winner = rows[0].value.rev;
    const losers = leaves.map(({ rev }) => rev).filter((rev) => rev !== winner);
    const read = async (rev) => ({ ok: await pouch.get(id, { rev, revs: true, attachments: true }) });
    results.push({ id, docs: await Promise.all([winner, ...losers.sort()].map(read)) });
  }
  return groupById(results);
}

/** Returns a function that says whether the sync has had only its feed open for a while. */
function syncLive(t, pouch, db) {
  let [open, lastReply] = [0, performance.now()];
  async function fetch(url, options) {
    if (url.includes('feed=longpoll')) return PouchDB.fetch(url, options);
    open++;
    return PouchDB.fetch(url, options).finally(() => ([open, lastReply] = [open - 1, performance.now()]));
  }
  const sync = pouch.sync(new PouchDB(db.url, { fetch }), {
    live: true,
    retry: true,
    back_off_function: () => 50,
  });
  t.after(async () => {
    const complete = once(sync, 'complete');
    sync.cancel();
    await complete;
  });
  return () => open === 0 && performance.now() - lastReply > 500;
}

test('conflicts, tombstones, attachments and odd ids survive a trip through PouchDB', async () => {
  const [origin, copy] = [await server.createDatabase(), await server.createDatabase()];
  const pouch = memoryPouch();
  await writeAwkwardDocuments(origin, 'server');

  await pouch.replicate.from(origin.url);
  assert.deepEqual(await pouchContents(pouch), await contents(origin));
  await pouch.replicate.to(copy.url);
  assert.deepEqual(await contents(copy), await contents(origin));

  await edit(origin, 'server-files', { edits: 2 });
  assert.equal((await pouch.replicate.from(origin.url)).docs_written, 1);
  assert.equal((await pouch.replicate.to(copy.url)).docs_written, 1);
  assert.deepEqual(await contents(copy), await contents(origin));
});

test('PouchDB resumes from its checkpoint after the server restarts', async () => {
  const db = await server.createDatabase();
  const pouch = memoryPouch();
  await db.save([{ _id: 'before' }]);
  await pouch.replicate.from(db.url);
  await server.restart();

  const feeds = [];
  const remote = new PouchDB(db.url, {
    fetch(url, options) {
      if (url.includes('/_changes')) feeds.push(new URL(url).searchParams.get('since'));
      return PouchDB.fetch(url, options);
    },
  });
  await db.save([{ _id: 'after' }]);
  assert.equal((await pouch.replicate.from(remote)).docs_written, 1);
  assert.match(feeds[0], /^1-/);
});

test('a live sync carries a conflict, its resolution and attachments both ways', async (t) => {
  const db = await server.createDatabase();
  const pouch = memoryPouch();
  const { rev } = await pouch.put({ _id: 'note', text: 'first' });
  await pouch.replicate.to(db.url);
  await pouch.put({ _id: 'note', _rev: rev, text: 'from the phone' });
  await db.save([{ _id: 'note', _rev: rev, text: 'from the server' }]);

  syncLive(t, pouch, db);
  const conflicted = await eventually(async () => {
    const doc = await pouch.get('note', { conflicts: true });
    assert.equal(doc._conflicts?.length, 1);
    assert.deepEqual(await db.read('/note', { conflicts: true }), doc);
    return doc;
  });

  await pouch.remove('note', conflicted._conflicts[0]);
  await eventually(async () => (await db.read('/note', { conflicts: true }))._conflicts === undefined);

  const photo = Buffer.from([0, 255, 13, 10, 45, 45]);
  await pouch.putAttachment('up', 'photo', photo, 'image/png');
  await db.request('PUT', '/down/photo', { body: photo, headers: { 'content-type': 'image/png' } });
  await eventually(async () => assert.deepEqual((await db.get('/up/photo')).bytes, photo));
  await eventually(async () => photo.equals(await pouch.getAttachment('down', 'photo')));
  assert.deepEqual(await pouchContents(pouch), await contents(db));
});

test('a live sync carries on after the server is killed', async (t) => {
  const db = await server.createDatabase();
  const pouch = memoryPouch();
  const isIdle = syncLive(t, pouch, db);
  await db.save([{ _id: 'early' }]);
  await pouch.put({ _id: 'online' });
  await eventually(() => Promise.all([pouch.get('early'), db.read('/online')]));

  // After each batch PouchDB 9 asks for the database's info, and leaves a failure of that unhandled.
  await eventually(isIdle);
  await server.kill();
  await pouch.put({ _id: 'offline' });
  await server.start();
  await db.save([{ _id: 'late' }]);

  await eventually(() => db.read('/offline'));
  await eventually(() => pouch.get('late'));
  assert.deepEqual(await pouchContents(pouch), await contents(db));
});
