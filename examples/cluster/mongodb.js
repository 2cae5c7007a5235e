// Starts MongoDB on 127.0.0.1, small enough for a laptop: one replica set, or shards behind mongos.
import { spawn } from 'node:child_process';
import { once } from 'node:events';
import { existsSync, mkdirSync } from 'node:fs';
import { createServer } from 'node:net';
import { join } from 'node:path';
import { setTimeout as sleep } from 'node:timers/promises';
import { fileURLToPath } from 'node:url';

import { MongoClient } from 'mongodb';

/** The folder that holds mongod and mongos. */
export const MONGODB_BIN =
  process.env.MONGODB_BIN || fileURLToPath(new URL('../../.deps/mongodb/bin', import.meta.url));
export const hasMongodb = existsSync(join(MONGODB_BIN, 'mongod'));

const START_TIMEOUT_MS = 120_000;

/** @type {Set<import('node:child_process').ChildProcess>} */
const children = new Set();
process.on('exit', () => children.forEach((child) => child.kill('SIGKILL')));

async function freePort() {
  const server = createServer().listen(0, '127.0.0.1');
  await once(server, 'listening');
  const { port } = /** @type {import('node:net').AddressInfo} */ (server.address());
  await once(server.close(), 'close');
  return port;
}

/** One mongod or mongos. */
export class Member {
  /** @type {import('node:child_process').ChildProcess | undefined} */
  #child;

  /** @param {'mongod' | 'mongos'} program @param {string} folder @param {number} port @param {string[]} args */
  constructor(program, folder, port, args) {
    this.program = program;
    this.folder = folder;
    this.host = `127.0.0.1:${port}`;
    this.log = join(folder, 'log');
    this.args = [...args, '--bind_ip', '127.0.0.1', '--port', String(port), '--nounixsocket'];
    this.args.push(
      '--logpath',
      this.log,
      '--logappend',
      '--setParameter',
      'diagnosticDataCollectionEnabled=false',
    );
  }

  get isRunning() {
    return this.#child !== undefined && children.has(this.#child);
  }

  async start() {
    mkdirSync(this.folder, { recursive: true });
    const child = spawn(join(MONGODB_BIN, this.program), this.args, { stdio: 'ignore' });
    this.#child = child;
    children.add(child);
    child.on('exit', () => children.delete(child)).unref();
    await once(child, 'spawn');
    await this.until('answers', () => this.command({ ping: 1 }));
    return this;
  }

  /** `kill -9`. */
  async kill() {
    const child = this.#child;
    if (!child || !this.isRunning) return;
    child.ref();
    child.kill('SIGKILL');
    await once(child, 'exit');
  }

  /** @param {import('mongodb').Document} command */
  async command(command, database = 'admin') {
    const client = new MongoClient(`mongodb://${this.host}`, {
      directConnection: true,
      serverSelectionTimeoutMS: 1000,
    });
    try {
      return await client.db(database).command(command);
    } finally {
      await client.close();
    }
  }

  isPrimary() {
    return this.command({ hello: 1 }).then(
      (hello) => Boolean(hello.isWritablePrimary),
      () => false,
    );
  }

  /** @param {string} goal @param {() => Promise<unknown>} check Tried until it gives something. */
  async until(goal, check) {
    const deadline = Date.now() + START_TIMEOUT_MS;
    while (!(await check().catch(() => false))) {
      if (!this.isRunning || Date.now() > deadline)
        throw new Error(`${this.program} never ${goal}: see ${this.log}`);
      await sleep(100);
    }
  }
}

/**
 * @param {string} folder
 * @param {{name?: string, size?: number, cacheGb?: number, args?: string[]}} [options]
 */
export async function startReplicaSet(
  folder,
  { name = 'coppice', size = 1, cacheGb = 0.25, args = [] } = {},
) {
  const members = await Promise.all(
    Array.from({ length: size }, async (_, index) => {
      const data = join(folder, `${name}-${index}`);
      const storage = ['--dbpath', data, '--wiredTigerCacheSizeGB', String(cacheGb), '--oplogSize', '512'];
      return new Member('mongod', data, await freePort(), ['--replSet', name, ...storage, ...args]).start();
    }),
  );
  const [first] = members;
  await first.command({
    replSetInitiate: { _id: name, members: members.map(({ host }, _id) => ({ _id, host })) },
  });
  const primary = async () => {
    const flags = await Promise.all(members.map((member) => member.isRunning && member.isPrimary()));
    return members.find((_, index) => flags[index]);
  };
  await first.until('found a primary', primary);
  const hosts = members.map(({ host }) => host).join(',');
  return {
    name,
    members,
    primary,
    /** As mongos takes it. */
    address: `${name}/${hosts}`,
    url: `mongodb://${hosts}/?replicaSet=${name}`,
    kill: () => Promise.all(members.map((member) => member.kill())),
  };
}

/**
 * @param {string} folder
 * @param {{sizes?: number[], routers?: number}} [options] How many members each shard has, and how many mongos.
 */
export async function startShardedCluster(folder, { sizes = [3, 1], routers = 1 } = {}) {
  // Through mongos, a change stream gives an event only once every shard has written something later.
  const ticking = ['--setParameter', 'periodicNoopIntervalSecs=1'];
  const [config, ...shards] = await Promise.all([
    startReplicaSet(folder, { name: 'config', args: ['--configsvr', ...ticking] }),
    ...sizes.map((size, index) =>
      startReplicaSet(folder, { name: `shard${index}`, size, args: ['--shardsvr', ...ticking] }),
    ),
  ]);
  const mongos = await Promise.all(
    Array.from({ length: routers }, async (_, index) =>
      new Member('mongos', join(folder, `mongos-${index}`), await freePort(), [
        '--configdb',
        config.address,
      ]).start(),
    ),
  );
  for (const shard of shards) await mongos[0].command({ addShard: shard.address });
  return {
    shards,
    mongos,
    url: `mongodb://${mongos.map(({ host }) => host).join(',')}/`,
    kill: () => Promise.all([config, ...shards, ...mongos].map((part) => part.kill())),
  };
}
