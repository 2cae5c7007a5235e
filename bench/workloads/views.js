import assert from 'node:assert/strict';

import { expectOk, freshName } from '../../tests/node/harness.js';
import { Random } from '../../tests/node/harness/random.js';
import { ACCOUNTS, LEDGER_MAP, account } from '../corpus.js';
import { onceIndexed, range, repeatFor, timed } from '../measure.js';
import { recordAnswers, wrk } from '../wrk.js';

/** @typedef {import('../context.js').Workload} Workload */
/** @typedef {import('../context.js').Context} Context */
/** @typedef {import('../context.js').Database} Database */

const WORD_MAP = 'function (doc) { doc.memo.split(" ").forEach(function (word) { emit(word, 1); }); }';

/**
 * Times a new view from its saving to its first answer, and checks every group.
 * @param {Database} db @param {import('../corpus.js').Corpus} corpus @param {string} map
 */
async function addView(db, corpus, map, reduce = '_sum') {
  // An index is shared by design documents with equal views, so each build's view has a new name.
  const name = freshName();
  const id = `_design/${name}`;
  const path = `/${id}/_view/${name}`;
  const [seconds, { rev }] = await timed(async () => {
    const saved = await expectOk(db.put(`/${id}`, { views: { [name]: { map, reduce } } }));
    await onceIndexed(() => db.get(path));
    return saved;
  });
  /** @type {{rows: {key: unknown, value: number}[]}} */
  const { rows } = await db.read(path, { group: true });
  assert.deepEqual(new Map(rows.map(({ key, value }) => [key, value])), corpus.sums(map));
  return {
    id,
    path,
    rate: corpus.size / seconds,
    remove: () => expectOk(db.delete(`/${id}`, { query: { rev } })),
  };
}

/** The rate at which a view is built, which is then deleted. @param {Parameters<typeof addView>} view */
export async function buildView(...view) {
  const { rate, remove } = await addView(...view);
  await remove();
  return rate;
}

/** The corpus under a built ledger view. Transfers may be added, between accounts that sort after its own. @param {Context} context */
async function ledger(context) {
  const db = await context.ledger();
  return context.fixture(`ledger ${db.name}`, async () => {
    const { id, path } = await context.fixture(`view of ${db.name}`, () =>
      addView(db, context.corpus, LEDGER_MAP),
    );
    await context.dropDesigns(db, id);
    return { db, path };
  });
}

/** @param {Context} context */
async function rangeQueries(context) {
  const { db, path } = await ledger(context);
  const random = new Random(4);
  const balances = context.corpus.sums(LEDGER_MAP);
  const query = () => {
    const [first, last] = [random.below(ACCOUNTS), random.below(ACCOUNTS)].sort((a, b) => a - b);
    const sum = range(last - first + 1).reduce(
      (total, offset) => total + (balances.get(account(first + offset)) ?? 0),
      0,
    );
    return {
      path: `${path}?startkey=%22${account(first)}%22&endkey=%22${account(last)}%22`,
      check: (/** @type {any} */ { rows }) => assert.equal(rows[0]?.value ?? 0, sum),
    };
  };
  return recordAnswers(db, range(2000).map(query));
}

/** @type {Workload[]} */
export const core = [
  {
    name: 'build a JavaScript view with `_sum`',
    unit: 'docs/s',
    ratio: 20,
    clusterRatio: 2,
    data: 'any',
    steady: true,
    async measure(context) {
      const db = await context.indexed();
      const view = await addView(db, context.corpus, context.corpus.map);
      // The first stays, for the ledger's workloads.
      if ((await context.fixture(`view of ${db.name}`, async () => view)) !== view) await view.remove();
      return view.rate;
    },
  },
  {
    name: 'reduce over a key range, 32 connections',
    unit: 'requests/s',
    ratio: 25,
    data: 'generated',
    steady: true,
    async measure(context) {
      const cases = await context.fixture('ranges', () => rangeQueries(context));
      return (await wrk('read', (await ledger(context)).db, cases, context.seconds)).rate;
    },
  },
  {
    name: 'write, then read the fresh balance',
    unit: 'rounds/s',
    ratio: 10,
    data: 'generated',
    steady: true,
    async measure(context) {
      const { db, path } = await ledger(context);
      const transfer = { ...context.corpus.body(0), from: 'payer', to: freshName('payee'), amount: 5 };
      return repeatFor(context.seconds, async (count) => {
        await expectOk(db.post('', transfer));
        assert.equal((await db.read(`${path}?key=%22${transfer.to}%22`)).rows[0].value, 5 * (count + 1));
      });
    },
  },
];

/** @type {Workload[]} */
export const more = [
  {
    name: 'build a view with a custom reduce',
    unit: 'docs/s',
    ratio: 10,
    data: 'generated',
    steady: true,
    measure: async (context) =>
      buildView(
        await context.indexed(),
        context.corpus,
        LEDGER_MAP,
        'function (keys, values) { return sum(values); }',
      ),
  },
  {
    name: 'build a word count',
    unit: 'docs/s',
    ratio: 10,
    data: 'generated',
    steady: true,
    measure: async (context) => buildView(await context.indexed(), context.corpus, WORD_MAP),
  },
  {
    name: 'deep pages of a view by `skip`',
    unit: 'pages/s',
    ratio: 10,
    data: 'generated',
    steady: true,
    async measure(context) {
      const { corpus } = context;
      const { db, path } = await ledger(context);
      const keys = range(corpus.size)
        .map(corpus.body)
        .flatMap(({ from, to }) => [from, to])
        .sort();
      return repeatFor(context.seconds, async (count) => {
        const skip = corpus.size + ((count * 997) % corpus.size);
        const expected = keys.slice(skip, skip + 100);
        /** @type {{rows: {key: string}[]}} */
        const { rows } = await db.read(path, { reduce: false, skip, limit: expected.length });
        assert.deepEqual(
          rows.map(({ key }) => key),
          expected,
        );
      });
    },
  },
];
