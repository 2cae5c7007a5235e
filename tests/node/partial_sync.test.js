// Replicas that hold part of a database: deletions under a selector, and eviction.
import assert from 'node:assert/strict';
import { cpSync, rmSync } from 'node:fs';
import { test } from 'node:test';

import { couchdb, expectOk, needsCouchdb, needsFolder, runCli, startServer, tempFolder } from './harness.js';
import { cli, cliJson, exported, load } from './harness/commands.js';
import { faultyProxy } from './harness/proxies.js';
import { edit, idsOf, numbered } from './harness/replication.js';

const server = await startServer();

/** @param {string} device */
const held = async (device) => (await exported(device)).map(({ _id }) => _id).join(' ');
/** @param {any} db @param {string} id */
const remove = async (db, id) =>
  expectOk(db.delete(`/${id}`, { query: { rev: (await db.read(`/${id}`))._rev } }));
/** @param {string} device @param {string} peer @param {object} selector */
const evict = async (device, peer, selector = {}) => {
  const { evicted, kept } = await cliJson(['evict', device, peer, '--selector', JSON.stringify(selector)]);
  return [evicted, kept];
};

/** Copies a server's folder, and gives the function that puts the copy back. */
async function backUp(hub) {
  const backup = tempFolder();
  await hub.stop();
  cpSync(hub.data, backup, { recursive: true });
  await hub.start();
  return async () => {
    await hub.stop();
    rmSync(hub.data, { recursive: true });
    cpSync(backup, hub.data, { recursive: true });
    await hub.start();
  };
}

/** @type {[string, any, boolean, object][]} */
const peers = [
  ['streamed', server, true, {}],
  ["in CouchDB's protocol", server, false, {}],
  ['with CouchDB', couchdb, true, needsCouchdb],
];
for (const [how, host, stream, options] of peers) {
  for (const direction of ['pull', 'push']) {
    test(
      `a ${direction} under a selector carries the deletions of what the target holds, ${how}`,
      options,
      async (t) => {
        const [here, there] = [await server.createDatabase(), await host.createDatabase(t)];
        const [source, target] = direction === 'pull' ? [there, here] : [here, there];
        const address = (/** @type {any} */ db) => (db === here ? db.name : { url: db.url, stream });
        const run = (/** @type {object} */ selector) =>
          expectOk(
            server.post('/_replicate', { source: address(source), target: address(target), selector }),
          );
        await source.save([
          ...numbered(100),
          ...['plain', 'moved', 'kept'].map((_id) => ({ _id, mine: true })),
        ]);
        await expectOk(source.post('/_index', { index: { fields: ['mine'] } }));
        await expectOk(source.post('/_find', { selector: { mine: true } }));
        await run({ mine: true });

        await edit(source, 'moved', { mine: false });
        for (const id of ['plain', 'moved', 'doc-1']) await remove(source, id);
        await source.save([{ _id: 'matching', _deleted: true, mine: true }]);
        await run({ mine: true, _deleted: { $exists: false } });
        assert.equal((await target.read()).doc_count, 3);
        await run({ mine: true });
        assert.deepEqual(await idsOf(target), ['kept', 'matching', 'moved', 'plain']);
        assert.equal((await target.read()).doc_count, 1);
      },
    );
  }

  test(
    `evicted documents stay on the peer, and come back when fetched or changed, ${how}`,
    options,
    async (t) => {
      const db = await host.createDatabase(t);
      const device = `${tempFolder()}#db`;
      const sync = () => cli(['sync', device, db.url, ...(stream ? [] : ['--no-stream'])]);
      await db.save([{ _id: 'a' }, { _id: 'b' }, { _id: '_design/d' }]);
      await load(device, [{ _id: 'c' }]);
      assert.deepEqual(await evict(device, db.url), [0, 1]);
      await sync();
      await load(device, [{ _id: 'unpushed' }]);
      assert.deepEqual(await evict(device, server.database().url), [0, 4]);
      assert.deepEqual(await evict(device, db.url), [3, 1]);

      await edit(db, 'b', { changed: true });
      await sync();
      assert.equal(await held(device), '_design/d b unpushed');
      assert.deepEqual((await db.read()).doc_count, 5);
      const { code, stderr } = await runCli(['fetch', device, db.url, '--ids', 'a,c,none']);
      assert.deepEqual([code, await held(device)], [3, '_design/d a b c unpushed']);
      assert.match(stderr, /"none" was not fetched: not_found/);
      assert.deepEqual(await evict(device, db.url), [4, 0]);
      await cli(['check', device]);
    },
  );
}

