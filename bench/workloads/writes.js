import assert from 'node:assert/strict';

import { expectOk } from '../../tests/node/harness.js';
import { serialise } from '../corpus.js';
import { load, postBatches, range, repeatFor } from '../measure.js';
import { CONNECTIONS, wrk } from '../wrk.js';

/** @typedef {import('../context.js').Workload} Workload */
/** @typedef {import('../context.js').Context} Context */

const VALIDATION = {
  _id: '_design/rules',
  validate_doc_update: `function (doc, old, user) {
    if (!user.name) throw { unauthorized: "sign in" };
    if (!(doc.amount > 0)) throw { forbidden: "the amount must be positive" };
    if (old) throw { forbidden: "a transfer is never edited" };
  }`,
};

/** @param {Context} context */
async function bulkWrite(context) {
  const { db, seconds } = await context.timeLoad();
  assert.equal((await db.read()).doc_count, context.corpus.size);
  return context.corpus.size / seconds;
}

/** @param {Context} context */
async function validatedWrite(context) {
  const db = await context.scratch();
  await db.save([VALIDATION]);
  const { seconds } = await load(db, context.corpus);
  assert.equal((await db.read()).doc_count, context.corpus.size + 1);
  return context.corpus.size / seconds;
}

/** @param {Context} context @param {'update' | 'delete'} action */
async function bulkRevise(context, action) {
  const { corpus } = context;
  const db = await context.scratch();
  const { rows: before } = await load(db, corpus);
  const batches = serialise(corpus.size, (number) => ({
    ...(action === 'update'
      ? { ...corpus.doc(number), cleared: true }
      : { _id: corpus.ids[number], _deleted: true }),
    _rev: before[number].rev,
  }));
  await context.settle();
  const { seconds, rows } = await postBatches(db, batches);
  assert.equal(rows.filter(({ rev }) => rev.startsWith('2-')).length, corpus.size);
  assert.equal((await db.read()).doc_count, action === 'update' ? corpus.size : 0);
  return corpus.size / seconds;
}

/** @type {Workload[]} */
export const first = [
  {
    name: '`_bulk_docs`, batches of 1,000, 2 connections',
    unit: 'docs/s',
    ratio: 12,
    clusterRatio: 2,
    data: 'any',
    steady: true,
    measure: bulkWrite,
  },
];

/** @type {Workload[]} */
export const core = [
  {
    name: 'single writes, 32 connections',
    unit: 'docs/s',
    ratio: 15,
    data: 'any',
    steady: true,
    async measure(context) {
      const { corpus } = context;
      const db = await context.spend();
      const before = (await db.read()).doc_count;
      const cases = range(1000).map((number) => ({
        method: 'PUT',
        path: '/',
        body: JSON.stringify(corpus.body(number)),
      }));
      const { replies, rate } = await wrk('write', db, cases, context.seconds);
      const unanswered = (await db.read()).doc_count - before - replies;
      assert.ok(unanswered >= 0 && unanswered <= CONNECTIONS, `${unanswered} more documents than replies`);
      return rate;
    },
  },
  {
    name: 'create a database and one document',
    unit: 'databases/s',
    ratio: 10,
    data: 'none',
    measure(context) {
      const body = context.corpus.body(0);
      return repeatFor(context.seconds, async () => expectOk((await context.scratch()).put('/first', body)));
    },
  },
];

/** @type {Workload[]} */
export const more = [
  {
    name: 'bulk updates',
    unit: 'docs/s',
    ratio: 10,
    data: 'generated',
    steady: true,
    measure: (context) => bulkRevise(context, 'update'),
  },
  {
    name: 'bulk deletes',
    unit: 'docs/s',
    ratio: 10,
    data: 'generated',
    steady: true,
    measure: (context) => bulkRevise(context, 'delete'),
  },
  {
    name: 'bulk writes under `validate_doc_update`',
    unit: 'docs/s',
    ratio: 10,
    data: 'generated',
    steady: true,
    measure: validatedWrite,
  },
];
