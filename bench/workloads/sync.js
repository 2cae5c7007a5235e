// What a sync costs on the wire. A replica syncs with a hub through a proxy that counts and delays.
import assert from 'node:assert/strict';
import { setTimeout as sleep } from 'node:timers/promises';

import { expectOk } from '../../tests/node/harness.js';
import { countingProxy } from '../../tests/node/harness/proxies.js';
import { Random } from '../../tests/node/harness/random.js';
import { Corpus } from '../corpus.js';
import { inParallel, median, postBatches, range, timed } from '../measure.js';

/** @typedef {import('../context.js').Workload} Workload */
/** @typedef {import('../context.js').Context} Context */
/** @typedef {import('../context.js').Database} Database */

const MOST_DOCUMENTS = 10_000;
// Long beside the transfer itself, so that round trips can be counted from the time that it adds.
const FAR_DELAY_MS = 250;
const LIVE_DELAY_MS = 50;

/** @param {Context} context @param {string} kind */
const fullHub = (context, kind) =>
  context.database(`${kind} hub`, (db) =>
    postBatches(db, new Corpus(kind, Math.min(context.corpus.size, MOST_DOCUMENTS)).batches),
  );

/** An empty replica of `hub`, whose server runs the replications. @param {Context} context @param {Database} hub */
async function replicaOf(context, hub, delay = 0) {
  const server = await context.contender.second();
  const db = await context.scratch(server);
  const proxy = await countingProxy(hub, { test: context, delay });
  const [near, far] = [context.contender.local(db), proxy.urlOf(hub)];
  return {
    db,
    traffic: proxy.take,
    pull: (options = {}) => expectOk(server.post('/_replicate', { source: far, target: near, ...options })),
    push: () => expectOk(server.post('/_replicate', { source: near, target: far })),
    check: async () => assert.deepEqual(await db.leaves(), await hub.leaves()),
  };
}

/** @param {Context} context */
async function firstPull(context, delay = 0, kind = 'generated') {
  const replica = await replicaOf(context, await fullHub(context, kind), delay);
  const [seconds] = await timed(replica.pull);
  const { bytes } = replica.traffic();
  await replica.check();
  return { replica, seconds, bytes };
}

/** @param {Context} context */
async function syncAfterFirstPull(context) {
  const { replica } = await firstPull(context);
  await replica.push();
  await replica.pull();
  await replica.check();
  return replica.traffic();
}

/** @type {Workload[]} */
export const workloads = [
  ...['generated', 'real'].map(
    (kind) =>
      /** @type {Workload} */ ({
        name: `first pull of up to 10,000 ${kind} documents`,
        unit: 'kB',
        ratio: 6,
        data: 'none',
        measure: async (context) => (await firstPull(context, 0, kind)).bytes / 1000,
      }),
  ),
  {
    name: 'round trips in a first pull',
    unit: 'round trips',
    limit: 4,
    data: 'none',
    async measure(context) {
      const [near, far] = [await firstPull(context), await firstPull(context, FAR_DELAY_MS)];
      return Math.round(((far.seconds - near.seconds) * 1000) / (2 * FAR_DELAY_MS));
    },
  },
  {
    name: 'requests in a sync both ways straight after it',
    unit: 'requests',
    limit: 2,
    data: 'none',
    measure: async (context) => (await syncAfterFirstPull(context)).requests,
  },
  {
    name: 'bytes in that sync',
    unit: 'kB',
    data: 'none',
    measure: async (context) => (await syncAfterFirstPull(context)).bytes / 1000,
  },
  {
    name: 'pull one edit of a document with 500 revisions',
    unit: 'kB',
    ratio: 6,
    data: 'none',
    async measure(context) {
      const hub = await context.scratch();
      const random = new Random(7);
      const ids = range(500).map(() => random.hex());
      const doc = context.corpus.doc(0);
      await hub.save([{ ...doc, _revisions: { start: ids.length, ids } }], { new_edits: false });
      const replica = await replicaOf(context, hub);
      await replica.pull();
      replica.traffic();

      await hub.save([{ ...doc, _rev: `${ids.length}-${ids[0]}`, cleared: true }]);
      await replica.pull();
      await replica.check();
      return replica.traffic().bytes / 1000;
    },
  },
  {
    name: "live: from an acknowledged edit to the replica's feed, beyond the one-way delay",
    unit: 'ms',
    limit: 10,
    data: 'none',
    async measure(context) {
      const hub = await context.scratch();
      const replica = await replicaOf(context, hub, LIVE_DELAY_MS);
      await replica.pull({ continuous: true });
      context.after(() => replica.pull({ continuous: true, cancel: true }));
      const feed = await replica.db.stream('GET', '/_changes?feed=continuous&heartbeat=10000');
      context.after(() => feed.close());

      const times = await inParallel(range(16), 1, async (number) => {
        const { id } = await expectOk(hub.post('', context.corpus.body(number)));
        const [seconds, change] = await timed(() => feed.json());
        assert.equal(change.id, id);
        await sleep(2 * LIVE_DELAY_MS);
        return seconds * 1000 - LIVE_DELAY_MS;
      });
      // The first also waits for the replication to start.
      return median(times.slice(1));
    },
  },
];
