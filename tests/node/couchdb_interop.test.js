// Each replicator, in each direction, between Coppice and the CouchDB at COUCHDB_URL.
import assert from 'node:assert/strict';
import { test } from 'node:test';

import { couchdb, eventually, expectOk, needsCouchdb, runCli, startServer } from './harness.js';
import { contents, writeAwkwardDocuments } from './harness/awkward_documents.js';
import { edit } from './harness/replication.js';

const coppice = await startServer();
const peers = { Coppice: coppice, CouchDB: couchdb };

for (const [replicatorName, replicator] of Object.entries(peers)) {
  for (const [from, to] of [
    ['Coppice', 'CouchDB'],
    ['CouchDB', 'Coppice'],
  ]) {
    const title = `${replicatorName}'s replicator, from ${from} to ${to}`;

    async function setUp(t) {
      const source = await peers[from].createDatabase(t);
      const target = await peers[to].createDatabase(t);
      const job = { source: source.url, target: target.url };
      const replicate = (options) => expectOk(replicator.post('/_replicate', { ...job, ...options }));
      return { source, target, replicate };
    }

    test(`${title}: copies every leaf, then only what is new`, needsCouchdb, async (t) => {
      const { source, target, replicate } = await setUp(t);
      await writeAwkwardDocuments(source, 'source');
      const first = await replicate();
      assert.equal(first.history[0].doc_write_failures, 0);
      assert.deepEqual(await contents(target), await contents(source));

      await edit(source, 'source-files', { edits: 2 });
      assert.equal((await replicate()).history[0].start_last_seq, first.source_last_seq);
      assert.deepEqual(await contents(target), await contents(source));
    });

    test(`${title}: follows edits, attachments and deletions live`, needsCouchdb, async (t) => {
      const { source, target, replicate } = await setUp(t);
      const arrived = () =>
        eventually(async () => assert.deepEqual(await contents(target), await contents(source)));
      await replicate({ continuous: true });
      try {
        await source.request('PUT', '/a/text', {
          body: 'la '.repeat(999),
          headers: { 'content-type': 'text/plain' },
        });
        await arrived();
        await edit(source, 'a', { edits: 1 });
        await arrived();
        await source.save([{ _id: 'a', _rev: (await source.read('/a'))._rev, _deleted: true }]);
        await arrived();
      } finally {
        await replicate({ continuous: true, cancel: true });
      }
    });
  }
}

test(
  '`coppice sync` leaves Coppice and CouchDB with the same winners and losers',
  needsCouchdb,
  async (t) => {
    const ours = await coppice.createDatabase();
    const theirs = await couchdb.createDatabase(t);
    await writeAwkwardDocuments(ours, 'ours');
    await writeAwkwardDocuments(theirs, 'theirs');

    const { code, stderr } = await runCli(['sync', ours.url, theirs.url]);
    assert.equal(code, 0, stderr);
    const merged = await contents(ours);
    assert.equal(merged.get('conflicted').length, 6);
    assert.deepEqual(await contents(theirs), merged);
  },
);
