// Syncs over links that keep breaking, and what attachments cost on the wire.
import assert from 'node:assert/strict';
import { randomBytes } from 'node:crypto';
import { readdirSync } from 'node:fs';
import { join } from 'node:path';
import { test } from 'node:test';

import {
  assertError,
  couchdb,
  eventually,
  expectOk,
  needsCouchdb,
  runCli,
  spawnCli,
  startServer,
  tempFolder,
} from './harness.js';
import { cuttingProxy, faultyProxy } from './harness/proxies.js';
import {
  addMember,
  assertSameContents,
  attachment,
  edit,
  idsOf,
  numbered,
  revision,
  succeed,
} from './harness/replication.js';

const [hub, device] = await Promise.all([
  startServer({ data: tempFolder(), config: '[chttpd_auth]\niterations = 10\n' }),
  startServer(),
]);

/** @param {object} request */
const replicate = (request) => expectOk(device.post('/_replicate', request));
/** @param {string} _id @param {Buffer} bytes */
const withPhoto = (_id, bytes) => ({ _id, _attachments: { 'photo.jpg': attachment(bytes, 'image/jpeg') } });
/** @param {import('./harness.js').Database} db @param {string} id @param {Buffer} body */
const putPhoto = (db, id, body) =>
  expectOk(db.put(`/${id}/photo.jpg`, undefined, { body, headers: { 'content-type': 'image/jpeg' } }));
/** The folders that hold pieces of transfers. @param {string} data */
const partials = (data) => readdirSync(join(data, 'attachments')).filter((name) => name.length > 18);

/** @param {import('node:test').TestContext} t */
async function setUp(t, limit = 200_000, server = /** @type {any} */ (hub)) {
  const [remote, local] = [await server.createDatabase(t), await device.createDatabase(t)];
  const proxy = await cuttingProxy(server, { test: t, limit });
  const url = proxy.urlOf(remote);
  const pull = { source: url, target: local.name };
  return { remote, local, link: proxy.link, url, pull, push: { source: local.name, target: url } };
}

test('5 MB photos go both ways through cuts every 200 kB, with no failure and little waste', async (t) => {
  const { remote, local, link, url } = await setUp(t);
  await putPhoto(remote, 'theirs', randomBytes(5_000_000));
  await putPhoto(local, 'ours', randomBytes(5_000_000));
  await Promise.all([remote.save(numbered(50, 'there')), local.save(numbered(50, 'here'))]);
  const folder = `${tempFolder()}#db`;
  await succeed('replicate', local.url, folder, '--create');

  const { code, stderr } = await runCli(['sync', folder, url]);
  assert.deepEqual([code, stderr], [0, '']);
  assert.ok(link.cuts >= 50 && link.bytes <= 1.3 * 10_000_000, JSON.stringify(link));
  await succeed('replicate', folder, local.url);
  await assertSameContents(local, remote);
  assert.deepEqual(partials(hub.data), []);
});

for (const stream of [true, false]) {
  test(`documents in bulk get through both ways without a retry (stream: ${stream})`, async (t) => {
    const { remote, local, url } = await setUp(t, 60_000);
    const noisy = (/** @type {string} */ prefix) =>
      numbered(1200, prefix).map((doc) => ({ ...doc, noise: randomBytes(300).toString('base64') }));
    await Promise.all([remote.save(noisy('there')), local.save(noisy('here'))]);
    const far = { url, stream };
    await replicate({ source: far, target: local.name, retries_per_request: 0 });
    await replicate({ source: local.name, target: far, retries_per_request: 0 });
    assert.deepEqual(await local.leaves(), await remote.leaves());
    assert.equal((await remote.read()).doc_count, 2400);
  });
}

