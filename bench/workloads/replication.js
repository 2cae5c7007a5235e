import assert from 'node:assert/strict';

import { expectOk } from '../../tests/node/harness.js';
import { Random } from '../../tests/node/harness/random.js';
import { ACCOUNTS, account, serialise } from '../corpus.js';
import {
  JSON_BODY,
  checkListing,
  drain,
  inParallel,
  onceIndexed,
  postBatches,
  range,
  timed,
} from '../measure.js';

/** @typedef {import('../context.js').Workload} Workload */
/** @typedef {import('../context.js').Context} Context */
/** @typedef {import('../context.js').Database} Database */

const POUCHDB_BATCH = 100;
// CouchDB's are slow to make, and a million are too long for one string.
const NO_SEQUENCES = { seq_interval: 1e9 };

/** Times a second server's pull into an empty database. @param {Context} context @param {Database} source */
async function pull(context, source) {
  const second = await context.contender.second();
  const target = await context.scratch(second);
  const job = { source: source.url, target: context.contender.local(target) };
  const [seconds] = await timed(() => expectOk(second.post('/_replicate', job)));
  assert.deepEqual(await target.leaves(NO_SEQUENCES), await source.leaves(NO_SEQUENCES));
  return { seconds, target };
}

/** @param {Database} db @param {import('../corpus.js').Corpus} corpus */
export async function checkDocuments(db, corpus) {
  checkListing(await drain(await db.stream('GET', '/_all_docs?include_docs=true')), corpus);
}

/** One of four leaves, of generation 300, that part after generation 290. @param {import('../corpus.js').Corpus} corpus @param {number} index */
function deepLeaf(corpus, index) {
  const number = index >> 2;
  const hashes = (/** @type {Random} */ random, /** @type {number} */ count) =>
    range(count).map(() => random.hex());
  const ids = [
    ...hashes(new Random(new Random(~index).bits()), 10),
    ...hashes(new Random(new Random(number).bits()), 290),
  ];
  return { ...corpus.doc(number), _revisions: { start: ids.length, ids } };
}

/** @param {number} number */
const mebibyte = (number) => new Random(new Random(number).bits()).bytes(2 ** 20);

/** One account in a hundred. */
const SHARE_BELOW = account(ACCOUNTS / 100);

/** @type {Workload[]} */
export const core = [
  {
    name: 'replicate to another server',
    unit: 'docs/s',
    ratio: 25,
    clusterRatio: 2,
    data: 'any',
    steady: true,
    async measure(context) {
      const { seconds, target } = await pull(context, await context.plain());
      await checkDocuments(target, context.corpus);
      return context.corpus.size / seconds;
    },
  },
  {
    name: 'replicate 1% by an indexed selector',
    unit: 'docs/s',
    ratio: 50,
    data: 'generated',
    steady: true,
    async measure(context) {
      const { contender, corpus } = context;
      const source = await context.indexed();
      await expectOk(source.post('/_index', { index: { fields: ['from'] } }));
      await onceIndexed(() => source.post('/_find', { selector: { from: '' } }));
      await context.settle();
      const second = await contender.second();
      const target = await context.scratch(second);
      // A selector that no round has used, so that nothing is remembered of it.
      const selector = { from: { $lt: SHARE_BELOW }, type: { $ne: target.name } };
      const job = { source: source.url, target: contender.local(target), selector };
      const [seconds] = await timed(() => expectOk(second.post('/_replicate', job)));
      const { rows } = await target.read('/_all_docs', { include_docs: true });
      for (const { doc } of rows) corpus.check(doc);
      assert.deepEqual(
        rows.map((/** @type {{id: string}} */ { id }) => id),
        corpus.idsWhere(({ from }) => from < SHARE_BELOW),
      );
      return rows.length / seconds;
    },
  },
  {
    name: 'replicate documents of 300 revisions and 4 leaves',
    unit: 'docs/s',
    ratio: 20,
    data: 'none',
    async measure(context) {
      const { corpus } = context;
      const count = Math.min(Math.ceil(corpus.size / 30), 1000);
      const source = await context.database('deep', (db) =>
        postBatches(
          db,
          serialise(count * 4, (index) => deepLeaf(corpus, index), { new_edits: false, batch: 200 }),
        ),
      );
      const { seconds, target } = await pull(context, source);
      const docs = corpus.ids.slice(0, count).map((id) => ({ id }));
      const histories = async (/** @type {Database} */ db) => {
        const { results } = await expectOk(db.post('/_bulk_get?revs=true', { docs }));
        return results
          .flatMap((/** @type {{docs: object[]}} */ result) => result.docs.map((doc) => JSON.stringify(doc)))
          .sort();
      };
      assert.deepEqual(await histories(target), await histories(source));
      return count / seconds;
    },
  },
  {
    name: 'replicate attachments of 1 MiB',
    unit: 'files/s',
    ratio: 8,
    data: 'none',
    async measure(context) {
      const numbers = range(Math.min(Math.ceil(context.corpus.size / 300), 100));
      const headers = { 'content-type': 'image/jpeg' };
      const source = await context.database('files', (db) =>
        inParallel(numbers, 2, (number) =>
          expectOk(db.request('PUT', `/${number}/photo`, { body: mebibyte(number), headers })),
        ),
      );
      const { seconds, target } = await pull(context, source);
      for (const number of numbers)
        assert.ok(mebibyte(number).equals((await target.get(`/${number}/photo`)).bytes));
      return numbers.length / seconds;
    },
  },
];

