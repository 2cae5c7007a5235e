// Access by document. CouchDB has nothing like it, so each figure is Coppice against itself.
import assert from 'node:assert/strict';

import { expectOk } from '../../tests/node/harness.js';
import { serialise } from '../corpus.js';
import { inParallel, load, median, postBatches, range, repeatFor, timed } from '../measure.js';

/** @typedef {import('../context.js').Workload} Workload */
/** @typedef {import('../context.js').Context} Context */
/** @typedef {import('../context.js').Database} Database */

const BY_ACCOUNT = "function (doc) { read('role:' + doc.to); write('user:' + doc.from); }";
const MOST_FEEDS = 5000;
const MOST_PULLED = 1000;
const PULLS = 9;

/** @param {Database} db @param {string | null} document_access */
const protect = (db, document_access = BY_ACCOUNT) =>
  expectOk(db.put('/_security', { members: { roles: ['staff'] }, document_access }));

/** A server with members who cost little to sign in. @param {Context} context @param {string[]} names */
async function serverWith(context, names) {
  const server = await context.ownServer();
  await expectOk(server.put('/_node/_local/_config/chttpd_auth/iterations', '10'));
  const account = (/** @type {string} */ name) => ({ name, type: 'user', roles: ['staff'], password: 'pw' });
  await server
    .database('_users')
    .save(names.map((name) => ({ _id: `org.couchdb.user:${name}`, ...account(name) })));
  return server;
}

/**
 * The median seconds for a member to pull `pulled` documents, spread evenly among `size`, into a new database.
 * @param {Context} context @param {number} size @param {number} pulled
 */
async function firstPull(context, size, pulled) {
  const [source, target] = [await serverWith(context, ['nurse']), await context.ownServer()];
  const db = await source.createDatabase();
  await protect(db);
  const stride = Math.floor(size / pulled);
  const isPulled = (/** @type {number} */ number) => number % stride === 0 && number < stride * pulled;
  await postBatches(
    db,
    serialise(size, (number) => ({
      ...context.corpus.doc(number),
      ...(isPulled(number) && { from: 'nurse' }),
    })),
  );
  await context.settle();

  /** @type {number[]} */
  const times = [];
  for (const round of range(PULLS)) {
    const replica = await target.createDatabase();
    const request = { source: db.as('nurse', 'pw').url, target: replica.name };
    [times[round]] = await timed(() => expectOk(target.post('/_replicate', request)));
    assert.equal((await replica.read()).doc_count, pulled);
  }
  // The first is the only one that finds nothing cached.
  console.error(
    `  from ${size}: first ${(times[0] * 1000).toFixed(1)} ms, median ${(median(times) * 1000).toFixed(1)} ms`,
  );
  return median(times);
}

/** @type {Workload[]} */
export const workloads = [
  {
    name: "a member's first pull of 1,000, against one from a hundredth of the documents",
    unit: 'times',
    limit: 2,
    data: 'generated',
    async measure(context) {
      const { size } = context.corpus;
      const small = Math.ceil(size / 100);
      const pulled = Math.min(MOST_PULLED, small);
      return (await firstPull(context, size, pulled)) / (await firstPull(context, small, pulled));
    },
  },
  {
    name: "a write reaches its one reader among 5,000 members' feeds",
    unit: 'ms',
    limit: 5,
    data: 'generated',
    async measure(context) {
      const names = range(Math.min(MOST_FEEDS, context.corpus.size)).map((number) => `member-${number}`);
      const db = await (await serverWith(context, names)).createDatabase();
      await protect(db);
      const feeds = await inParallel(names, 20, (name) =>
        db.as(name, 'pw').stream('GET', '/_changes?feed=continuous&heartbeat=60000'),
      );
      context.after(() => feeds.forEach((feed) => feed.close()));

      /** @type {number[]} */
      const times = [];
      await repeatFor(context.seconds, async (count) => {
        const reader = (count * 7) % names.length;
        const [seconds, [row, written]] = await timed(() =>
          Promise.all([feeds[reader].json(), expectOk(db.post('', { from: names[reader] }))]),
        );
        assert.equal(row.id, written.id);
        times.push(seconds * 1000);
      });
      return median(times);
    },
  },
  {
    name: 'what the access function takes off the rate of `_bulk_docs`',
    unit: '%',
    limit: 40,
    data: 'generated',
    async measure(context) {
      const seconds = [];
      for (const source of [null, BY_ACCOUNT]) {
        const db = await (await serverWith(context, ['clerk'])).createDatabase();
        await protect(db, source);
        await db.as('clerk', 'pw').get();
        await context.settle();
        seconds.push((await load(db.as('clerk', 'pw'), context.corpus)).seconds);
      }
      return 100 * (1 - seconds[0] / seconds[1]);
    },
  },
];