test('a reply that is cut off anywhere in its head is asked for again', async (t) => {
  const { remote, local, link, pull } = await setUp(t, Infinity);
  await putPhoto(remote, 'a', randomBytes(20_000));
  const request = { ...pull, use_checkpoints: false, retries_per_request: 0 };
  for (const kept of [1, 4, 9, 11, 17, 40]) {
    // Only a connection that has worked is given another chance for free.
    await replicate({ ...request, doc_ids: ['none'] });
    link.cutReplyAfter = kept;
    await replicate({ ...request, doc_ids: ['none'] });
    assert.equal(link.cutReplyAfter, Infinity);
  }
  await replicate(request);
  await assertSameContents(local, remote);
});

test('a pull from CouchDB goes on by Range', needsCouchdb, async (t) => {
  const { remote, local, link, pull } = await setUp(t, 200_000, couchdb);
  const notes = attachment('line\n'.repeat(100_000), 'text/plain');
  const doc = withPhoto('a', randomBytes(2_000_000));
  await remote.save([{ ...doc, _attachments: { notes, ...doc._attachments } }, ...numbered(20)]);
  await replicate({ ...pull, retries_per_request: 0 });
  assert.ok(link.bytes <= 1.3 * 2_000_000, `${link.bytes} bytes`);
  await assertSameContents(local, remote);
});

for (const direction of ['pull', 'push']) {
  test(`a ${direction} that ended at 90% is taken up there by the next command`, async (t) => {
    const { remote, local, link, url } = await setUp(t, Infinity);
    const folder = `${tempFolder()}#db`;
    await putPhoto(direction === 'pull' ? remote : local, 'a', randomBytes(2_000_000));
    await succeed('replicate', local.url, folder, '--create');
    const args = direction === 'pull' ? ['replicate', url, folder] : ['replicate', folder, url];
    link.budget = 1_800_000;
    const first = spawnCli(args);
    await eventually(() => first.output.stderr.includes('connection'));
    first.child.kill('SIGINT');
    assert.equal((await first.finished).code, 130);
    if (direction === 'push') await hub.restart();

    link.budget = Infinity;
    await succeed(...args);
    assert.ok(link.bytes < 2_100_000, `${link.bytes} bytes`);
    await succeed('replicate', folder, local.url);
    await assertSameContents(local, remote);
  });
}

test('an upload gets through a proxy that passes on only whole requests', async (t) => {
  const [remote, local] = [await hub.createDatabase(t), await device.createDatabase(t)];
  const buffering = await faultyProxy(hub, () => {}, { test: t });
  const cutting = await cuttingProxy({ url: hub.url, port: buffering.port }, { test: t });
  await putPhoto(local, 'a', randomBytes(700_000));
  await replicate({ source: local.name, target: cutting.urlOf(remote), retries_per_request: 0 });
  await assertSameContents(remote, local);
});

test('documents pass attachments that are stuck, and the checkpoint does not', async (t) => {
  const [remote, local] = [await hub.createDatabase(t), await device.createDatabase(t)];
  let isStuck = true;
  const hold = (/** @type {{path: string}} */ { path }) =>
    isStuck && path.includes('photo.jpg') ? new Promise(() => {}) : undefined;
  const proxy = await faultyProxy(hub, hold, { test: t });
  await remote.save(Array.from({ length: 30 }, (_, n) => withPhoto(`photo-${n}`, randomBytes(20_000))));
  await remote.save(numbered(200));
  const pull = { source: proxy.urlOf(remote), target: local.name, worker_batch_size: 2 };
  const { _local_id: id } = await replicate({ ...pull, continuous: true, checkpoint_interval: 0 });
  await eventually(async () => (await local.read()).doc_count === 200);
  await replicate({ replication_id: id, cancel: true });

  isStuck = false;
  await replicate(pull);
  await assertSameContents(local, remote);
});

