// with_mongodb.js COMMAND…   runs it with MONGODB_URL naming a new one-member replica set, which is then removed
import { spawn } from 'node:child_process';
import { once } from 'node:events';

import { startReplicaSet } from '../../examples/cluster/mongodb.js';
import { tempFolder } from '../../tests/node/harness/program.js';

const [program, ...args] = process.argv.slice(2);
// The tests make MongoDB's own fail points lose replies and abort transactions.
const mongodb = await startReplicaSet(tempFolder(), {
  cacheGb: 1,
  args: ['--setParameter', 'enableTestCommands=1'],
});
const child = spawn(program, args, { stdio: 'inherit', env: { ...process.env, MONGODB_URL: mongodb.url } });
const [code] = await once(child, 'exit');
await mongodb.kill();
process.exitCode = code ?? 1;
