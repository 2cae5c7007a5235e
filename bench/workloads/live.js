import assert from 'node:assert/strict';

import { expectOk } from '../../tests/node/harness.js';
import { LEDGER_MAP } from '../corpus.js';
import { inParallel, median, range, repeatFor, timed } from '../measure.js';

/** @typedef {import('../context.js').Workload} Workload */

const SUBSCRIBERS = 1000;

/** @param {import('../../tests/node/harness.js').Stream} feed */
async function nextResult(feed) {
  for (;;) {
    const line = await feed.line();
    assert.ok(line !== undefined, 'the feed ended');
    if (line.startsWith('data: {')) return JSON.parse(line.slice('data: '.length));
  }
}

/**
 * The median time from sending a transfer until both of its accounts' subscribers have it.
 * @param {string} kind @param {(account: number) => string} path @param {(result: any) => number} transfers
 * @returns {Workload}
 */
const transferLatency = (kind, path, transfers) => ({
  name: `a transfer reaches its two of 1,000 live ${kind}`,
  unit: 'ms',
  limit: 10,
  data: 'none',
  async measure(context) {
    const db = await context.scratch();
    await db.save([{ _id: '_design/ledger', views: { v: { map: LEDGER_MAP, reduce: '_count' } } }]);
    await expectOk(db.post('/_index', { index: { fields: ['from'] } }));
    await expectOk(db.post('/_index', { index: { fields: ['to'] } }));
    const feeds = await inParallel(range(SUBSCRIBERS), 50, (account) => db.stream('GET', path(account)));
    context.after(() => feeds.forEach((feed) => feed.close()));
    for (const feed of feeds) await nextResult(feed);

    const counts = feeds.map(() => 0);
    /** @type {number[]} */
    const times = [];
    await repeatFor(context.seconds, async (count) => {
      // Even accounts pay, and odd ones are paid.
      const [from, to] = [(count * 14) % SUBSCRIBERS, (count * 6 + 1) % SUBSCRIBERS];
      const [seconds, [paid, received]] = await timed(() =>
        Promise.all([
          nextResult(feeds[from]),
          nextResult(feeds[to]),
          expectOk(db.post('', { type: 'transfer', from, to, amount: 5 })),
        ]),
      );
      assert.deepEqual([transfers(paid), transfers(received)], [++counts[from], ++counts[to]]);
      times.push(seconds * 1000);
    });
    return median(times);
  },
});

/** @type {Workload[]} */
export const more = [
  transferLatency(
    'views',
    (account) => `/_design/ledger/_view/v?feed=eventsource&key=${account}`,
    ({ rows }) => rows[0].value,
  ),
  transferLatency(
    'selectors',
    (account) => `/_find?feed=eventsource&limit=1000&selector={"${account % 2 ? 'to' : 'from'}":${account}}`,
    ({ docs }) => docs.length,
  ),
];
