// Replicas that leave attachments on the server.
import assert from 'node:assert/strict';
import { randomBytes } from 'node:crypto';
import { join } from 'node:path';
import { test } from 'node:test';

import { ADMIN, assertError, eventually, expectOk, runCli, startServer, tempFolder } from './harness.js';
import { cli, cliJson } from './harness/commands.js';
import { cuttingProxy } from './harness/proxies.js';
import { assertSameContents, attachment, edit, idsOf } from './harness/replication.js';

const [hub, device] = await Promise.all([startServer(), startServer()]);
const photos = { a: randomBytes(300_000), b: randomBytes(20_000) };

/** @param {object} request */
const replicate = (request) => expectOk(device.post('/_replicate', request));
/** @param {import('./harness.js').Database} db */
async function compact(db) {
  await expectOk(db.post('/_compact', {}));
  await eventually(async () => !(await db.read()).compact_running);
}
/** @param {import('./harness.js').Database} db */
async function countLeft(db) {
  const report = await expectOk(db.post('/_check', {}));
  assert.deepEqual(report.faults, []);
  return report.attachments_elsewhere ?? 0;
}
/** @param {import('./harness.js').Database} db @param {string} id */
const photoOf = async (db, id) => (await db.read(`/${id}?attachments=true`))._attachments.photo.data;

/** @param {import('node:test').TestContext} t */
async function setUp(t) {
  const [remote, local] = [await hub.createDatabase(t), await device.createDatabase(t)];
  await remote.save([
    ...Object.entries(photos).map(([_id, bytes]) => ({ _id, _attachments: { photo: attachment(bytes) } })),
    { _id: 'small', _attachments: { note: attachment('tiny') } },
  ]);
  const proxy = await cuttingProxy(hub, { test: t });
  const url = proxy.urlOf(remote);
  const pull = () => replicate({ source: url, target: local.name, lazy_attachments: true });
  const push = () => replicate({ source: local.name, target: url });
  await pull();
  return { remote, local, link: proxy.link, url, pull, push };
}

test('an attachment is fetched when it is first opened, and then kept', async (t) => {
  const { remote, local, link } = await setUp(t);
  assert.ok(link.bytes < 10_000, `${link.bytes} bytes`);
  assert.deepEqual(await local.read('/a'), await remote.read('/a'));
  await compact(local);
  assert.equal(await countLeft(local), 2);

  link.budget = 0;
  assertError(await local.get('/a/photo'), 503, 'attachment_elsewhere', /`photo` of `a`.*connection/);
  assert.equal((await local.get('/small/note')).text, 'tiny');
  link.budget = Infinity;
  assert.equal((await local.get('/a/photo')).status, 200);
  link.budget = 0;
  assert.equal(await photoOf(local, 'a'), photos.a.toString('base64'));
  assert.equal(await countLeft(local), 1);
});

test('an edit reaches the server without the bytes, though the server has moved on', async (t) => {
  const { remote, local, link, push, pull } = await setUp(t);
  await edit(local, 'a', { here: true });
  await edit(remote, 'a', { there: true });
  await Promise.all([compact(local), compact(remote)]);
  assert.equal((await push()).history[0].docs_written, 1);
  await pull();
  assert.ok(link.bytes < 20_000, `${link.bytes} bytes`);

  const revs = (await local.leaves()).get('a');
  await expectOk(local.post('/_conflicts/a', { revs, pick: revs?.[0] }));
  await push();
  assert.equal(await countLeft(local), 2);
  await assertSameContents(local, remote);
});

test('a third database gets a revision only with its bytes', async (t) => {
  const { remote, local, link } = await setUp(t);
  for (const stream of [true, false]) {
    const third = await hub.createDatabase(t);
    const onward = { source: local.name, target: { url: third.url, stream }, retries_per_request: 1 };
    if (stream) {
      link.budget = 0;
      assertError(await device.post('/_replicate', onward), 503, 'attachment_elsewhere');
      assert.deepEqual(await idsOf(third), ['small']);
      link.budget = Infinity;
    }
    await replicate(onward);
    await assertSameContents(third, remote);
  }
});

test('bytes that the server has dropped are reported, and hold up nothing else', async (t) => {
  const { remote, local, push } = await setUp(t);
  await edit(remote, 'b', { _attachments: {} });
  await compact(remote);
  assertError(await local.get('/b/photo'), 410, 'attachment_gone');
  await edit(local, 'b', { here: true });
  await local.save([{ _id: 'next' }]);
  const { docs_written: written, doc_write_failures: failures } = (await push()).history[0];
  assert.deepEqual([written, failures], [1, 1]);

  await edit(local, 'b', { _attachments: {} });
  await compact(local);
  assert.equal(await countLeft(local), 1);
});

test('the commands fetch what they need, with a password that the folder does not hold', async (t) => {
  const { remote, url } = await setUp(t);
  const [folder, bundle] = [`${tempFolder()}#db`, join(tempFolder(), 'all.coppice')];
  await cli(['sync', folder, url, '--create', '--lazy-attachments']);
  assert.match(await cli(['check', folder]), /no faults[^]*2 attachments left on the server/);
  assert.match(await cli(['export', folder, '--stubs']), /"stub":true/);
  const stranger = { env: { COPPICE_PASSWORD: undefined, HOME: tempFolder() } };
  const refused = await runCli(['export', folder], stranger);
  assert.deepEqual([refused.code, /left on the server/.test(refused.stderr)], [1, true]);

  const env = { COPPICE_PASSWORD: ADMIN.password };
  assert.ok(
    (await cli(['export', folder, '--selector', '{"_id":"b"}'], { env })).includes(
      photos.b.toString('base64'),
    ),
  );
  await cli(['replicate', folder, bundle], { env });
  const restored = await hub.createDatabase(t);
  await cliJson(['replicate', bundle, restored.url]);
  await assertSameContents(restored, remote);
});

test('the option is refused where it could leave nothing', async (t) => {
  const { local, url } = await setUp(t);
  /** @param {object} request */
  const ask = (request) => device.post('/_replicate', { ...request, lazy_attachments: true });
  assertError(await ask({ source: local.name, target: url }), 400, 'bad_request', /pulling/);
  assertError(
    await ask({ source: { url, stream: false }, target: local.name }),
    400,
    'bad_request',
    /Coppice/,
  );
});
