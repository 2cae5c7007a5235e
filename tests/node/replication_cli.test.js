// `coppice replicate` and `coppice sync`.
import assert from 'node:assert/strict';
import { execFileSync } from 'node:child_process';
import { createHash, createPublicKey } from 'node:crypto';
import { existsSync, readFileSync } from 'node:fs';
import { join } from 'node:path';
import { test } from 'node:test';

import {
  assertError,
  eventually,
  needsFolder,
  runCli,
  spawnCli,
  startServer,
  tempFolder,
} from './harness.js';
import { faultyProxy, tlsProxy } from './harness/proxies.js';
import { assertSameContents, fillWithHardCases, idsOf, numbered } from './harness/replication.js';

const server = await startServer();

/** Runs a command that must succeed, and gives its JSON. @param {string[]} args */
async function succeed(...args) {
  const { code, stdout, stderr } = await runCli([...args, '--json']);
  assert.deepEqual([code, stderr], [0, '']);
  return JSON.parse(stdout);
}

test('a database goes through two folders and back, with names taken from the other side', async () => {
  const [source, target] = [await server.createDatabase(), server.database()];
  await fillWithHardCases(source);
  const [first, second] = [join(tempFolder(), 'new'), tempFolder()];
  await succeed('replicate', source.url, first, '--create');
  await succeed('replicate', first, `${first}/.#copy`, '--create');
  await succeed('replicate', `${first}#copy`, second, '--create', '--no-stream');
  await succeed('replicate', second, target.url, '--create');
  await assertSameContents(target, source);

  const { code, stderr } = await runCli(['replicate', first, second]);
  assert.deepEqual([code, /Say which database/.test(stderr)], [1, true]);
});

test('sync copies both ways, prints a summary without progress or passwords, and creates either side', async () => {
  const [a, b, c] = [await server.createDatabase(), await server.createDatabase(), server.database()];
  await Promise.all([a.save(numbered(2, 'a')), b.save(numbered(3, 'b'))]);
  const { code, stdout, stderr } = await runCli(['sync', a.url, b.url]);
  const [left, right] = [a.as().url, b.as().url];
  assert.deepEqual(
    [code, stdout, stderr],
    [0, `${left} -> ${right}: 2 copied\n${right} -> ${left}: 3 copied\n`, ''],
  );
  await succeed('sync', c.url, a.url, '--create');
  await assertSameContents(c, b);
});

test('--ids and --selector choose documents', async () => {
  const [source, target] = [await server.createDatabase(), await server.createDatabase()];
  await source.save(numbered(9));
  await succeed('replicate', '--ids', 'doc-1,doc-2', source.url, target.url);
  await succeed('replicate', source.url, target.url, '--selector', '{"n": {"$gt": 7}}');
  assert.deepEqual(await idsOf(target), ['doc-1', 'doc-2', 'doc-8']);
});

test('a refused document is named, and fails the command', async () => {
  const [source, target] = [await server.createDatabase(), await server.createDatabase()];
  await source.save(numbered(3));
  await target.save([
    { _id: '_design/v', validate_doc_update: 'function (d) { if (d.n == 1) throw({forbidden: "odd"}); }' },
  ]);
  const { code, stdout, stderr } = await runCli(['replicate', source.url, target.url, '--json']);
  const result = JSON.parse(stdout);
  assert.deepEqual(
    [code, result.ok, result.docs_written, result.directions[0].refused[0].id],
    [3, false, 2, 'doc-1'],
  );
  assert.match(stderr, /"doc-1" 1-\w+ was not copied to .*: forbidden: odd/);
});

