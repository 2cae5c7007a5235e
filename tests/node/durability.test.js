import assert from 'node:assert/strict';
import { test } from 'node:test';

import { eventually, expectOk, startServer } from './harness.js';
import { Random } from './harness/random.js';

const BATCH = 20;
const COUNT_VIEW = { _id: '_design/d', views: { n: { map: '(doc) => emit(doc._id)', reduce: '_count' } } };

test('every acknowledged write survives kill -9, and a sequence that was shown is not used again', async () => {
  const server = await startServer();
  const db = await server.createDatabase();
  await db.save([COUNT_VIEW]);
  const photo = new Random(1).bytes(200_000);
  const acknowledged = new Map();
  let next = 0;

  const writes = [
    async (id) => [await expectOk(db.put(`/${id}`, { id }))],
    (id) => db.save(Array.from({ length: BATCH }, (_, n) => ({ _id: `${id}-${n}` }))),
    async (id) => [await expectOk(db.request('PUT', `/photo-${id}/file`, { body: photo }))],
  ];
  async function writeUntilKilled(write) {
    try {
      for (;;) for (const { id, rev } of await write(`doc${next++}`)) acknowledged.set(id, [rev]);
    } catch (error) {
      assert.match(error.code ?? error.message, /^(ECONNRESET|ECONNREFUSED|EPIPE)$/);
    }
  }

  for (let round = 1; round <= 4; round++) {
    const goal = acknowledged.size + 150 * round;
    const writers = Promise.all([...writes, ...writes].map(writeUntilKilled));
    await eventually(() => acknowledged.size >= goal, { interval: 1 });
    const { update_seq: shown } = await db.read();
    await server.kill();
    await writers;
    await server.start();

    const stored = await db.leaves();
    for (const [id, revs] of acknowledged) assert.deepEqual(stored.get(id), revs, id);
    for (const id of stored.keys()) {
      if (id.startsWith('photo-')) assert.ok(photo.equals((await db.get(`/${id}/file`)).bytes), id);
    }
    const info = await db.read();
    assert.equal(info.doc_count, stored.size);
    assert.ok(parseInt(info.update_seq) >= parseInt(shown));
    assert.equal((await db.read('/_design/d/_view/n')).rows[0].value, stored.size - 1);
  }
});

test('creating and deleting databases, security and local documents survive kill -9', async () => {
  const server = await startServer();
  const [kept, dropped] = [await server.createDatabase(), await server.createDatabase()];
  const security = { members: { names: ['reader'], roles: [] } };
  await expectOk(kept.put('/_security', security));
  await expectOk(kept.put('/_local/checkpoint', { at: 7 }));
  await dropped.save([{ _id: 'old' }]);
  await expectOk(dropped.delete());
  await server.kill();
  await server.start();

  assert.deepEqual(await kept.read('/_security'), security);
  assert.equal((await kept.read('/_local/checkpoint')).at, 7);
  assert.equal((await dropped.get()).status, 404);
  await expectOk(dropped.put());
  assert.equal((await dropped.get('/old')).status, 404);
});
