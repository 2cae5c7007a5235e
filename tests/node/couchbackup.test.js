import assert from 'node:assert/strict';
import { createReadStream, createWriteStream } from 'node:fs';
import { join } from 'node:path';
import { test } from 'node:test';
import { promisify } from 'node:util';

import couchbackup from '@cloudant/couchbackup';

import { startServer, tempFolder } from './harness.js';
import { contents } from './harness/awkward_documents.js';

const server = await startServer();
// couchbackup makes a temporary folder at each call, and never removes it.
process.env.TMPDIR = tempFolder();

/** couchbackup does not carry attachments, so there are none. */
async function populatedDatabase() {
  const db = await server.createDatabase();
  const rows = await db.save(Array.from({ length: 1300 }, (_, n) => ({ _id: `doc/é ${n}`, n })));
  await db.save([
    { _id: rows[0].id, _rev: rows[0].rev, _deleted: true },
    { _id: rows[1].id, _rev: rows[1].rev, edited: true },
    { _id: '_design/d', views: { n: { map: 'function (doc) { emit(doc.n); }' } } },
  ]);
  await db.save([{ _id: rows[2].id, _rev: `1-${'0'.repeat(32)}`, loser: true }], { new_edits: false });
  return db;
}

async function backUpAndRestore(source, options) {
  const file = join(tempFolder(), 'backup.txt');
  const target = await server.createDatabase();
  await promisify(couchbackup.backup)(source.url, createWriteStream(file), options);
  await promisify(couchbackup.restore)(createReadStream(file), target.url, {});
  return target;
}

test('a full backup restores every leaf with its history', async () => {
  const source = await populatedDatabase();
  const target = await backUpAndRestore(source, { log: join(tempFolder(), 'log') });
  assert.deepEqual(await contents(target), await contents(source));
});

test('a shallow backup restores the winners', async () => {
  const source = await populatedDatabase();
  const target = await backUpAndRestore(source, { mode: 'shallow' });
  const winners = async (db) => (await db.read('/_all_docs', { include_docs: true })).rows;
  assert.deepEqual(await winners(target), await winners(source));
});
