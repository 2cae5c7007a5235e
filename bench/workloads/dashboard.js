// The requests behind the dashboard's pages. What it draws is a page of rows, whatever the size.
import assert from 'node:assert/strict';

import { expectOk } from '../../tests/node/harness.js';
import { LEDGER_MAP } from '../corpus.js';
import { inParallel, range, timed } from '../measure.js';

const PAGE = 25;
const MOST_DATABASES = 10_000;
// About where a person stops feeling that a page came at once.
const LIMIT_MS = 100;

/** @param {(() => Promise<unknown[]>)[]} requests Each gives the rows of its reply. */
async function slowest(requests) {
  let most = 0;
  for (const request of requests) {
    const [seconds, rows] = await timed(request);
    assert.ok(rows.length > 0, String(request));
    most = Math.max(most, seconds * 1000);
  }
  return most;
}

/** As PouchDB leaves it after pulling the first change. @param {import('../context.js').Database} db */
async function saveCheckpoint(db) {
  const { last_seq } = await db.read('/_changes', { limit: 1 });
  await expectOk(db.put('/_local/phone', { session_id: 'first', last_seq, replicator: 'pouchdb' }));
}

/** @type {import('../context.js').Workload[]} */
export const workloads = [
  {
    name: "the dashboard's slowest request within a database",
    unit: 'ms',
    limit: LIMIT_MS,
    data: 'generated',
    async measure(context) {
      const db = await context.plain();
      await saveCheckpoint(db);
      const [{ id }] = (await db.read('/_all_docs', { skip: context.corpus.size >> 1, limit: 1 })).rows;
      return slowest([
        async () =>
          (await db.read('/_all_docs', { start_key: `"${id}"`, limit: PAGE, include_docs: true })).rows,
        async () => (await db.read(`/_tree/${encodeURIComponent(id)}`)).revisions,
        async () => (await expectOk(db.post('/_try_map', { map: LEDGER_MAP, limit: PAGE }))).rows,
        async () => (await db.read('/_clients', { limit: PAGE })).rows,
      ]);
    },
  },
  {
    name: "the dashboard's slowest list of up to 10,000 databases, each with a client",
    unit: 'ms',
    limit: LIMIT_MS,
    data: 'none',
    async measure(context) {
      const server = await context.ownServer();
      const count = Math.min(context.corpus.size, MOST_DATABASES);
      await inParallel(range(count), 16, async () => saveCheckpoint(await server.createDatabase()));
      await server.restart();
      return slowest([
        () =>
          expectOk(
            server.get('/_dbs_info', { query: { start_key: '"test"', limit: PAGE, conflicts: true } }),
          ),
        async () => (await expectOk(server.get('/_clients', { query: { limit: PAGE } }))).rows,
      ]);
    },
  },
];
