// Three branches of a bank agree on every balance, and money is never made or lost on the way.
//
//   scripts/build && node examples/bank.js
import assert from 'node:assert/strict';

import { balances, ledgerDesign, total } from './ledger.js';
import { startReplica, sync } from './replicas.js';

const [north, centre, south] = await Promise.all([startReplica(), startReplica(), startReplica()]);

/** @param {string} moment */
async function report(moment) {
  console.log(moment);
  for (const [name, branch] of Object.entries({ north, centre, south })) {
    const { '001': first, '002': second } = await balances(branch);
    assert.equal(await total(branch), 2000);
    console.log(`  ${name.padEnd(6)}  001: ${first}  002: ${second}  total: ${first + second}`);
  }
}

await north.save([
  ledgerDesign,
  { _id: 'opening-001', type: 'opening', account: '001', amount: 1000 },
  { _id: 'opening-002', type: 'opening', account: '002', amount: 1000 },
]);
await sync(north, centre);
await sync(centre, south);

await north.save([{ _id: 'transfer-1', type: 'transfer', from: '001', to: '002', amount: 100 }]);
await sync(north, centre);
await report('The transfer has not reached the south yet:');

// The south hears of it by two routes, and twice by one of them. It counts once.
await sync(centre, south);
await sync(north, south);
await sync(north, south);
await report('It has reached every branch:');

for (const branch of [north, centre, south])
  assert.deepEqual(await balances(branch), { '001': 900, '002': 1100 });