test("a sync's second direction neither waits for the first one's attachments nor sends its documents back", async (t) => {
  const [remote, local] = [await hub.createDatabase(t), await device.createDatabase(t)];
  let release = () => {};
  const released = new Promise((resolve) => (release = () => resolve(undefined)));
  const proxy = await faultyProxy(hub, ({ path }) => (path.includes('photo.jpg') ? released : undefined), {
    test: t,
  });
  await putPhoto(remote, 'a', randomBytes(20_000));
  await remote.save(
    numbered(100, 'there').map((doc) => ({ ...doc, noise: randomBytes(200).toString('hex') })),
  );
  await local.save(numbered(3, 'here'));
  const folder = `${tempFolder()}#db`;
  await succeed('replicate', local.url, folder, '--create');

  const sync = spawnCli(['sync', proxy.urlOf(remote), folder]);
  await eventually(async () => (await remote.read()).doc_count === 104);
  release();
  assert.equal((await sync.finished).code, 0);
  assert.ok(proxy.requests.every(({ body }) => body.length < 2000));
  await succeed('diff', folder, remote.url);
});

for (const stream of [true, false]) {
  test(`a resolved conflict never shows as deleted while the winner's photo travels (stream: ${stream})`, async (t) => {
    const [remote, local] = [await hub.createDatabase(t), await device.createDatabase(t)];
    /** @param {import('./harness.js').Database} db @param {object[]} docs */
    const store = (db, docs) => expectOk(db.post('/_bulk_docs', { docs, new_edits: false }));
    await store(local, [revision('a', ['loser', 'root'])]);
    await store(remote, [
      revision('a', ['winner', 'root'], withPhoto('a', randomBytes(50_000))),
      revision('a', ['closed', 'loser', 'root'], { _deleted: true }),
      revision('b', ['root']),
    ]);
    let release = () => {};
    const released = new Promise((resolve) => (release = () => resolve(undefined)));
    t.after(release);
    const proxy = await faultyProxy(hub, ({ path }) => (path.includes('photo.jpg') ? released : undefined), {
      test: t,
    });
    const pull = replicate({ source: { url: proxy.urlOf(remote), stream }, target: local.name });
    await eventually(async () => (await local.get('/b')).status === 200);
    assert.equal((await local.read('/a'))._rev, '2-loser');
    release();
    await pull;
    await assertSameContents(local, remote);
  });
}

test('a live sync carries photos and documents both ways through the cuts', async (t) => {
  const { remote, local, link, url } = await setUp(t);
  const folder = `${tempFolder()}#db`;
  await Promise.all([putPhoto(local, 'ours', randomBytes(1_000_000)), local.save(numbered(20, 'here'))]);
  await succeed('replicate', local.url, folder, '--create');
  const sync = spawnCli(['sync', folder, url, '--live']);
  await eventually(async () => (await remote.read()).doc_count === 21);
  await Promise.all([putPhoto(remote, 'theirs', randomBytes(1_000_000)), remote.save(numbered(20, 'there'))]);
  const { update_seq: end } = await remote.read();
  await eventually(async () => (await remote.get('/_local_docs?include_docs=true')).text.includes(end));
  sync.child.kill('SIGINT');
  assert.deepEqual([(await sync.finished).code, link.bytes < 1.3 * 2_000_000], [0, true]);
  await succeed('diff', folder, remote.url);
});

for (const direction of /** @type {const} */ (['pull', 'push'])) {
  test(`content travels once, whatever documents have it (${direction})`, async (t) => {
    const setting = await setUp(t, Infinity);
    const { link } = setting;
    const [from, to] =
      direction === 'pull' ? [setting.remote, setting.local] : [setting.local, setting.remote];
    const photo = randomBytes(300_000);
    const twice = { _id: 'twice', _attachments: { a: attachment(photo), b: attachment(photo) } };
    await from.save([twice, ...numbered(10).map(({ _id }) => withPhoto(_id, photo))]);
    await replicate(setting[direction]);
    assert.ok(link.bytes < 340_000, `${link.bytes} bytes`);

    link.bytes = 0;
    await from.save([withPhoto('later', photo)]);
    await edit(from, 'doc-0', { edited: true });
    await replicate(setting[direction]);
    assert.ok(link.bytes < 8000, `${link.bytes} bytes`);
    await assertSameContents(to, from);
    assert.equal((await to.post('/_check', {})).json.ok, true);
  });
}