test('failures name their cause, keep passwords out, and leave no folder behind', needsFolder, async () => {
  const db = await server.createDatabase();
  const nowhere = join(tempFolder(), 'nowhere');
  /** @type {[string[], RegExp][]} */
  const cases = [
    [[db.url, server.database().url], /could not open .*--create/],
    [[db.as('admin', 'secret-not').url, db.url], /unauthorized/],
    [[db.url.replace('http://', ''), db.url], /URL/],
    [[nowhere, db.url, '--create'], /no data folder/],
    [[db.url, nowhere], /no data folder/],
    [[db.url, `${server.data}#copy`], /in use by/],
    [[db.url, db.url, '--selector', '{'], /--selector must be JSON/],
  ];
  for (const [args, message] of cases) {
    const { code, stdout, stderr } = await runCli(['replicate', ...args]);
    assert.equal(code, 1, stderr);
    assert.match(stderr, message);
    assert.doesNotMatch(stdout + stderr, /secret/);
  }
  assert.equal(existsSync(nowhere), false);
});

test('Ctrl-C stops at a checkpoint, from which the next run goes on', async (t) => {
  const [source, target] = [await server.createDatabase(), await server.createDatabase()];
  await source.save(numbered(1500));
  let stall = true;
  const rule = (/** @type {{path: string}} */ { path }) =>
    stall && path.includes('since=1000-') ? new Promise(() => {}) : undefined;
  const proxy = await faultyProxy(server, rule, { test: t });
  const args = ['replicate', proxy.urlOf(source), target.url, '--no-stream'];
  const run = spawnCli(args);
  await eventually(async () => (await target.read('/_local_docs')).rows.length === 1);
  run.child.kill('SIGINT');
  assert.equal((await run.finished).code, 130);
  stall = false;
  assert.equal((await succeed(...args)).missing_checked, 500);
});

test('a live sync goes on through a restart of the server', async () => {
  const [a, b] = [await server.createDatabase(), await server.createDatabase()];
  const run = spawnCli(['sync', a.url, b.url, '--live']);
  await a.save([{ _id: 'before' }]);
  await eventually(() => assertSameContents(b, a));
  await server.restart();
  await Promise.all([a.save([{ _id: 'a' }]), b.save([{ _id: 'b' }])]);
  await eventually(() => assertSameContents(b, a));
  run.child.kill('SIGINT');
  assert.equal((await run.finished).code, 0);
  assert.equal((await succeed('sync', a.url, b.url)).docs_written, 0);
});

test('a certificate must be trusted, and must match a pinned key', async (t) => {
  const [source, target] = [await server.createDatabase(), await server.createDatabase()];
  await source.save(numbered(3));
  const [keyFile, certificateFile] = ['key.pem', 'cert.pem'].map((name) => join(tempFolder(), name));
  const request = 'req -x509 -newkey ec -pkeyopt ec_paramgen_curve:prime256v1 -nodes -subj /CN=test';
  const names = ['-addext', 'subjectAltName=IP:127.0.0.1'];
  execFileSync('openssl', [...request.split(' '), ...names, '-keyout', keyFile, '-out', certificateFile], {
    stdio: 'ignore',
  });
  const [key, cert] = [keyFile, certificateFile].map((file) => readFileSync(file, 'utf8'));
  const url = (await tlsProxy(server, { key, cert }, { test: t })).urlOf(source).replace('http:', 'https:');

  const untrusted = await runCli(['replicate', url, target.url]);
  assert.deepEqual([untrusted.code, /certificate/.test(untrusted.stderr)], [1, true]);
  await succeed('replicate', url, target.url, '--ca', certificateFile);
  await assertSameContents(target, source);

  /** @param {Buffer | string} publicKey */
  const pinning = (publicKey) => {
    const pin = `sha256//${createHash('sha256').update(publicKey).digest('base64')}`;
    return server.post('/_replicate', {
      source: { url, trusted_roots: cert, pinned_keys: pin },
      target: target.name,
    });
  };
  assert.equal((await pinning(createPublicKey(key).export({ type: 'spki', format: 'der' }))).status, 200);
  assertError(await pinning('another key'), 502, 'connection_failed', /pinned/);
});
