import assert from 'node:assert/strict';
import { test } from 'node:test';

import { eventually, expectOk, startServer, tempFolder } from './harness.js';
import { cli } from './harness/commands.js';
import { Random } from './harness/random.js';

const KILLS = Number(process.env.COPPICE_KILLS ?? 6);
// A database is then deleted, so that checking it stays cheap, and kills meet its clearing too.
const KILLS_PER_DATABASE = 5;
const BATCH = 20;
const VIEW = '/_design/d/_view/n';
const COUNT_VIEW = { _id: '_design/d', views: { n: { map: '(doc) => emit(doc._id)', reduce: '_count' } } };

const random = new Random(1);
const PHOTO = random.bytes(200_000);
const photoOf = (/** @type {string} */ id) => Buffer.concat([Buffer.from(id), PHOTO]);

/** Clients that write, upload, query and compact one database until its server dies. */
class Load {
  /** @type {Map<string, string>} Each document's latest acknowledged revision. */
  acknowledged = new Map();
  requests = 0;
  shownSequence = 0;
  #next = 0;

  /** @param {import('./harness.js').Database} db */
  constructor(db) {
    this.db = db;
  }

  /** @type {((id: string) => Promise<unknown>)[]} */
  #clients = [
    async (id) => this.#note([await expectOk(this.db.put(`/${id}`, { id }))]),
    async (id) => {
      const rows = this.#note(
        await this.db.save(Array.from({ length: BATCH }, (_, n) => ({ _id: `${id}-${n}` }))),
      );
      this.#note(await this.db.save(rows.map((row) => ({ _id: row.id, _rev: row.rev, edited: true }))));
    },
    async (id) => {
      const body = photoOf(`photo-${id}`);
      this.#note([await expectOk(this.db.request('PUT', `/photo-${id}/file`, { body }))]);
    },
    async () => {
      await this.db.read(VIEW);
      this.shownSequence = parseInt((await this.db.read()).update_seq);
      await expectOk(this.db.post('/_compact', {}));
    },
  ];

  /** @param {{id: string, rev: string}[]} rows */
  #note(rows) {
    for (const { id, rev } of rows) this.acknowledged.set(id, rev);
    this.requests++;
    return rows;
  }

  runUntilKilled() {
    const run = async (/** @type {(id: string) => Promise<unknown>} */ client) => {
      try {
        for (;;) await client(`doc${this.#next++}`);
      } catch (/** @type {any} */ error) {
        assert.match(error.code ?? error.message, /^(ECONNRESET|ECONNREFUSED|EPIPE)$/);
      }
    };
    return Promise.all([...this.#clients, this.#clients[0], this.#clients[1]].map(run));
  }

  async verify() {
    const stored = await this.db.leaves();
    for (const [id, rev] of this.acknowledged) {
      const leaves = stored.get(id) ?? [];
      // An edit that was under way may have followed it.
      assert.ok(leaves.length === 1 && (leaves[0] === rev || parseInt(leaves[0]) > parseInt(rev)), id);
    }
    for (const id of stored.keys()) {
      if (id.startsWith('photo-'))
        assert.ok(photoOf(id).equals((await this.db.get(`/${id}/file`)).bytes), id);
    }
    const info = await this.db.read();
    assert.equal(info.doc_count, stored.size);
    assert.ok(parseInt(info.update_seq) >= this.shownSequence);
    assert.deepEqual((await expectOk(this.db.post('/_check', {}))).faults, []);
    assert.equal((await this.db.read(VIEW)).rows[0].value, stored.size - 1);
  }
}

test('every acknowledged write survives kill -9, and a sequence that was shown is not used again', async (t) => {
  const server = await startServer({ data: tempFolder() });
  let writes = 0;
  for (let kills = 0; kills < KILLS;) {
    const load = new Load(await server.createDatabase());
    await load.db.save([COUNT_VIEW]);
    do {
      const goal = load.requests + 1 + random.below(30);
      const running = load.runUntilKilled();
      await eventually(() => load.requests >= goal, { interval: 1 });
      await server.kill();
      await running;
      await server.start();
      await load.verify();
    } while (++kills % KILLS_PER_DATABASE !== 0 && kills < KILLS);
    writes += load.acknowledged.size;
    await expectOk(load.db.delete());
  }
  await server.kill();
  await cli(['check', server.data]);
  t.diagnostic(`${KILLS} kills, ${writes} acknowledged documents`);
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
