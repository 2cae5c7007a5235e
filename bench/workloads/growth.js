// What must stay bounded as data, clients and databases multiply. Counts follow the size, up to the full ones.
import assert from 'node:assert/strict';
import { createHash } from 'node:crypto';
import { Readable } from 'node:stream';
import { setTimeout as sleep } from 'node:timers/promises';

import { eventually, expectOk } from '../../tests/node/harness.js';
import { Random } from '../../tests/node/harness/random.js';
import { checkListing, drain, inParallel, load, median, range, repeatFor, timed } from '../measure.js';
import { bytesOnDisk, megabytes, openFiles, peakMegabytes } from '../processes.js';
import { wrk } from '../wrk.js';
import * as dashboard from './dashboard.js';
import { lookups } from './reads.js';
import { buildView } from './views.js';

/** @typedef {import('../context.js').Workload} Workload */
/** @typedef {import('../context.js').Context} Context */
/** @typedef {import('../context.js').Database} Database */

const MEMORY_LIMIT_MB = 300;
const MOST_FEEDS = 10_000;
const MOST_DATABASES = 10_000;
const DEAD_BRANCHES = 5000;
// A million documents go with an attachment of 2 GB.
const ATTACHMENT_BYTES_PER_DOCUMENT = 2000;

/** Asks, then reads nothing for a while: a server without back-pressure buffers the reply meanwhile. @param {Context} context @param {Database} db @param {string} path */
async function stalledReply({ seconds }, db, path) {
  const stream = await db.stream('GET', path);
  await sleep(seconds * 1000);
  return stream;
}

/** @param {Context} context @param {Database} db */
async function openIdleFeeds(context, db) {
  const count = Math.min(context.corpus.size, MOST_FEEDS);
  const feeds = await inParallel(range(count), 50, () =>
    db.stream('GET', '/_changes?feed=continuous&since=now&heartbeat=60000'),
  );
  context.after(() => feeds.forEach((feed) => feed.close()));
  return feeds;
}