test('a member who names hidden content by its hash has to send it', async (t) => {
  const { remote, local, link } = await setUp(t, Infinity);
  const { name, password } = await addMember(hub);
  const security = {
    members: { names: [name] },
    document_access: "function (doc) { write('user:' + doc.owner); }",
  };
  await expectOk(remote.put('/_security', security));
  const photo = randomBytes(100_000);
  await remote.save([{ ...withPhoto('hidden', photo), owner: 'another' }]);
  const proxy = await cuttingProxy(hub, { test: t, limit: Infinity });
  const push = { source: local.name, target: proxy.urlOf(remote.as(name, password)) };

  // With too little budget for the bytes, the claim is all that arrives.
  await local.save([{ ...withPhoto('claimed', photo), owner: name }]);
  proxy.link.budget = 50_000;
  assertError(
    await device.post('/_replicate', { ...push, retries_per_request: 0 }),
    502,
    'connection_failed',
  );
  assert.deepEqual(await idsOf(remote), ['hidden']);

  Object.assign(proxy.link, { budget: Infinity });
  await replicate(push);
  Object.assign(proxy.link, { bytes: 0 });
  await local.save([{ ...withPhoto('own copy', photo), owner: name }]);
  await replicate(push);
  assert.deepEqual(await idsOf(remote), ['claimed', 'hidden', 'own copy']);
  assert.ok(proxy.link.bytes < 8000 && link.bytes === 0);
});

test('bytes that were damaged on the way are never stored', async (t) => {
  const [remote, local] = [await hub.createDatabase(t), await device.createDatabase(t)];
  const faults = { down: 1, up: 1 };
  const damage = (/** @type {{path: string, body: Buffer}} */ { path, body }) => {
    if (path.includes('transfer=') && faults.up-- > 0) body[100] ^= 1;
    return path.includes('photo.jpg') && faults.down-- > 0
      ? { status: 200, body: 'x'.repeat(50_000) }
      : undefined;
  };
  const url = (await faultyProxy(hub, damage, { test: t })).urlOf(remote);
  await putPhoto(remote, 'theirs', randomBytes(50_000));
  await putPhoto(local, 'ours', randomBytes(50_000));
  await replicate({ source: url, target: local.name });
  await replicate({ source: local.name, target: url });
  assert.ok(faults.down <= 0 && faults.up < 0);
  await assertSameContents(local, remote);
});

test('uploads are checked, and only so many that are unfinished are kept', async () => {
  const server = await startServer({ data: tempFolder() });
  const db = await server.createDatabase();
  /** @param {string} query */
  const upload = (query, more = {}) =>
    db.post(`/_stream?${query}`, undefined, {
      body: Buffer.from('0123456789'),
      headers: { 'content-type': 'application/vnd.coppice.upload' },
      ...more,
    });
  assertError(await upload('transfer=a&length=20&offset=0', { auth: null }), 401, 'unauthorized');
  assertError(await upload('transfer=a&offset=0'), 400, 'bad_request', /length/);
  assertError(await upload('transfer=a&length=5&offset=6'), 400, 'bad_request', /offset/);
  assertError(await upload('transfer=a&length=5&offset=0'), 400, 'bad_request', /not a Coppice stream/);
  assertError(await upload('transfer=a&length=999999999999999&offset=0'), 413, 'too_large');
  assertError(await upload('transfer=a&length=20&offset=10'), 409, 'conflict');
  for (let n = 0; n < 70; ++n) assert.equal((await upload(`transfer=${n}&length=30&offset=0`)).status, 200);
  assert.equal(partials(server.data).length, 64);
  assert.equal((await upload('transfer=69&length=30&offset=10')).status, 200);
  const pieces = () =>
    partials(server.data).flatMap((name) => readdirSync(join(server.data, 'attachments', name)));
  assert.equal((await upload('transfer=69&length=30&offset=3', { body: Buffer.from('again') })).status, 200);
  assert.equal(pieces().length, 64);
  await server.stop();
});
