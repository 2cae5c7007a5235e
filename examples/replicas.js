// What the examples share: throwaway servers, and `coppice sync`.
import { runCli, startServer } from '../tests/node/harness.js';

/** Starts a server of its own, which ends with the script, and creates a database on it. */
export async function startReplica() {
  const server = await startServer();
  return server.createDatabase();
}

/**
 * Runs `coppice sync A B`.
 * @param {{url: string}} a @param {{url: string}} b @param {string[]} options
 */
export async function sync(a, b, ...options) {
  const { code, stderr } = await runCli(['sync', a.url, b.url, ...options]);
  if (code !== 0) throw new Error(`coppice sync failed: ${stderr}`);
}
