import assert from 'node:assert/strict';

import { checkListing, download, drain, range, repeatFor, rowsOf, timed } from '../measure.js';
import { recordAnswers, wrk } from '../wrk.js';

/** @typedef {import('../context.js').Workload} Workload */
/** @typedef {import('../context.js').Context} Context */

// Distinct documents asked for. Each answer is fetched and checked once beforehand, which bounds it.
const MOST_LOOKUPS = 20_000;
const PAGE = 100;
const LARGE_AMOUNT = 99_000;

/** GETs of documents from all over a database that holds the corpus. @param {import('../context.js').Database} db @param {import('../corpus.js').Corpus} corpus */
export function lookups(db, corpus) {
  const count = Math.min(corpus.size, MOST_LOOKUPS);
  const ids = range(count).map((index) => corpus.ids[Math.floor((index * corpus.size) / count)]);
  const request = (/** @type {string} */ id) => ({
    path: `/${id}`,
    check(/** @type {any} */ doc) {
      assert.equal(doc._id, id);
      corpus.check(doc);
    },
  });
  // Sorting by the last digits gives an order that is neither that of the ids nor that of writing.
  return recordAnswers(db, ids.sort((a, b) => (a.slice(-8) < b.slice(-8) ? -1 : 1)).map(request));
}

/** @param {Context} context @param {import('../measure.js').Client} server */
async function getById(context, server) {
  const db = await context.plain();
  const cases = await context.fixture('lookups', () => lookups(db, context.corpus));
  return (await wrk('read', server.database(db.name), cases, context.seconds)).rate;
}

/** @param {string} path @param {number} ratio @returns {Workload} */
function wholeListing(path, ratio) {
  return {
    name: `\`${path}\`, whole`,
    unit: 'docs/s',
    ratio,
    data: 'any',
    steady: true,
    async measure(context) {
      const db = await context.plain();
      const { seconds, bytes } = await download(db, `/${path}`);
      checkListing([bytes], context.corpus);
      return context.corpus.size / seconds;
    },
  };
}

/** @param {Context} context @param {import('../context.js').Database} db @param {string} filter @param {object} json */
async function filteredFeed({ corpus }, db, filter, json) {
  const [seconds, chunks] = await timed(async () =>
    drain(await db.stream('POST', `/_changes?filter=${filter}`, { json })),
  );
  assert.deepEqual(
    [...rowsOf(chunks)].map(({ id }) => id).sort(),
    corpus.idsWhere(({ amount }) => amount > LARGE_AMOUNT),
  );
  return corpus.size / seconds;
}

/** @param {{rows: {id: string}[]}} page */
const idsOf = ({ rows }) => rows.map(({ id }) => id);

/** @type {Workload[]} */
export const core = [
  {
    name: 'GET by id, authenticated, 32 connections',
    unit: 'requests/s',
    ratio: 30,
    data: 'any',
    steady: true,
    measure: (context) => getById(context, context.contender.server),
  },
  wholeListing('_changes?include_docs=true', 30),
  wholeListing('_all_docs?include_docs=true', 10),
];

/** @type {Workload[]} */
export const more = [
  {
    name: 'GET by id over TLS, 32 connections',
    unit: 'requests/s',
    ratio: 10,
    data: 'generated',
    measure: async (context) => context.contender.tls && getById(context, context.contender.tls),
  },
  {
    name: 'feed filtered by a selector',
    unit: 'docs/s',
    ratio: 10,
    data: 'generated',
    steady: true,
    measure: async (context) =>
      filteredFeed(context, await context.plain(), '_selector', {
        selector: { amount: { $gt: LARGE_AMOUNT } },
      }),
  },
  {
    name: 'feed filtered by a function',
    unit: 'docs/s',
    ratio: 10,
    data: 'generated',
    steady: true,
    async measure(context) {
      const db = await context.indexed();
      const design = {
        _id: '_design/feed',
        filters: { large: `function (doc) { return doc.amount > ${LARGE_AMOUNT}; }` },
      };
      await context.fixture('filter', () => db.save([design]));
      return filteredFeed(context, db, 'feed/large', {});
    },
  },
  {
    name: 'deep pages of `_all_docs` by `skip`',
    unit: 'pages/s',
    ratio: 10,
    data: 'generated',
    async measure(context) {
      const db = await context.plain();
      const sorted = [...context.corpus.ids].sort();
      return repeatFor(context.seconds, async (count) => {
        const skip = sorted.length - 1 - ((count * 997) % Math.ceil(sorted.length / 2));
        assert.deepEqual(
          idsOf(await db.read('/_all_docs', { skip, limit: PAGE })),
          sorted.slice(skip, skip + PAGE),
        );
      });
    },
  },
  {
    name: 'deep pages of `_all_docs` by `startkey`',
    unit: 'pages/s',
    ratio: 10,
    data: 'generated',
    steady: true,
    async measure(context) {
      const db = await context.plain();
      const sorted = [...context.corpus.ids].sort();
      const page = (/** @type {number} */ count) => {
        const first = (count * 99_991) % sorted.length;
        return {
          path: `/_all_docs?startkey=%22${sorted[first]}%22&limit=${PAGE}`,
          check: (/** @type {any} */ answer) =>
            assert.deepEqual([answer.offset, idsOf(answer)], [first, sorted.slice(first, first + PAGE)]),
        };
      };
      // Parsing a page takes Node longer than serving it takes Coppice.
      const cases = await context.fixture('pages', () => recordAnswers(db, range(1000).map(page)));
      return (await wrk('read', db, cases, context.seconds, 1)).rate;
    },
  },
];
