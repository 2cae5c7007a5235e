// Load over many connections. Node would be slower than the server that it measures, so wrk sends it.
import assert from 'node:assert/strict';
import { execFile } from 'node:child_process';
import { writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { fileURLToPath } from 'node:url';
import { promisify } from 'node:util';

import { tempFolder } from '../tests/node/harness.js';
import { JSON_BODY, inParallel } from './measure.js';

export const CONNECTIONS = 32;

const SCRIPT = fileURLToPath(new URL('wrk.lua', import.meta.url));
const casesFile = join(tempFolder(), 'cases');

/** @typedef {import('../tests/node/harness.js').Database} Database */
/** @typedef {{method: string, path: string, body?: string, expected?: string}} Case The path is below the database. */

/**
 * Sends each request once and has `check` verify the answer. Under load, the same bytes must come back.
 * @param {Database} db
 * @param {{path: string, json?: object, check(answer: any): void}[]} requests A request with a body is a POST.
 * @returns {Promise<Case[]>}
 */
export function recordAnswers(db, requests) {
  return inParallel(requests, CONNECTIONS, async ({ path, json, check }) => {
    const [method, body] = json ? ['POST', JSON.stringify(json)] : ['GET'];
    const reply = await db.request(method, path, { body, headers: JSON_BODY });
    assert.equal(reply.status, 200, reply.text);
    check(reply.json);
    return { method, path, body, expected: reply.text };
  });
}

/**
 * Cycles through the cases. Under `write`, each request's path ends in a new random id.
 * @param {'read' | 'write'} mode @param {Database} db @param {Case[]} cases @param {number} seconds
 */
export async function wrk(mode, db, cases, seconds, connections = CONNECTIONS) {
  const strings = cases.flatMap(({ method, path, body = '', expected = '' }) => [
    method,
    `/${db.name}${path}`,
    body,
    expected,
  ]);
  writeFileSync(casesFile, strings.map((text) => `${Buffer.byteLength(text)}\n${text}`).join(''));
  const headers = [
    `Authorization: ${db.authorization}`,
    'Accept: application/json',
    'Content-Type: application/json',
  ];
  const { stdout } = await promisify(execFile)('wrk', [
    ...['-t1', `-c${connections}`, `-d${seconds}s`, '--timeout', '30s', '-s', SCRIPT],
    ...headers.flatMap((header) => ['-H', header]),
    ...[db.origin, '--', mode, casesFile],
  ]);
  const [replies, microseconds, p99, failed] =
    /^RESULT (.*)$/m.exec(stdout)?.[1].split(' ').map(Number) ?? [];
  assert.ok(replies > 0 && failed === 0, `wrong or missing replies:\n${stdout}`);
  return { replies, rate: replies / (microseconds / 1e6), p99Milliseconds: p99 / 1000 };
}
