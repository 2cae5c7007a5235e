import assert from 'node:assert/strict';

import { expectOk } from '../../tests/node/harness.js';
import { load, onceIndexed, range, timed } from '../measure.js';
import { recordAnswers, wrk } from '../wrk.js';

/** @typedef {import('../context.js').Workload} Workload */
/** @typedef {import('../context.js').Context} Context */

const ROWS_PER_FIND = 10;
const SMALL_AMOUNT = 50;

/** @param {Context} context */
async function indexedFinds(context) {
  const { corpus } = context;
  const db = await context.indexed();
  await expectOk(db.post('/_index', { index: { fields: ['number'] } }));
  await onceIndexed(() => db.post('/_find', { selector: { number: 0 } }));
  const find = (/** @type {number} */ index) => {
    const first = (index * 99_991) % corpus.size;
    return {
      path: '/_find',
      json: { selector: { number: { $gte: first } }, sort: ['number'], limit: ROWS_PER_FIND },
      check(/** @type {{docs: {_id: string}[]}} */ { docs }) {
        assert.deepEqual(
          docs.map(({ _id }) => _id),
          corpus.ids.slice(first, first + ROWS_PER_FIND),
        );
        for (const doc of docs) corpus.check(doc);
      },
    };
  };
  return recordAnswers(db, range(1000).map(find));
}

/**
 * Documents a second for `prepare` and then a search on `amount`.
 * @param {Context} context @param {import('../context.js').Database} db @param {() => Promise<unknown>} [prepare]
 */
async function findSmallAmounts({ corpus }, db, prepare) {
  const query = { selector: { amount: { $lt: SMALL_AMOUNT } }, fields: ['_id'], limit: corpus.size };
  const [seconds, { docs }] = await timed(async () => {
    await prepare?.();
    return onceIndexed(() => db.post('/_find', query));
  });
  const found = docs.map((/** @type {{_id: string}} */ { _id }) => _id).sort();
  assert.deepEqual(
    found,
    corpus.idsWhere(({ amount }) => amount < SMALL_AMOUNT),
  );
  return corpus.size / seconds;
}

/** @type {Workload[]} */
export const core = [
  {
    name: 'indexed `_find` of 10 documents, 32 connections',
    unit: 'requests/s',
    ratio: 25,
    data: 'generated',
    steady: true,
    async measure(context) {
      const cases = await context.fixture('finds', () => indexedFinds(context));
      return (await wrk('read', await context.indexed(), cases, context.seconds)).rate;
    },
  },
];

/** @type {Workload[]} */
export const more = [
  {
    name: 'build a Mango index',
    unit: 'docs/s',
    ratio: 10,
    data: 'generated',
    steady: true,
    async measure(context) {
      const db = await context.scratch();
      await load(db, context.corpus);
      await context.settle();
      return findSmallAmounts(context, db, () =>
        expectOk(db.post('/_index', { index: { fields: ['amount'] } })),
      );
    },
  },
  {
    name: '`_find` without an index',
    unit: 'docs/s',
    ratio: 10,
    data: 'generated',
    steady: true,
    measure: async (context) => findSmallAmounts(context, await context.plain()),
  },
];
