// What a replication copies, in both protocols and between every kind of endpoint.
import assert from 'node:assert/strict';
import { randomBytes } from 'node:crypto';
import { cpSync, rmSync } from 'node:fs';
import { describe, test } from 'node:test';

import {
  couchdb,
  eventually,
  expectOk,
  needsCouchdb,
  needsFolder,
  startServer,
  tempFolder,
} from './harness.js';
import { countingProxy } from './harness/proxies.js';
import {
  addMember,
  assertSameContents,
  attachment,
  edit,
  fillWithHardCases,
  idsOf,
  numbered,
  randomHash,
  revision,
} from './harness/replication.js';

/** @typedef {import('./harness.js').Database} Database */

const config = '[chttpd_auth]\niterations = 10\n';
const [server, peer] = await Promise.all([startServer({ config }), startServer({ config })]);

/** @param {object} request */
const replicate = (request) => expectOk(server.post('/_replicate', request));

/** @typedef {{home: any, name: (db: {url: string, name?: string}) => unknown, options?: object}} Kind */
/** @type {Record<string, Kind>} */
const kinds = {
  local: { home: server, name: (db) => db.name },
  stream: { home: peer, name: (db) => db.url },
  plain: { home: peer, name: (db) => ({ url: db.url, stream: false }) },
  couchdb: { home: couchdb, name: (db) => db.url, options: needsCouchdb },
};

const pairs = ['local local', 'local stream', 'stream local', 'stream stream', 'plain plain', 'plain stream'];
for (const pair of [...pairs, 'couchdb local', 'local couchdb']) {
  const [from, to] = pair.split(' ').map((name) => kinds[name]);

  describe(pair.replace(' ', ' to '), { ...from.options, ...to.options }, () => {
    /** @param {import('node:test').TestContext} t */
    async function setUp(t) {
      /** @type {Database[]} */
      const [source, target] = [await from.home.createDatabase(t), await to.home.createDatabase(t)];
      const request = { source: from.name(source), target: to.name(target) };
      const run = (options = {}) => replicate({ ...request, ...options });
      return { source, target, request, run };
    }

    test('copies every leaf with its history and attachments, then only what is new', async (t) => {
      const { source, target, run } = await setUp(t);
      await fillWithHardCases(source);
      const first = await run({ worker_batch_size: 50 });
      await assertSameContents(target, source);
      const leaves = [...(await source.leaves()).values()].flat().length;
      assert.deepEqual([first.history[0].docs_written, first.history[0].doc_write_failures], [leaves, 0]);
      assert.equal((await run()).no_changes, true);

      for (const id of ['doc-1', 'large', 'small', 'deep', 'wide']) await edit(source, id, { edited: true });
      await edit(source, 'doc-2', { _deleted: true });
      const second = await run();
      await assertSameContents(target, source);
      assert.equal(second.history[0].docs_written, 6);
      assert.equal(second.history[1].session_id, first.session_id);
    });

    test('takes ids, a selector or a filter function, and a changed filter starts over', async (t) => {
      const { source, target, run } = await setUp(t);
      const filters = { above: 'function (doc, req) { return doc.n > Number(req.query.n); }' };
      await source.save([...numbered(10), { _id: '_design/f', filters }]);
      await run({ doc_ids: ['doc-1', 'absent'] });
      await run({ selector: { n: 2 } });
      await run({ filter: 'f/above', query_params: { n: 8 } });
      assert.deepEqual(await idsOf(target), ['doc-1', 'doc-2', 'doc-9']);

      await edit(source, '_design/f', { filters: { above: 'function (doc) { return doc.n === 0; }' } });
      await edit(source, 'doc-2', { _deleted: true });
      await run({ filter: 'f/above', query_params: { n: 8 } });
      await run({ selector: { n: 2 } });
      assert.equal((await target.get('/doc-0')).status, 200);
      assert.equal((await target.get('/doc-2')).json.reason, 'deleted');
    });

    test('takes winners only, or starts at a sequence', async (t) => {
      const { source, target, run } = await setUp(t);
      await source.save([revision('a', ['1']), revision('a', ['2'])], { new_edits: false });
      const { last_seq: since } = await source.read('/_changes');
      await source.save([{ _id: 'b' }]);
      await run({ since_seq: since });
      assert.deepEqual(await idsOf(target), ['b']);
      await run({ winning_revs_only: true });
      assert.deepEqual((await target.leaves()).get('a'), ['1-2']);
    });

    test('reports refused documents by id, and copies the rest', async (t) => {
      const { source, target, run } = await setUp(t);
      const validate = 'function (doc) { if (doc.bad) throw({forbidden: "no"}); }';
      await target.save([{ _id: '_design/v', validate_doc_update: validate }]);
      const large = { _id: 'large', bad: true, _attachments: { f: attachment(randomBytes(50_000)) } };
      await source.save([{ _id: 'bad', bad: true }, large, { _id: 'good' }]);
      const { refused, history } = await run();
      assert.deepEqual(
        refused.map((/** @type {any} */ row) => `${row.id} ${row.error} ${row.reason}`).sort(),
        ['bad forbidden no', 'large forbidden no'],
      );
      assert.deepEqual([history[0].docs_written, history[0].doc_write_failures], [1, 2]);
    });

    test('starts over for a target or a source that was recreated', async (t) => {
      const { source, target, run } = await setUp(t);
      await source.save(numbered(5));
      await run();
      await expectOk(target.delete());
      await run({ create_target: true });
      await assertSameContents(target, source);

      await expectOk(source.delete());
      await expectOk(source.put());
      await source.save(numbered(2, 'new'));
      await run();
      assert.equal((await idsOf(target)).length, 7);
    });

    test('follows the source until it is cancelled', async (t) => {
      const { source, target, request, run } = await setUp(t);
      await source.save([{ _id: 'before' }]);
      const { _local_id: id } = await run({ continuous: true });
      await eventually(async () => (await target.get('/before')).status === 200);
      await source.save([{ _id: 'after', _attachments: { f: attachment(randomBytes(50_000)) } }]);
      await eventually(() => assertSameContents(target, source));
      assert.deepEqual(await replicate({ ...request, continuous: true, cancel: true }), {
        ok: true,
        _local_id: id,
      });
    });
  });
}

