// Two shards, one of them three members, and two nodes, under clients that write, follow and sync while parts of
// the cluster are killed. scripts/test-failover runs it.
import assert from 'node:assert/strict';
import { test } from 'node:test';
import { setTimeout as sleep } from 'node:timers/promises';

import { startShardedCluster } from '../../examples/cluster/mongodb.js';
import { assertError, eventually, expectOk, startServer, tempFolder } from '../node/harness.js';
import { memoryPouch } from '../node/harness/pouchdb.js';
import { startBalancer } from './balancer.js';

const DATABASES = 6;
const LONGEST_PAUSE_MS = 20_000;
const CALM_MS = 5000;
const range = (count) => Array.from({ length: count }, (_, index) => index);

/** One database's clients: two writers, a follower of the feed, and a device that syncs. */
class Clients {
  acknowledged = new Set();
  followed = new Set();
  failures = [];
  longestPause = 0;
  #lastWrite = Date.now();
  #writing = true;
  #following = true;

  constructor(db) {
    this.db = db;
    this.device = memoryPouch();
    this.sync = this.device.sync(db.url, { live: true, retry: true, back_off_function: () => 500 });
    this.writers = [this.#write('a'), this.#write('b'), this.#writeOnDevice()];
    this.follower = this.#follow();
  }

  /** The body of a success. Only a lost connection or a 503 may take its place. */
  async #attempt(pending) {
    const reply = await pending.catch(() => undefined);
    if (reply && reply.status >= 300 && reply.status !== 503)
      this.failures.push(`${reply.status} ${reply.text}`);
    if (reply?.status < 300) return reply.json;
    await sleep(200);
  }

  async #write(name) {
    for (let n = 0; this.#writing; n++) {
      const docs = range(5).map((index) => ({ _id: `${name}-${n}-${index}` }));
      const rows = await this.#attempt(this.db.post('/_bulk_docs', { docs }));
      for (const row of rows ?? [])
        row.ok ? this.acknowledged.add(row.id) : this.failures.push(JSON.stringify(row));
      if (rows) this.longestPause = Math.max(this.longestPause, Date.now() - this.#lastWrite);
      if (rows) this.#lastWrite = Date.now();
      await sleep(300);
    }
  }

  async #writeOnDevice() {
    for (let n = 0; this.#writing; n++) {
      this.acknowledged.add((await this.device.put({ _id: `device-${n}` })).id);
      await sleep(1000);
    }
  }

  /** No document is written twice, so the feed has every sequence. */
  async #follow() {
    for (let since = '0'; this.#following;) {
      const page = await this.#attempt(
        this.db.get('/_changes', { query: { feed: 'longpoll', since, timeout: 2000 } }),
      );
      for (const { id, seq } of page?.results ?? []) {
        if (parseInt(seq) !== this.followed.add(id).size) this.failures.push(`${id} came at ${seq}`);
      }
      since = page?.last_seq ?? since;
    }
  }

  /** Resolves, once it has written after `time`, with its longest pause since the last call. */
  async pauseAround(time) {
    await eventually(() => this.#lastWrite > time + 1000, { timeout: 120_000 });
    const pause = this.longestPause;
    this.longestPause = 0;
    return pause;
  }

  async finish() {
    this.#writing = false;
    await Promise.all(this.writers);
    const stored = await eventually(
      async () => {
        const ids = (await this.db.read('/_all_docs')).rows.map(({ id }) => id);
        assert.deepEqual(
          [...this.acknowledged].filter((id) => !ids.includes(id)),
          [],
        );
        assert.deepEqual([...this.followed].sort(), ids);
        assert.deepEqual(
          (await this.device.allDocs()).rows.map(({ id }) => id),
          ids,
        );
        return ids.length;
      },
      { interval: 1000, timeout: 120_000 },
    );
    assert.deepEqual(this.failures, []);
    return stored;
  }

  stop() {
    this.#writing = this.#following = false;
    this.sync.cancel();
  }
}

test('no acknowledged write is lost, and no feed skips, when a node and then a primary are killed', async (t) => {
  // When a request fails, PouchDB's sync tries again, but leaves a rejection of its own unhandled.
  process.removeAllListeners('unhandledRejection').on('unhandledRejection', () => {});
  const cluster = await startShardedCluster(tempFolder());
  const nodes = await Promise.all(range(2).map(() => startServer({ store: cluster.url })));
  const balancer = await startBalancer(nodes);
  const clients = await Promise.all(
    range(DATABASES).map(async () => new Clients(await balancer.client.createDatabase())),
  );
  t.after(async () => {
    for (const each of clients) each.stop();
    for (const node of nodes) t.diagnostic(node.output);
    await Promise.all([...nodes.map((node) => node.kill()), cluster.kill(), balancer.close()]);
  });

  const longestPause = async (time) =>
    Math.max(...(await Promise.all(clients.map((each) => each.pauseAround(time)))));

  async function survive(what, fault) {
    await sleep(CALM_MS);
    await longestPause(0);
    await sleep(CALM_MS);
    const usual = await longestPause(0);
    await fault();
    const time = Date.now();
    const pause = await longestPause(time);
    console.log(
      `${new Date(time).toISOString()} ${what}: writes paused for at most ${pause} ms (before: ${usual} ms).`,
    );
    return pause;
  }

  const [shard] = cluster.shards;
  const pauses = [await survive('A node killed', () => nodes[0].kill())];
  await nodes[0].start();
  const primary = await shard.primary();
  pauses.push(await survive('A primary killed', () => primary.kill()));

  await survive('A majority lost and restored', async () => {
    const successor = await shard.primary();
    await shard.members.find((member) => member.isRunning && member !== successor).kill();
    const replies = await Promise.all(clients.map(({ db }) => db.put('/_local/probe', {})));
    assert.ok(replies.some(({ status }) => status === 503));
    for (const reply of replies.filter(({ status }) => status !== 201))
      assertError(reply, 503, 'service_unavailable');
    await primary.start();
  });

  const stored = await Promise.all(clients.map((each) => each.finish()));
  console.log(
    `${stored.reduce((sum, count) => sum + count)} documents are in the store, the feeds and the devices.`,
  );
  for (const { db } of clients) assert.equal((await expectOk(db.post('/_check', {}))).ok, true);
  for (const { name, primary: find } of cluster.shards) {
    const { n } = await (await find()).command({ count: 'documents' }, 'coppice');
    console.log(`${name} holds ${n} rows.`);
    assert.ok(n > 100);
  }
  assert.ok(Math.max(...pauses) < LONGEST_PAUSE_MS);
});
