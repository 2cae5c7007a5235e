// The long form of the load, which `scripts/load` runs.
import assert from 'node:assert/strict';

import { runLoad } from './run.js';

const [clients = 1000, minutes = 20] = process.argv.slice(2, 4).map(Number);
const serverArgs = process.argv.slice(4);
/** The store's two write buffers fill and empty. */
const bufferMegabytes = serverArgs.includes('--small-device') ? 4 : 32;

const describe = ({ megabytes, descriptors, processorSeconds }) =>
  `${megabytes.toFixed(1)} MB, ${descriptors} descriptors, ${processorSeconds.toFixed()} s`;

const { tally, samples } = await runLoad({
  clients,
  seconds: minutes * 60,
  editsPerSecond: clients / 100,
  offlineSeconds: 30,
  serverArgs,
  onSample: ({ written, hub, host }) =>
    console.log(`${written} revisions. The server: ${describe(hub)}. The replicators: ${describe(host)}`),
});
console.log(
  `${clients} clients converged with no errors, after ${tally.written.length} revisions, ${tally.conflicts} closed conflicts, ` +
    `${tally.reconnects} reconnects and ${tally.requests} requests of light clients.`,
);

// The first quarter is for warming up.
const [warm, last] = [samples[samples.length / 4].hub, samples.at(-1).hub];
assert.ok(last.megabytes <= warm.megabytes + bufferMegabytes, 'memory grew');
assert.ok(last.descriptors <= warm.descriptors * 1.1, 'descriptors grew');
