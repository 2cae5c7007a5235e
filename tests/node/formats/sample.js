// What is read from a sample of a format, both when it is made and by every later version.
import { createHash } from 'node:crypto';
import { fileURLToPath } from 'node:url';

export const SAMPLES = fileURLToPath(new URL('../../formats/', import.meta.url));
export const BUNDLED = ['_users', 'ledger'];
export const PASSWORD = 'sample';

/** @typedef {import('../harness.js').Database} Database */

/** @param {{rows: {id: string}[]}} listing */
const idsOf = ({ rows }) => rows.map(({ id }) => id);

/** Every leaf with its history, and the hash of each attachment's bytes, by id. @param {Database} db */
export async function readLeaves(db, attachments = true) {
  const ids = [...(await db.leaves()).keys()].sort();
  const query = { revs: true, attachments };
  const { results } = (await db.post('/_bulk_get', { docs: ids.map((id) => ({ id })) }, { query })).json;
  const leaves = results.flatMap((/** @type {any} */ { docs }) =>
    docs.map((/** @type {any} */ { ok }) => ok),
  );
  for (const file of leaves.flatMap((/** @type {any} */ leaf) => Object.values(leaf._attachments ?? {}))) {
    if (attachments) file.data = createHash('sha256').update(file.data, 'base64').digest('hex');
  }
  return leaves;
}

/** @param {Database} ledger */
export async function readIndexes(ledger) {
  const find = { selector: { amount: { $gt: 9 } }, sort: ['amount'], fields: ['_id', 'amount'] };
  return {
    balances: (await ledger.read('/_design/ledger/_view/balances', { group: true })).rows,
    large: (await ledger.post('/_find', find)).json.docs,
  };
}

/** @param {Database} db */
async function readDatabase(db) {
  const { doc_count, doc_del_count, update_seq, purge_seq, props } = await db.read();
  return {
    info: { doc_count, doc_del_count, update_seq, purge_seq, props },
    revs_limit: await db.read('/_revs_limit'),
    security: await db.read('/_security'),
    local: (await db.read('/_local_docs', { include_docs: true })).rows,
    // The album's attachment is on a server that is long gone.
    leaves: await readLeaves(db, db.name !== 'album'),
  };
}

/** @param {import('../harness.js').Server} server */
export async function readEverything(server) {
  const names = (await server.get('/_all_dbs')).json;
  const databases = await Promise.all(
    names.map(async (/** @type {string} */ name) => [name, await readDatabase(server.database(name))]),
  );
  const clinic = server.database('clinic');
  const nurse = clinic.as('nurse', PASSWORD);
  return {
    uuid: (await server.get()).json.uuid,
    iterations: (await server.get('/_node/_local/_config/chttpd_auth/iterations')).json,
    databases: Object.fromEntries(databases),
    indexes: await readIndexes(server.database('ledger')),
    nurse: {
      documents: idsOf(await nurse.read('/_all_docs')),
      changes: [...(await nurse.leaves()).keys()],
      draft: await nurse.read('/_local/draft'),
    },
    rejected: (await clinic.read('/_rejected', { include_docs: true })).rows,
  };
}
