// What Linux's /proc says that a server uses.
import assert from 'node:assert/strict';
import { readFileSync, readdirSync, writeFileSync } from 'node:fs';

import { SANITIZED } from './program.js';

/** @param {number | undefined} pid @param {'VmRSS' | 'VmHWM' | 'RssAnon'} field `RssAnon` leaves out mapped files. */
export function megabytes(pid, field) {
  const kilobytes = new RegExp(`^${field}:\\s*(\\d+)`, 'm').exec(readFileSync(`/proc/${pid}/status`, 'utf8'));
  return (Number(kilobytes?.[1] ?? 0) * 1024) / 1e6;
}

/** @param {number | undefined} pid */
export const descriptors = (pid) => readdirSync(`/proc/${pid}/fd`).length;

/** Unlike the clock, this does not depend on what else the machine is doing. @param {number | undefined} pid */
export function processorSeconds(pid) {
  const [user, system] = readFileSync(`/proc/${pid}/stat`, 'utf8').split(') ')[1].split(' ').slice(11);
  return (Number(user) + Number(system)) / 100;
}

/**
 * Gives the result of `work`, during which the server must not grow, or compute, by more than the caps.
 * @template T
 * @param {{pid: number | undefined}} server @param {() => Promise<T>} work
 */
export async function underCap({ pid }, work, { memory = 64, seconds = 5 } = {}) {
  // This resets the peak.
  writeFileSync(`/proc/${pid}/clear_refs`, '5');
  const before = { memory: megabytes(pid, 'VmHWM'), seconds: processorSeconds(pid) };
  const result = await work();
  if (SANITIZED) return result;
  const grown = megabytes(pid, 'VmHWM') - before.memory;
  const spent = processorSeconds(pid) - before.seconds;
  assert.ok(
    grown <= memory && spent <= seconds,
    `the server took ${grown.toFixed()} MB and ${spent.toFixed(1)} s`,
  );
  return result;
}