for (const stream of [true, false]) {
  describe(stream ? 'in the streamed form' : "in CouchDB's protocol", () => {
    /** @param {{url: string} | string} db */
    const remote = (db) => ({ url: typeof db === 'string' ? db : db.url, stream });

    test(
      'a peer restored from a backup gets back what it lost, and its new edits are not skipped',
      needsFolder,
      async () => {
        const restored = await startServer();
        const [here, there] = [await server.createDatabase(), await restored.createDatabase()];
        const sync = async () => {
          await replicate({ source: remote(there), target: here.name });
          await replicate({ source: here.name, target: remote(there) });
        };
        await Promise.all([here.save(numbered(3, 'here')), there.save(numbered(3, 'there'))]);
        await sync();
        const backup = tempFolder();
        await restored.stop();
        cpSync(restored.data, backup, { recursive: true });
        await restored.start();
        await Promise.all([here.save(numbered(3, 'ours')), there.save(numbered(3, 'theirs'))]);
        await sync();

        await restored.stop();
        rmSync(restored.data, { recursive: true });
        cpSync(backup, restored.data, { recursive: true });
        await restored.start();
        // These take the sequences that the lost documents had.
        await there.save(numbered(8, 'since'));
        await sync();
        assert.equal((await idsOf(there)).length, 20);
        await assertSameContents(there, here);
        await restored.stop();
      },
    );

    test('a live replication notices a target that was recreated under it', async (t) => {
      const [source, target] = [await server.createDatabase(), await peer.createDatabase()];
      await source.save(numbered(3));
      const request = {
        source: source.name,
        target: remote(target),
        continuous: true,
        checkpoint_interval: 10,
      };
      const { _local_id: id } = await replicate(request);
      t.after(() => replicate({ replication_id: id, cancel: true }));
      await eventually(async () => (await target.read('/_local_docs')).rows.length === 1);
      await expectOk(target.delete());
      await expectOk(target.put());
      await source.save([{ _id: 'next' }]);
      await eventually(() => assertSameContents(target, source));
    });

    test("a member's design document is refused alone, and a new password keeps the checkpoint", async () => {
      const [source, target] = [await server.createDatabase(), await peer.createDatabase()];
      const { name, password } = await addMember(peer, target);
      await source.save([{ _id: '_design/x' }, { _id: 'n' }]);
      const { refused } = await replicate({ source: source.name, target: remote(target.as(name, password)) });
      assert.deepEqual([refused.length, refused[0].id, await idsOf(target)], [1, '_design/x', ['n']]);

      await edit(peer.database('_users'), `org.couchdb.user:${name}`, { password: 'another' });
      const again = await replicate({ source: source.name, target: remote(target.as(name, 'another')) });
      assert.equal(again.no_changes, true);
    });

    test('a document past the size limit is reported, and its neighbours are copied', async (t) => {
      const [source, target] = [await server.createDatabase(), await peer.createDatabase()];
      const limit = '/_node/_local/_config/couchdb/max_document_size';
      await expectOk(peer.put(limit, '5000'));
      t.after(() => peer.delete(limit));
      await source.save([...numbered(9), { _id: 'huge', text: 'x'.repeat(6000) }, ...numbered(9, 'more')]);
      const { refused, history } = await replicate({ source: source.name, target: remote(target) });
      assert.deepEqual(
        [refused[0].id, refused[0].error, history[0].docs_written],
        ['huge', 'document_too_large', 18],
      );
    });

    test('an edit does not send an unchanged attachment again', async (t) => {
      const [here, there] = [await server.createDatabase(), await peer.createDatabase()];
      const proxy = await countingProxy(peer, { test: t });
      const push = { source: here.name, target: remote(proxy.urlOf(there)) };
      await here.save([{ _id: 'photo', _attachments: { f: attachment(randomBytes(500_000)) } }]);
      await replicate(push);
      proxy.take();
      await edit(here, 'photo', { title: 'ours' });
      await replicate(push);
      await edit(there, 'photo', { title: 'theirs' });
      await replicate({ source: push.target, target: push.source });
      assert.ok(proxy.take().bytes < 30_000);
      await assertSameContents(here, there);
    });

    test('a longer history still joins two roots on the target', async () => {
      const [source, target] = [await server.createDatabase(), await peer.createDatabase()];
      const history = Array.from({ length: 60 }, randomHash);
      const bare = { _id: 'a', _rev: `60-${history[0]}` };
      await target.save([revision('a', history.slice(50)), bare], { new_edits: false });
      await source.save([revision('a', history)], { new_edits: false });
      // This moves the checkpoint past it, so that the next edit's history is cut there.
      const { update_seq: since } = await source.read();
      await edit(source, 'a', { edited: true });
      await replicate({ source: source.name, target: remote(target), since_seq: since });
      await assertSameContents(target, source);
    });
  });
}
