// A replica purges what its user may no longer see, and never an only copy.
import assert from 'node:assert/strict';
import { test } from 'node:test';

import { eventually, expectOk, freshName, runCli, startServer, tempFolder } from './harness.js';
import { cli, cliJson, exported, load } from './harness/commands.js';
import { edit, idsOf } from './harness/replication.js';

const server = await startServer({ config: '[chttpd_auth]\niterations = 10\n' });

const BY_TEAM = "function (doc) { write('role:' + doc.team); }";
const SECURITY = { members: { roles: ['staff'] }, document_access: BY_TEAM };

/** A database with `n1`, `n2` and `s1`, and a member of the north with a device. */
async function setUp() {
  const db = await server.createDatabase();
  await expectOk(db.put('/_security', SECURITY));
  await db.save([
    { _id: 'n1', team: 'north' },
    { _id: 'n2', team: 'north' },
    { _id: 's1', team: 'south' },
  ]);
  const name = freshName('worker');
  const path = `/_users/org.couchdb.user:${name}`;
  const join = async (/** @type {string[]} */ ...teams) => {
    const old = await server.get(path);
    const account = old.status === 200 ? old.json : { type: 'user', name, password: 'p' };
    await expectOk(server.put(path, { ...account, roles: ['staff', ...teams] }));
  };
  await join('north');
  const peer = db.as(name, 'p').url;
  const device = `${tempFolder()}#db`;
  const held = async () => (await exported(device)).map(({ _id }) => _id).join(' ');
  /** Gives the ids that the device then holds. @param {string[]} args */
  const run = async (...args) => {
    const { code, stderr } = await runCli([...args, '--create']);
    assert.ok(code === 0 || code === 3, stderr);
    return held();
  };
  const change = async (/** @type {string} */ id, /** @type {object} */ fields) =>
    cli(['put', device], { input: JSON.stringify({ ...(await cliJson(['get', device, id])), ...fields }) });
  return { db, peer, device, join, change, run, sync: () => run('sync', device, peer) };
}

test('a lost role purges without a tombstone, and its return brings everything back', async () => {
  const { db, device, join, sync } = await setUp();
  await load(device, [{ _id: 'mine', team: 'north' }]);
  assert.equal(await sync(), 'mine n1 n2');
  await join('south');
  assert.equal(await sync(), 's1');
  assert.equal(await sync(), 's1');
  assert.equal((await db.read()).doc_count, 4);
  await join('north', 'south');
  assert.equal(await sync(), 'mine n1 n2 s1');
  assert.equal((await db.read('/_rejected')).total_rows, 0);
});

test("a hand-over, by either side, and a new function purge too, and the function's removal undoes that", async () => {
  const { db, device, change, sync } = await setUp();
  await load(device, [{ _id: 'mine', team: 'north' }]);
  await sync();
  await edit(db, 'n1', { team: 'south' });
  await change('n2', { team: 'south' });
  assert.equal(await sync(), 'mine');
  assert.equal((await db.read('/n2')).team, 'south');

  await expectOk(db.put('/_security', { ...SECURITY, document_access: 'function (doc) {}' }));
  await eventually(async () => assert.equal(await sync(), ''));
  await expectOk(db.put('/_security', { members: SECURITY.members }));
  await eventually(async () => assert.equal(await sync(), 'mine n1 n2 s1'));
});

test('an edit that was not pushed stays, and is sent once the document is handed back', async () => {
  const { db, change, sync } = await setUp();
  await sync();
  await change('n1', { note: 'offline' });
  await edit(db, 'n1', { team: 'south' });
  assert.equal(await sync(), 'n1 n2');
  assert.equal(await sync(), 'n1 n2');

  await edit(db, 'n1', { team: 'north' });
  assert.equal(await sync(), 'n1 n2');
  assert.equal((await db.read('/n1', { conflicts: true }))._conflicts.length, 1);
  assert.equal(await sync(), 'n1 n2');
});

test('a document that had to wait is purged once a push shows that the peer has it', async () => {
  const { db, peer, device, join, change, run, sync } = await setUp();
  await sync();
  await change('n1', { note: 'offline' });
  await join();
  assert.equal(await run('replicate', peer, device), 'n1');
  await join('north');
  await run('replicate', device, peer);
  assert.equal((await db.read('/n1')).note, 'offline');
  assert.equal(await sync(), 'n1 n2');
});

test('a pull under a selector, with a push of everything, purges what this device wrote', async () => {
  const { peer, device, join, run } = await setUp();
  await load(device, [{ _id: 'mine', team: 'north', kind: 'visit' }]);
  const pull = () => run('replicate', peer, device, '--selector', '{"kind":"visit"}');
  await run('replicate', device, peer);
  await pull();
  await join();
  assert.equal(await pull(), '');
});

test('nothing is purged on a remote target, under an access function, or on request', async () => {
  const { peer, device, join, run } = await setUp();
  const [pushed, hub, backup, branch] = await Promise.all([1, 2, 3, 4].map(() => server.createDatabase()));
  await expectOk(hub.put('/_security', SECURITY));
  const copy = async () => {
    await cli(['replicate', peer, pushed.url]);
    for (const job of [
      { target: hub.name },
      { target: backup.name, keep_withdrawn: true },
      { target: branch.name },
    ])
      await expectOk(server.post('/_replicate', { source: peer, ...job }));
    return run('replicate', peer, device, '--keep-withdrawn');
  };
  await copy();
  await join();
  assert.equal(await copy(), 'n1 n2');
  for (const db of [pushed, hub, backup]) assert.deepEqual(await idsOf(db), ['n1', 'n2']);
  assert.deepEqual(await idsOf(branch), []);
});

test('a live pull follows a worker from one team to another, and keeps what only it holds', async () => {
  const { db, peer, join } = await setUp();
  const branch = await server.createDatabase();
  const job = { source: peer, target: branch.name, continuous: true };
  await expectOk(server.post('/_replicate', job));
  const comesTo = (/** @type {string[]} */ ...ids) =>
    eventually(async () => assert.deepEqual(await idsOf(branch), ids));
  await comesTo('n1', 'n2');
  await edit(db, 'n1', { team: 'south' });
  await comesTo('n2');
  await edit(branch, 'n2', { note: 'only here' });
  await join('south');
  await comesTo('n1', 'n2', 's1');
  await join();
  await comesTo('n2');
  await expectOk(server.post('/_replicate', { ...job, cancel: true }));
});
