// Two shards, one of them with three members, and two Coppice nodes, until Ctrl-C. Nothing is kept.
import { startServer, tempFolder } from '../../tests/node/harness.js';
import { startShardedCluster } from './mongodb.js';

const PORTS = [5984, 5985];

console.log('Starting MongoDB. It takes about half a minute.');
const cluster = await startShardedCluster(tempFolder());
for (const shard of cluster.shards) console.log(`Shard: ${shard.address}`);
console.log(`Store: ${cluster.url}`);
for (const port of process.argv.length > 2 ? process.argv.slice(2).map(Number) : PORTS) {
  const node = await startServer({ store: cluster.url, port });
  console.log(`Node:  ${node.url} (process ${node.pid})`);
}
// Nothing that was started keeps this process alive.
setInterval(() => {}, 2 ** 30);
