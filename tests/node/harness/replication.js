// What the tests of replication share.
import assert from 'node:assert/strict';
import { randomBytes } from 'node:crypto';

import { expectOk } from './client.js';
import { cli } from './commands.js';

/** @typedef {import('./client.js').Database} Database */

export const randomHash = () => randomBytes(16).toString('hex');

/** `count` documents, `doc-0` onwards. @param {number} count */
export const numbered = (count, prefix = 'doc') =>
  Array.from({ length: count }, (_, n) => ({ _id: `${prefix}-${n}`, n }));

/**
 * A revision to save with `new_edits: false`.
 * @param {string} id @param {string[]} hashes Newest first, back to generation 1.
 */
export const revision = (id, hashes, fields = {}) => ({
  _id: id,
  _revisions: { start: hashes.length, ids: hashes },
  ...fields,
});

/** @param {Buffer | string} data */
export const attachment = (data, type = 'application/octet-stream') => ({
  content_type: type,
  data: Buffer.from(data).toString('base64'),
});

/** Saves a new revision of the winner. @param {Database} db @param {string} id @param {object} fields */
export async function edit(db, id, fields) {
  await db.save([{ ...(await db.read(`/${id}`)), ...fields }]);
}

/** Fills a database with what replicators get wrong. @param {Database} db */
export async function fillWithHardCases(db) {
  const ids = ['a/b+é%2F', 'a b', '..', '.', 'nul\u0000id', '?#&=', '_design/a b'];
  const big = randomBytes(40_000);
  await db.save([
    ...numbered(120),
    ...ids.map((_id) => ({ _id, _attachments: { 'dir/f +.bin': attachment(big) } })),
    { _id: 'small', _attachments: { a: attachment('tiny'), empty: attachment('') } },
    { _id: 'text', _attachments: { 'notes.txt': attachment('line\n'.repeat(20_000), 'text/plain') } },
    { _id: 'large', _attachments: { one: attachment(randomBytes(1_200_000)), two: attachment(big) } },
    { _id: 'gone', _deleted: true, kept: 'field', nested: { _key: 1 } },
  ]);
  const trunk = Array.from({ length: 300 }, randomHash);
  await db.save(
    [
      revision('deep', [randomHash(), ...trunk], { side: 1 }),
      revision('deep', [randomHash(), ...trunk], { side: 2, _attachments: { loser: attachment(big) } }),
      revision('deep', [randomHash(), randomHash(), ...trunk], { _deleted: true }),
      revision('odd', ['zz', 'y', 'x']),
      ...Array.from({ length: 210 }, (_, n) =>
        revision(
          'wide',
          [randomHash()],
          n % 2 ? { _attachments: { f: attachment(big.subarray(n, 20_000)) } } : {},
        ),
      ),
    ],
    { new_edits: false },
  );
}

/** A bulk get's results for every leaf, with its history and attachments' bytes. @param {Database} db */
export async function readEveryLeaf(db) {
  const docs = [...(await db.leaves())].flatMap(([id, revs]) => revs.map((rev) => ({ id, rev })));
  return (await expectOk(db.post('/_bulk_get?revs=true&attachments=true', { docs }))).results;
}

/** By id and revision. @param {Database} db */
async function contents(db) {
  const all = new Map();
  for (const { ok: doc } of (await readEveryLeaf(db)).flatMap((/** @type {any} */ result) => result.docs)) {
    // CouchDB's digest of a compressed attachment is not that of its plain bytes.
    for (const entry of Object.values(doc._attachments ?? {})) delete entry.digest;
    all.set(`${doc._id} ${doc._rev}`, doc);
  }
  return all;
}

/** @param {Database} actual @param {Database} expected */
export async function assertSameContents(actual, expected) {
  assert.deepEqual(await actual.leaves(), await expected.leaves());
  const [found, wanted] = [await contents(actual), await contents(expected)];
  for (const [key, doc] of wanted) assert.deepEqual(found.get(key), doc, `${key} differs`);
}

/** The ids of a database's documents, deleted ones too. @param {Database} db */
export const idsOf = async (db) => [...(await db.leaves()).keys()].sort();

/**
 * Adds a user to the server, and makes them the only member of each database.
 * @param {import('./client.js').Client} server @param {Database[]} databases
 */
export async function addMember(server, ...databases) {
  const name = `user${randomHash().slice(0, 8)}`;
  const password = `p@ss/${randomHash()}`;
  await expectOk(server.put(`/_users/org.couchdb.user:${name}`, { name, password, type: 'user', roles: [] }));
  for (const db of databases) await expectOk(db.put('/_security', { members: { names: [name] } }));
  return { name, password };
}

/** Runs the program, which must succeed, and gives its output. @param {string[]} args */
export const succeed = (...args) => cli(args);
