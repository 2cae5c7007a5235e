// Starting a server by a command, and what Linux's /proc says of it.
import { execFileSync, spawn } from 'node:child_process';
import { once } from 'node:events';
import { readFileSync, readdirSync, readlinkSync, statSync } from 'node:fs';
import { createServer } from 'node:net';
import { cpus } from 'node:os';
import { join } from 'node:path';
import { setTimeout as sleep } from 'node:timers/promises';

import { eventually } from '../tests/node/harness.js';
import { megabytes } from '../tests/node/harness/usage.js';
import { timed } from './measure.js';

export { megabytes };

/** Waits, for at most 20 s, until under a third of a core is busy. Clearing a deleted database is no listed task. */
export async function quietMachine() {
  // Gigabytes that were written or deleted without a sync would hold up the next fsync for seconds.
  execFileSync('sync');
  const interval = 150;
  const busy = () => cpus().reduce((sum, { times }) => sum + times.user + times.sys + times.nice, 0);
  for (let waited = 0; waited < 20_000; waited += interval) {
    const before = busy();
    await sleep(interval);
    if (busy() - before < interval / 3) return;
  }
}

export async function freePort() {
  const listener = createServer().listen(0, '127.0.0.1');
  await once(listener, 'listening');
  const { port } = /** @type {import('node:net').AddressInfo} */ (listener.address());
  await once(listener.close(), 'close');
  return port;
}

/** The most memory of its own that a process held during `work`, in MB. @param {number | undefined} pid @param {() => Promise<unknown>} work */
export async function peakMegabytes(pid, work) {
  let peak = 0;
  const sampler = setInterval(() => (peak = Math.max(peak, megabytes(pid, 'RssAnon'))), 10);
  await work().finally(() => clearInterval(sampler));
  return peak;
}

/** Descriptors other than sockets. @param {number | undefined} pid */
export function openFiles(pid) {
  const folder = `/proc/${pid}/fd`;
  return readdirSync(folder).filter((fd) => !readlinkSync(join(folder, fd)).startsWith('socket:')).length;
}

/** @param {string} path @returns {number} */
export function bytesOnDisk(path) {
  const status = statSync(path);
  return status.isDirectory()
    ? readdirSync(path).reduce((sum, name) => sum + bytesOnDisk(join(path, name)), 0)
    : status.size;
}

/** A process and its descendants. @param {number} pid @returns {number[]} */
function family(pid) {
  const children = readdirSync(`/proc/${pid}/task`).flatMap(
    (task) => readFileSync(`/proc/${pid}/task/${task}/children`, 'utf8').match(/\d+/g) ?? [],
  );
  return [pid, ...children.flatMap((child) => family(Number(child)))];
}

/**
 * Runs a server's command in a process group of its own, and waits for its first reply.
 * @param {string[]} command @param {import('../tests/node/harness.js').Client} client @param {Record<string, string>} [env]
 */
export async function launch([program, ...args], client, env) {
  const answers = () =>
    client
      .as()
      .get()
      .then(
        () => true,
        () => false,
      );
  if (await answers()) throw new Error(`a server already answers at ${client.origin}`);

  const [seconds, child] = await timed(async () => {
    const started = spawn(program, args, {
      detached: true,
      stdio: 'ignore',
      env: { ...process.env, ...env },
    });
    await eventually(async () => started.exitCode !== null || (await answers()), { interval: 1 });
    return started;
  });
  if (child.exitCode !== null)
    throw new Error(`ended with ${child.exitCode}: ${[program, ...args].join(' ')}`);
  const pid = /** @type {number} */ (child.pid);
  const terminate = () => process.kill(-pid, 'SIGTERM');
  process.once('exit', terminate);
  return {
    seconds,
    /** That of the largest process, which leaves out wrapper scripts and Erlang's helpers. */
    residentMegabytes: () => Math.max(...family(pid).map((member) => megabytes(member, 'VmRSS'))),
    async stop() {
      process.off('exit', terminate);
      terminate();
      await once(child, 'exit');
      await eventually(async () => !(await answers()));
    },
  };
}