/** @type {Workload[]} */
export const more = [
  {
    name: "PouchDB's requests for a pull",
    unit: 'docs/s',
    ratio: 10,
    data: 'generated',
    steady: true,
    async measure(context) {
      const db = await context.plain();
      const [seconds, replies] = await timed(async () => {
        const bodies = [];
        for (let since = 0; ;) {
          const { results } = await db.read('/_changes', { style: 'all_docs', since, limit: POUCHDB_BATCH });
          if (results.length === 0) return bodies;
          const docs = results.map((/** @type {any} */ { id, changes }) => ({ id, rev: changes[0].rev }));
          bodies.push(await db.post('/_bulk_get?revs=true&latest=true', { docs }));
          since = results.at(-1).seq;
          await expectOk(db.put('/_local/pouchdb', { last_seq: since }));
        }
      });
      const docs = replies.flatMap(({ json }) => json.results).map((result) => result.docs[0].ok);
      for (const doc of docs) context.corpus.check(doc);
      assert.equal(new Set(docs.map(({ _id }) => _id)).size, context.corpus.size);
      return context.corpus.size / seconds;
    },
  },
  {
    name: "PouchDB's requests for a push",
    unit: 'docs/s',
    ratio: 10,
    data: 'generated',
    steady: true,
    async measure(context) {
      const { corpus } = context;
      const db = await context.scratch();
      const rev = (/** @type {string} */ id) => `1-${id}`;
      const revision = (/** @type {number} */ number) => ({
        ...corpus.doc(number),
        _rev: rev(corpus.ids[number]),
      });
      const batches = serialise(corpus.size, revision, { new_edits: false, batch: POUCHDB_BATCH }).map(
        (docs, index) => {
          const ids = corpus.ids.slice(index * POUCHDB_BATCH, (index + 1) * POUCHDB_BATCH);
          return { docs, ids, revs: JSON.stringify(Object.fromEntries(ids.map((id) => [id, [rev(id)]]))) };
        },
      );
      const [seconds, diffs] = await timed(() =>
        inParallel(batches, 1, async ({ docs, ids, revs }) => {
          const diff = await db.request('POST', '/_revs_diff', { body: revs, headers: JSON_BODY });
          assert.deepEqual(
            await expectOk(db.request('POST', '/_bulk_docs', { body: docs, headers: JSON_BODY })),
            [],
          );
          await expectOk(db.put('/_local/pouchdb', { last_seq: ids[0] }));
          return diff;
        }),
      );
      assert.deepEqual(diffs.flatMap(({ json }) => Object.keys(json)).sort(), [...corpus.ids].sort());
      await checkDocuments(db, corpus);
      return corpus.size / seconds;
    },
  },
];