/** @type {Workload[]} */
export const workloads = [
  {
    name: 'peak memory: load, index, and stream every row to a slow reader',
    unit: 'MB',
    limit: MEMORY_LIMIT_MB,
    data: 'generated',
    async measure(context) {
      const { corpus } = context;
      const server = await context.ownServer();
      const db = await server.createDatabase();
      return peakMegabytes(server.pid, async () => {
        await load(db, corpus);
        await buildView(db, corpus, corpus.map);
        checkListing(await drain(await stalledReply(context, db, '/_all_docs?include_docs=true')), corpus);
      });
    },
  },
  {
    name: 'peak memory: an attachment of 2 kB per document, up and down to a slow reader',
    unit: 'MB',
    limit: MEMORY_LIMIT_MB,
    data: 'generated',
    async measure(context) {
      const server = await context.ownServer();
      const db = await server.createDatabase();
      const piece = new Random(5).bytes(1000 * ATTACHMENT_BYTES_PER_DOCUMENT);
      const pieces = range(Math.ceil(context.corpus.size / 1000)).map(() => piece);
      const [sent, received] = [createHash('sha1'), createHash('sha1')];
      const peak = await peakMegabytes(server.pid, async () => {
        await expectOk(
          db.request('PUT', '/film/reel', {
            body: Readable.from(pieces),
            headers: { 'content-type': 'video/mp4' },
          }),
        );
        for await (const chunk of (await stalledReply(context, db, '/film/reel')).message)
          received.update(chunk);
      });
      for (const bytes of pieces) sent.update(bytes);
      assert.deepEqual(received.digest(), sent.digest());
      return peak;
    },
  },
  {
    name: 'memory for each of up to 10,000 idle feeds',
    unit: 'kB',
    limit: 20,
    data: 'none',
    async measure(context) {
      const server = await context.ownServer();
      const db = await server.createDatabase();
      const before = megabytes(server.pid, 'RssAnon');
      const feeds = await openIdleFeeds(context, db);
      const added = megabytes(server.pid, 'RssAnon') - before;
      await expectOk(db.put('/wake', {}));
      for (const feed of feeds) assert.equal((await feed.json()).id, 'wake');
      return (added * 1000) / feeds.length;
    },
  },
  {
    name: "cost of a write beside another database's idle feeds",
    unit: 'times',
    // Waking them all would cost a hundred times more; this allows for the noise of fsync.
    limit: 1.5,
    data: 'none',
    async measure(context) {
      const server = await context.ownServer();
      const [watched, written] = [await server.createDatabase(), await server.createDatabase()];
      const writeRate = () => repeatFor(context.seconds, () => expectOk(written.post('', {})));
      const alone = await writeRate();
      await openIdleFeeds(context, watched);
      return alone / (await writeRate());
    },
  },
  {
    name: 'descriptors added by up to 10,000 databases',
    unit: 'descriptors',
    limit: 0,
    data: 'none',
    async measure(context) {
      const server = await context.ownServer();
      const create = async () => expectOk((await server.createDatabase()).put('/first', {}));
      await create();
      // libuv keeps a spare descriptor for each loop that has had a connection.
      await inParallel(range(16), 16, () => expectOk(server.get('/_up')));
      const before = openFiles(server.pid);
      await inParallel(range(Math.min(context.corpus.size, MOST_DATABASES)), 16, create);
      return openFiles(server.pid) - before;
    },
  },
  {
    name: '99th percentile of GET while a view builds and a bulk load runs',
    unit: 'ms',
    limit: 20,
    data: 'generated',
    async measure(context) {
      const { corpus } = context;
      const [indexed, db] = [await context.indexed(), await context.plain()];
      const cases = await context.fixture('lookups', () => lookups(db, corpus));
      let reading = true;
      const keepUp = async (/** @type {() => Promise<unknown>} */ work) => {
        while (reading) await work();
      };
      const [{ p99Milliseconds }] = await Promise.all([
        wrk('read', db, cases, context.seconds, 4).finally(() => (reading = false)),
        keepUp(() => buildView(indexed, corpus, corpus.map)),
        keepUp(async () => load(await context.scratch(), corpus)),
      ]);
      return p99Milliseconds;
    },
  },
  {
    name: 'disk after compaction',
    unit: 'MB',
    ratio: 1,
    data: 'any',
    async measure(context) {
      // Our databases share their files, so the figure is that of a whole folder.
      const own = context.contender.name === 'Coppice' ? await context.ownServer() : undefined;
      const db = await (own ? own.createDatabase() : context.scratch());
      await load(db, context.corpus);
      await expectOk(db.post('/_compact', {}));
      await eventually(async () => !(await db.read()).compact_running, { timeout: 30 * 60_000 });
      const { sizes } = await db.read();
      await own?.stop();
      return (own ? bytesOnDisk(own.data) : sizes.file) / 1e6;
    },
  },
  {
    name: 'update a document with 5,000 dead branches',
    unit: 'ms',
    limit: 10,
    data: 'none',
    async measure(context) {
      const db = await context.scratch();
      const random = new Random(6);
      const [{ rev: root }] = await db.save([{ _id: 'wide' }]);
      let [{ rev }] = await db.save([{ _id: 'wide', _rev: root }]);
      const branch = () => ({
        _id: 'wide',
        _deleted: true,
        _revisions: { start: 2, ids: [random.hex(), root.slice(2)] },
      });
      await db.save(range(DEAD_BRANCHES).map(branch), { new_edits: false });
      const times = await inParallel(range(50), 1, async (edit) => {
        const [seconds, saved] = await timed(() => expectOk(db.put('/wide', { _rev: rev, edit })));
        rev = saved.rev;
        return seconds * 1000;
      });
      assert.equal((await db.leaves()).get('wide')?.length, DEAD_BRANCHES + 1);
      return median(times);
    },
  },
  ...dashboard.workloads,
];
