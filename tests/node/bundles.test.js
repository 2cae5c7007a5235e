import assert from 'node:assert/strict';
import { readFileSync, readdirSync, statSync, writeFileSync } from 'node:fs';
import { dirname, join } from 'node:path';
import { test } from 'node:test';

import { couchdb, eventually, needsCouchdb, runCli, spawnCli, startServer, tempFolder } from './harness.js';
import { faultyProxy } from './harness/proxies.js';
import {
  assertSameContents,
  edit,
  fillWithHardCases,
  idsOf,
  numbered,
  randomHash,
  revision,
  succeed,
} from './harness/replication.js';

const server = await startServer();
const newBundle = () => join(tempFolder(), 'backup.coppice');

async function backUp(source, ...options) {
  const bundle = newBundle();
  await succeed('replicate', source.url, bundle, ...options);
  return bundle;
}

test('a backup restores histories, conflicts and attachments, through a folder and another bundle', async () => {
  const source = await server.createDatabase();
  await fillWithHardCases(source);
  const bundle = await backUp(source);
  assert.equal(statSync(bundle).mode & 0o077, 0);
  assert.deepEqual((await source.read('/_local_docs')).rows, []);

  const [folder, second, third] = [tempFolder(), newBundle(), newBundle()];
  await succeed('replicate', bundle, folder, '--create');
  await succeed('replicate', `${folder}#${source.name}`, second);
  await succeed('replicate', second, third);
  const target = server.database();
  await succeed('replicate', third, target.url, '--create');
  await assertSameContents(target, source);
});

test('CouchDB is backed up and restored', needsCouchdb, async (t) => {
  const [source, target] = [await couchdb.createDatabase(t), await couchdb.createDatabase(t)];
  await fillWithHardCases(source);
  const whole = await backUp(source);
  await edit(source, 'text', { edited: true });
  const changes = await backUp(source, '--since', whole);
  for (const bundle of [whole, changes]) await succeed('replicate', bundle, target.url);
  await assertSameContents(target, source);
});

test('an empty database has a backup too', async () => {
  const target = server.database();
  await succeed('replicate', await backUp(await server.createDatabase()), target.url, '--create');
  assert.equal((await target.read()).doc_count, 0);
});

test('a bundle since a sequence holds only what changed, each with its whole history', async () => {
  const source = await server.createDatabase();
  await fillWithHardCases(source);
  const { update_seq: since } = await source.read();
  const whole = await backUp(source);
  for (const id of ['deep', 'text', 'doc-3']) await edit(source, id, { edited: true });

  for (const changes of [await backUp(source, '--since', since), await backUp(source, '--since', whole)]) {
    const target = await server.createDatabase();
    await succeed('replicate', changes, target.url);
    assert.deepEqual(await idsOf(target), ['deep', 'doc-3', 'text']);
    assert.equal((await target.read('/deep', { revs: true }))._revisions.ids.length, 302);
    await succeed('replicate', whole, target.url);
    await assertSameContents(target, source);
  }
  assert.equal((await runCli(['replicate', source.url, whole, '--since', whole])).code, 2);
});

test('ids and selectors narrow a restore', async () => {
  const source = await server.createDatabase();
  await source.save(numbered(2500));
  const bundle = await backUp(source);
  const target = await server.createDatabase();
  await succeed('replicate', bundle, target.url, '--ids', 'doc-1,doc-2400');
  await succeed('replicate', bundle, target.url, '--selector', '{"n":1500}');
  assert.deepEqual(await idsOf(target), ['doc-1', 'doc-1500', 'doc-2400']);
});

test('a restore is not judged by the validation that it brings, but later bundles are', async () => {
  const source = await server.createDatabase();
  const rule = 'function (doc, old, user) { if (user.name) throw { forbidden: "no" }; }';
  const folder = `${tempFolder()}#db`;
  await source.save([{ _id: '_design/rules', validate_doc_update: rule }]);
  await succeed('replicate', source.url, folder, '--create');
  const plain = await server.createDatabase();
  await plain.save(numbered(3000));
  await succeed('replicate', plain.url, folder);
  const bundle = newBundle();
  await succeed('replicate', folder, bundle);

  const target = await server.createDatabase();
  await succeed('replicate', bundle, target.url);
  assert.equal((await target.read()).doc_count, 3001);

  await plain.save([revision('late', [randomHash()])], { new_edits: false });
  const later = await backUp(plain, '--ids', 'late');
  assert.equal((await runCli(['replicate', later, target.url])).code, 3);
  await succeed('replicate', later, target.url, '--restore');
  assert.equal((await target.read()).doc_count, 3002);
});