test('what a filter, a refusal or a conflict kept from the peer is not evicted', async () => {
  const db = await server.createDatabase();
  await db.save([
    { _id: '_design/v', validate_doc_update: 'function (d) { if (d.bad) throw {forbidden: "no"}; }' },
  ]);
  const [device, other] = [`${tempFolder()}#db`, `${tempFolder()}#db`];
  await load(device, [
    { _id: 'sent', out: true },
    { _id: 'refused', out: true, bad: true },
    { _id: 'private' },
    { _id: 'split', out: true },
  ]);
  await load(other, [{ _id: 'split' }, { _id: 'neighbours' }]);
  await cli(['replicate', other, device]);
  assert.equal((await runCli(['replicate', device, db.url, '--selector', '{"out":true}'])).code, 3);
  assert.deepEqual(await evict(device, db.url), [1, 4]);
  assert.equal(await held(device), 'neighbours private refused split');
});

test('an evicted document that gets a conflict comes back with the side that this device wrote', async () => {
  const db = await server.createDatabase();
  const device = `${tempFolder()}#db`;
  await load(device, [{ _id: 'a', by: 'device' }]);
  await cli(['sync', device, db.url]);
  await evict(device, db.url);
  await db.save([{ _id: 'a', _rev: '1-0', by: 'other' }], { new_edits: false });
  await cli(['sync', device, db.url]);
  assert.equal((await runCli(['diff', device, db.url])).code, 0);
});

test(
  'a peer that is seen to have been restored is no longer trusted with what it lost',
  needsFolder,
  async () => {
    const hub = await startServer();
    const db = await hub.createDatabase();
    const device = `${tempFolder()}#db`;
    const restore = await backUp(hub);
    await db.save([{ _id: 'theirs' }]);
    await load(device, [{ _id: 'mine' }]);
    await cli(['sync', device, db.url]);

    await restore();
    await cli(['replicate', db.url, device]);
    assert.deepEqual(await evict(device, db.url), [0, 2]);
    await cli(['sync', device, db.url]);
    await hub.restart();
    await cli(['sync', device, db.url]);
    await hub.stop();
    assert.deepEqual(await evict(device, db.url), [2, 0]);
  },
);

test('a push notices as well that the peer has lost what was pulled from it', needsFolder, async () => {
  const hub = await startServer();
  const db = await hub.createDatabase();
  const device = `${tempFolder()}#db`;
  const restore = await backUp(hub);
  await db.save([{ _id: 'theirs', bad: true }]);
  await load(device, [{ _id: 'mine' }]);
  await cli(['sync', device, db.url]);

  await restore();
  await db.save([
    { _id: '_design/v', validate_doc_update: 'function (d) { if (d.bad) throw {forbidden: "no"}; }' },
  ]);
  assert.equal((await runCli(['replicate', device, db.url])).code, 3);
  assert.deepEqual(await evict(device, db.url), [1, 1]);
  assert.equal(await held(device), 'theirs');
});

for (const row of [{ id: 'a' }, {}]) {
  test(`a refusal that names only ${JSON.stringify(row)} keeps the revision, and is sent again`, async (t) => {
    const db = await server.createDatabase();
    let refuses = true;
    const refusal = { status: 201, body: [{ ...row, error: 'forbidden', reason: 'no' }] };
    const rule = (/** @type {{path: string}} */ { path }) =>
      refuses && path.endsWith('/_bulk_docs') ? refusal : undefined;
    const url = (await faultyProxy(server, rule, { test: t })).urlOf(db);
    const device = `${tempFolder()}#db`;
    await load(device, [{ _id: 'a' }]);
    assert.equal((await runCli(['replicate', device, url, '--no-stream'])).code, 3);
    assert.deepEqual(await evict(device, url), [0, 1]);
    refuses = false;
    await cli(['replicate', device, url, '--no-stream', '--retry']);
    assert.deepEqual(await idsOf(db), ['a']);
  });
}
