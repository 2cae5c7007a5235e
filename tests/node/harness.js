// What the Node tests share. A test file starts like this:
//
//   const server = await startServer();
//   test('a stale revision conflicts', async () => {
//     const db = await server.createDatabase();
//     await db.put('/a', {});
//     assertError(await db.put('/a', {}), 409, 'conflict');
//   });
//
// Servers and folders are removed when the file's process ends. A server that dies by itself fails the file.
import assert from 'node:assert/strict';
import { setTimeout as sleep } from 'node:timers/promises';

import { Client } from './harness/client.js';
import { onMongodb } from './harness/program.js';

export { Client, Database, Stream, expectOk, freshName } from './harness/client.js';
export {
  ADMIN,
  COPPICE_BIN,
  SANITIZED,
  Server,
  newStore,
  runCli,
  spawnCli,
  startServer,
  tempFolder,
} from './harness/program.js';

/** The CouchDB named by COUCHDB_URL. It may be shared: use `createDatabase(t)`, which removes the database. */
export const couchdb = process.env.COUCHDB_URL ? new Client(process.env.COUCHDB_URL) : undefined;

/** Options for a test that uses `couchdb`: `test('…', needsCouchdb, async (t) => …)`. */
export const needsCouchdb = { skip: couchdb ? false : 'COUCHDB_URL is not set' };

/** Options for a test that uses a server's `data`. */
export const needsFolder = { skip: onMongodb && 'a node of a cluster has no data folder' };

/**
 * Calls `check` until it neither throws nor returns `false`, and returns its result.
 * @template T
 * @param {() => T | Promise<T>} check
 * @returns {Promise<T>}
 */
export async function eventually(check, { timeout = 60_000, interval = 25 } = {}) {
  const deadline = Date.now() + timeout;
  for (;;) {
    try {
      const result = await check();
      assert.notEqual(result, false, `still false after ${timeout} ms: ${check}`);
      return result;
    } catch (error) {
      if (Date.now() > deadline) throw error;
    }
    await sleep(interval);
  }
}

/**
 * @param {import('./harness/client.js').Reply} reply
 * @param {number} status
 * @param {string} error
 * @param {string | RegExp} [reason]
 */
export function assertError(reply, status, error, reason) {
  assert.deepEqual([reply.status, reply.json?.error], [status, error], `got ${reply.status} ${reply.text}`);
  if (reason instanceof RegExp) assert.match(reply.json.reason, reason);
  else if (reason !== undefined) assert.equal(reply.json.reason, reason);
}