test('only a server admin can skip validation, and only for replicated revisions', async () => {
  const db = await server.createDatabase();
  await db.put('/_security', {});
  await db.save([{ _id: '_design/r', validate_doc_update: 'function () { throw { forbidden: "no" }; }' }]);
  const headers = { 'x-coppice-restore': 'true' };
  const write = (client, options) => client.put('/a?new_edits=false', { _rev: '1-a' }, options);
  assert.equal((await write(db.as(), { headers })).status, 403);
  assert.equal((await db.put('/a', {}, { headers })).status, 403);
  assert.equal((await write(db, { headers })).status, 201);
  assert.equal((await db.put('/b?new_edits=false', { _rev: '1-b' })).status, 403);
});

test('a damaged bundle is refused before anything is restored', async () => {
  const source = await server.createDatabase();
  await source.save(numbered(3000).map((doc) => ({ ...doc, text: randomHash().repeat(30) })));
  const good = readFileSync(await backUp(source));
  const flipped = (at) => Buffer.from(good).fill(good[at] ^ 0x10, at, at + 1);
  const headingEnd = 8 + good.readUInt32BE(4);
  const firstBlockEnd = headingEnd + 4 + good.readUInt32BE(headingEnd);
  const other = readFileSync(await backUp(source));
  const damages = {
    empty: Buffer.alloc(0),
    'no bundle': Buffer.from('{"docs":[]}'),
    'cut between blocks': good.subarray(0, firstBlockEnd),
    'cut in a block': good.subarray(0, good.length >> 1),
    'one byte short': good.subarray(0, -1),
    'a bit flipped in the middle': flipped(good.length >> 1),
    'a bit flipped at the end': flipped(good.length - 1),
    'a block missing': Buffer.concat([good.subarray(0, headingEnd), good.subarray(firstBlockEnd)]),
    'more after its end': Buffer.concat([good, Buffer.from('x')]),
    'parts of two': Buffer.concat([good.subarray(0, headingEnd), other.subarray(8 + other.readUInt32BE(4))]),
  };
  for (const [damage, bytes] of Object.entries(damages)) {
    const [bundle, target] = [newBundle(), server.database()];
    writeFileSync(bundle, bytes);
    for (const command of [
      ['replicate', bundle, target.url, '--create'],
      ['diff', bundle, source.url],
    ]) {
      const { code, stderr } = await runCli(command);
      assert.equal(code, 1, damage);
      assert.match(stderr, /backup\.coppice is damaged/, damage);
    }
    assert.equal((await target.get()).status, 404, damage);
  }
});

test('a failed, interrupted or killed backup leaves the good one', async (t) => {
  const source = await server.createDatabase();
  await source.save(numbered(2500));
  const bundle = await backUp(source);
  const good = readFileSync(bundle);
  const assertUntouched = () => assert.ok(readFileSync(bundle).equals(good));

  const missing = await runCli(['replicate', server.database().url, bundle]);
  assert.equal(missing.code, 1);
  assert.match(missing.stderr, /backup\.coppice was not written/);
  assertUntouched();

  const isLaterPage = ({ path }) => /_changes.*since=[1-9]/.test(path);
  const proxy = await faultyProxy(server, (request) => isLaterPage(request) && new Promise(() => {}), {
    test: t,
  });
  for (const signal of ['SIGINT', 'SIGKILL']) {
    assert.deepEqual(readdirSync(dirname(bundle)), ['backup.coppice']);
    proxy.requests.length = 0;
    const run = spawnCli(['replicate', proxy.urlOf(source), bundle, '--no-stream']);
    await eventually(() => proxy.requests.some(isLaterPage));
    run.child.kill(signal);
    assert.equal((await run.finished).code, signal === 'SIGINT' ? 130 : null);
    assertUntouched();
  }
});

test('commands that only read take a bundle, and leave no copy behind', async () => {
  const source = await server.createDatabase();
  await source.save(numbered(3));
  await source.save([revision('split', ['a']), revision('split', ['b'])], { new_edits: false });
  const bundle = await backUp(source);
  const env = { TMPDIR: tempFolder() };
  for (const [command, ...rest] of [['get', 'doc-1'], ['export'], ['conflicts', '--json']]) {
    const { code, stdout, stderr } = await runCli([command, bundle, ...rest], { env });
    assert.equal(code, 0, stderr);
    assert.equal(stdout, await succeed(command, source.url, ...rest));
  }
  assert.match((await runCli(['check', bundle], { env })).stdout, /no faults in 4 documents/);
  assert.deepEqual(readdirSync(env.TMPDIR), []);

  const { code, stderr } = await runCli(['compact', bundle]);
  assert.equal(code, 1);
  assert.match(stderr, /is a bundle/);
});

test('a bundle cannot be synced or followed', async () => {
  const source = await server.createDatabase();
  assert.equal((await runCli(['sync', source.url, newBundle()])).code, 2);
  assert.equal((await runCli(['replicate', source.url, newBundle(), '--live'])).code, 2);
});
