import assert from 'node:assert/strict';

import { expectOk } from '../../tests/node/harness.js';
import { serialise } from '../corpus.js';
import { drain, load, postBatches, rowsOf, timed } from '../measure.js';

/** @typedef {import('../context.js').Workload} Workload */
/** @typedef {import('../context.js').Context} Context */
/** @typedef {import('../context.js').Database} Database */

const RULE = {
  _id: '_design/merge',
  merge: [{ selector: { type: 'transfer' }, fields: { amount: 'counter', tags: 'set' } }],
};

/**
 * Edits every document.
 * @param {Context} context @param {Database} db @param {{rev: string}[]} rows @param {number} added @param {string} tag
 */
function editAll({ corpus }, db, rows, added, tag) {
  const edit = (/** @type {number} */ number) => {
    const doc = corpus.doc(number);
    return { ...doc, _rev: rows[number].rev, amount: doc.amount + added, tags: [...doc.tags, tag] };
  };
  return postBatches(db, serialise(corpus.size, edit));
}

/** The seconds that writing the corpus takes. @param {Context} context @param {object[]} designs */
async function writeTime(context, designs) {
  const db = await context.scratch();
  await db.save(designs);
  await context.settle();
  return (await load(db, context.corpus)).seconds;
}

/** @type {Workload[]} */
export const more = [
  {
    name: 'a pull in which every document merges, per merge',
    unit: 'µs',
    limit: 50,
    data: 'generated',
    async measure(context) {
      const { corpus, contender } = context;
      const second = await contender.second();
      const [source, target] = [await context.scratch(), await context.scratch(second)];
      const pull = () =>
        expectOk(second.post('/_replicate', { source: source.url, target: contender.local(target) }));
      await source.save([RULE]);
      const { rows } = await load(source, corpus);
      await pull();
      await editAll(context, source, rows, 1, '#source');
      await editAll(context, target, rows, 2, '#target');
      await context.settle();

      const [seconds] = await timed(pull);
      assert.equal((await target.read('/_conflicts')).total_rows, 0);
      for (const { doc } of rowsOf(await drain(await target.stream('GET', '/_all_docs?include_docs=true')))) {
        if (doc._id === RULE._id) continue;
        assert.equal(doc.amount, corpus.body(doc.number).amount + 3);
        assert.deepEqual(doc.tags.slice(-2).sort(), ['#source', '#target']);
      }
      return (seconds * 1e6) / corpus.size;
    },
  },
  {
    name: 'what a merge rule adds to writes without conflicts',
    unit: '%',
    limit: 15,
    data: 'generated',
    async measure(context) {
      // In this order, a drift in the machine's speed falls on both alike.
      const seconds = [];
      for (const designs of [[], [RULE], [RULE], []]) seconds.push(await writeTime(context, designs));
      return 100 * ((seconds[1] + seconds[2]) / (seconds[0] + seconds[3]) - 1);
    },
  },
];
