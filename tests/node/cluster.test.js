// Several nodes on one MongoDB. The rest of the HTTP tests run on a single one with TEST_STORE=mongodb.
import assert from 'node:assert/strict';
import { randomBytes } from 'node:crypto';
import { after, describe, test } from 'node:test';

import { MongoClient } from 'mongodb';

import {
  assertError,
  eventually,
  expectOk,
  freshName,
  newStore,
  runCli,
  startServer,
  tempFolder,
} from './harness.js';
import { cuttingProxy } from './harness/proxies.js';

const range = (count) => Array.from({ length: count }, (_, index) => index);
const BY_N = {
  _id: '_design/d',
  views: { n: { map: 'function (doc) { emit(doc.n, doc.n); }', reduce: '_sum' } },
};

describe('a cluster', { skip: process.env.MONGODB_URL ? false : 'MONGODB_URL is not set' }, async () => {
  if (!process.env.MONGODB_URL) return;
  const store = newStore();
  const mongodb = new MongoClient(store);
  after(() => mongodb.close());
  const nodes = await Promise.all([startServer({ store }), startServer({ store })]);
  const [one, other] = nodes;

  /** A new database, through each of the nodes. */
  async function createDatabase(through = nodes) {
    const { name } = await through[0].createDatabase();
    return through.map((node) => node.database(name));
  }

  /** A node whose commands alone meet MongoDB's fail point. */
  async function startFaultyNode() {
    const appName = freshName('node');
    const node = await startServer({ store: `${store}&appName=${appName}` });
    const fail = (mode, data) =>
      mongodb.db('admin').command({ configureFailPoint: 'failCommand', mode, data: { ...data, appName } });
    return { node, fail };
  }

  test('each node reads at once what the other has acknowledged', async () => {
    const dbs = await createDatabase();
    await dbs[0].save([BY_N]);
    let rev;
    for (const n of range(20)) {
      const [writer, reader] = n % 2 ? dbs : [dbs[1], dbs[0]];
      ({ rev } = await expectOk(writer.put('/a', { _rev: rev, n })));
      await expectOk(writer.put('/_local/mark', { n }));
      assert.equal((await reader.read('/_local/mark')).n, n);
      assert.equal((await reader.read('/a'))._rev, rev);
      assert.match((await reader.read()).update_seq, new RegExp(`^${n + 2}-`));
      assert.deepEqual((await reader.read('/_design/d/_view/n')).rows, [{ key: null, value: n }]);
    }
  });

  test('an upload that breaks off on one node goes on at another', async (t) => {
    const [db] = await createDatabase();
    const device = await startServer();
    const local = await device.createDatabase();
    const body = randomBytes(1_500_000);
    await expectOk(local.put('/a/photo', undefined, { body }));
    let turn = 0;
    const inTurn = {
      url: one.url,
      get port() {
        return nodes[turn++ % 2].port;
      },
    };
    const { link, urlOf } = await cuttingProxy(inTurn, { test: t });
    await expectOk(device.post('/_replicate', { source: local.name, target: urlOf(db) }));
    assert.ok(body.equals((await db.get('/a/photo')).bytes));
    assert.ok(link.bytes < 2 * body.length, `${link.bytes} bytes`);
    await device.stop();
  });

  test('a database that is deleted and made again is new on every node', async () => {
    const [here, there] = await createDatabase();
    await there.save([{ _id: 'old' }]);
    const feed = await there.stream('GET', '/_changes?feed=continuous&since=now');
    await expectOk(here.delete());
    assertError(await there.get('/old'), 404, 'not_found', 'Database does not exist.');
    assert.ok((await feed.json()).last_seq);
    await expectOk(here.put());
    await there.save([{ _id: 'new' }]);
    assert.deepEqual([...(await here.leaves()).keys()], ['new']);
    assert.ok((await expectOk(other.get('/_all_dbs'))).includes(here.name));
  });

  test('writers on both nodes share one order, which a feed on either follows', async () => {
    const dbs = await createDatabase();
    const feeds = await Promise.all(dbs.map((db) => db.stream('GET', '/_changes?feed=continuous')));
    await Promise.all(
      range(8).map(async (writer) => {
        for (const n of range(15)) await expectOk(dbs[writer % 2].put(`/${writer}-${n}`, {}));
      }),
    );
    for (const feed of feeds) {
      for (const n of range(120)) assert.equal(parseInt((await feed.json()).seq), n + 1);
      feed.close();
    }
    const rivals = await Promise.all(range(8).map((n) => dbs[n % 2].put('/contested', { n })));
    assert.deepEqual(rivals.map(({ status }) => status).sort(), [201, ...Array(7).fill(409)]);
  });

  test('`pending` and `offset` count what the other node has changed', async () => {
    const [here, there] = await createDatabase();
    const saved = await here.save(range(600).map((n) => ({ _id: String(1000 + n) })));
    const counts = async () => [
      (await there.read('/_changes', { limit: 1 })).pending,
      (await there.read('/_all_docs', { startkey: '"1500"', limit: 0 })).offset,
    ];
    assert.deepEqual(await counts(), [599, 500]);
    await here.save(saved.slice(0, 100).map(({ id, rev }) => ({ _id: id, _rev: rev, _deleted: true })));
    assert.deepEqual(await counts(), [599, 400]);
  });

  test('users, cookies, rules and settings hold on the other node at once', async () => {
    const [here, there] = await createDatabase();
    const name = freshName('nurse');
    const path = `/_users/org.couchdb.user:${name}`;
    const account = { type: 'user', name, roles: [] };
    await expectOk(one.put('/_node/_local/_config/chttpd_auth/iterations', '10'));
    assert.equal((await other.get('/_node/_local/_config/chttpd_auth/iterations')).json, '10');
    const { rev } = await expectOk(one.put(path, { ...account, password: 'first' }));
    const session = await one.as().post('/_session', { name, password: 'first' });
    const withCookie = { auth: null, headers: { cookie: session.headers['set-cookie'][0].split(';')[0] } };

    assertError(await there.get('', withCookie), 403, 'forbidden');
    await expectOk(here.put('/_security', { members: { names: [name] } }));
    await expectOk(there.put('/a', {}, withCookie));
    await here.save([{ _id: '_design/v', validate_doc_update: 'function () { throw({forbidden: "no"}); }' }]);
    assertError(await there.put('/b', {}, withCookie), 403, 'forbidden', 'no');
    await expectOk(one.put(path, { ...account, _rev: rev, password: 'second' }));
    assertError(await there.get('', withCookie), 401, 'unauthorized');
    assert.equal((await one.get()).json.uuid, (await other.get()).json.uuid);
  });

  test('settings changed on both nodes at once are all kept', async () => {
    await Promise.all(
      range(10).map((n) => expectOk(nodes[n % 2].put(`/_node/_local/_config/kept/${n}`, 'yes'))),
    );
    for (const node of nodes)
      assert.equal(Object.keys((await node.get('/_node/_local/_config/kept')).json).length, 10);
  });

  test('nodes that start together make one admin', async () => {
    const options = { store: newStore(), env: { COPPICE_USER: undefined, COPPICE_PASSWORD: undefined } };
    const pair = await Promise.all([startServer(options), startServer(options)]);
    const passwords = pair.flatMap((node) => /password: (\S+)/.exec(node.output)?.[1] ?? []);
    assert.equal(passwords.length, 1);
    for (const node of pair) await expectOk(node.as('admin', passwords[0]).get('/_all_dbs'));
    await Promise.all(pair.map((node) => node.stop()));
  });

  test('a live query and `_db_updates` hear of the other node', async () => {
    const updates = await other.stream('GET', '/_db_updates?feed=continuous&since=now');
    const [here, there] = await createDatabase();
    await here.save([BY_N]);
    const types = [];
    while (types.length < 2) {
      const { db_name, type } = await updates.json();
      if (db_name === here.name) types.push(type);
    }
    assert.deepEqual(types, ['created', 'updated']);
    updates.close();

    const live = await there.stream('GET', '/_design/d/_view/n?feed=eventsource');
    const next = async () => {
      for (let line; (line = await live.line()) !== undefined;) {
        if (line.startsWith('data: {')) return JSON.parse(line.slice(6)).rows;
      }
    };
    assert.deepEqual(await next(), []);
    await here.save([{ n: 7 }]);
    await here.read('/_design/d/_view/n');
    assert.deepEqual(await next(), [{ key: null, value: 7 }]);
    live.close();
  });

  test('values past 16 MB, and attachments that outlive one of their documents, come back whole', async () => {
    const [here, there] = await createDatabase();
    await expectOk(one.put('/_node/_local/_config/couchdb/max_document_size', '30000000'));
    const text = randomBytes(9_000_000).toString('hex');
    await expectOk(there.put('/large', { text }));
    assert.ok((await here.read('/large')).text === text);

    const bytes = randomBytes(17_000_000);
    const { rev } = await expectOk(here.request('PUT', '/a/file', { body: bytes }));
    await expectOk(there.request('PUT', '/b/file', { body: bytes }));
    await expectOk(here.post('/_purge', { a: [rev] }));
    assert.ok((await here.get('/b/file')).bytes.equals(bytes));
    const part = await there.get('/b/file', { headers: { range: 'bytes=1048570-1048580' } });
    assert.deepEqual(part.bytes, bytes.subarray(1048570, 1048581));
  });

  test('a write that is too large for one transaction is saved in order, with its own conflicts', async () => {
    const [here, there] = await createDatabase();
    const docs = [...range(10_000).map((n) => ({ _id: `d${n}` })), { _id: 'last' }, { _id: 'd7' }];
    const rows = await expectOk(here.post('/_bulk_docs', { docs }));
    assert.deepEqual(
      rows.filter((row) => !row.ok),
      [{ id: 'd7', error: 'conflict', reason: 'Document update conflict.' }],
    );
    const { results } = await there.read('/_changes', { descending: true, limit: 2 });
    assert.deepEqual(
      results.map(({ id, seq }) => [id, parseInt(seq)]),
      [
        ['last', 10_001],
        ['d9999', 10_000],
      ],
    );
  });

  test('members follow what they may see, whichever node wrote it', async () => {
    const [here, there] = await createDatabase();
    const name = freshName('nurse');
    await expectOk(
      one.put(`/_users/org.couchdb.user:${name}`, { type: 'user', name, roles: [], password: 'p' }),
    );
    await here.save([{ _id: 'early', owner: name }, { _id: 'hidden' }]);
    const document_access = 'function (doc) { write("user:" + doc.owner); }';
    await expectOk(there.put('/_security', { members: { names: [name] }, document_access }));
    const feed = await there.as(name, 'p').stream('GET', '/_changes?feed=continuous&heartbeat=60000');
    assert.equal((await feed.json()).id, 'early');
    await here.save([{ _id: 'hidden too' }, { _id: 'late', owner: name }]);
    assert.equal((await feed.json()).id, 'late');
    feed.close();
    assertError(await here.as(name, 'p').get('/hidden'), 404, 'not_found');
  });

  test('both nodes may build one view under writes', async () => {
    const dbs = await createDatabase();
    const padded = {
      views: { n: { map: 'function (doc) { emit([doc.n, Array(600).join("x")], 1); }', reduce: '_sum' } },
    };
    await dbs[0].save([{ _id: '_design/d', ...padded }]);
    for (const round of range(3)) {
      await dbs[round % 2].save(range(1500).map((n) => ({ n })));
      for (const { rows } of await Promise.all(dbs.map((db) => db.read('/_design/d/_view/n'))))
        assert.equal(rows[0].value, 1500 * (round + 1));
    }
    assert.equal((await dbs[1].read('/_design/d/_view/n', { reduce: false })).rows.length, 4500);
  });

  test('a write is applied once, whatever becomes of its transaction or of the reply to its commit', async () => {
    const { node, fail } = await startFaultyNode();
    const [db, seen] = await createDatabase([node, one]);
    const lostMajority = {
      code: 64,
      errmsg: 'waiting for replication timed out',
      errInfo: { wtimeout: true },
    };
    const faults = [
      { failCommands: ['findAndModify'], errorCode: 112 },
      { failCommands: ['findAndModify'], closeConnection: true },
      { failCommands: ['commitTransaction'], closeConnection: true },
      { failCommands: ['commitTransaction'], errorCode: 251 },
      { failCommands: ['commitTransaction'], writeConcernError: lostMajority },
    ];
    let rev;
    for (const [index, fault] of faults.entries()) {
      await fail({ times: 3 }, fault);
      const _attachments = { f: index === 0 ? { data: btoa('kept') } : { stub: true } };
      ({ rev } = await expectOk(db.put('/a', { _rev: rev, _attachments })));
      assert.match(rev, new RegExp(`^${index + 1}-`));
      assert.match((await seen.read()).update_seq, new RegExp(`^${index + 1}-`));
    }
    assert.equal((await seen.get('/a/f')).text, 'kept');
    await node.stop();
  });

  test('a node that cannot reach a majority answers 503, and then recovers', async () => {
    const { node, fail } = await startFaultyNode();
    const [db] = await createDatabase([node]);
    await fail('alwaysOn', { failCommands: ['find', 'update', 'findAndModify'], errorCode: 189 });
    for (const reply of await Promise.all([db.put('/a', {}), db.get(), node.get('/_up')]))
      assertError(reply, 503, 'service_unavailable');
    await fail('off');
    await eventually(() => expectOk(db.put('/a', {})));
    await node.stop();
  });

  test('the lock and the replication of a node that is killed pass to another', async () => {
    const shared = newStore();
    const appName = freshName('node');
    const doomed = await startServer({ store: `${shared}&appName=${appName}` });
    const [source, target] = [await doomed.createDatabase(), await doomed.createDatabase()];
    await expectOk(
      doomed.put('/_replicator/job', { source: source.name, target: target.name, continuous: true }),
    );
    await source.save([{ _id: 'before' }]);
    await eventually(() => target.read('/before'));
    const heir = await startServer({ store: shared });
    await eventually(
      async () => (await heir.get('/_scheduler/docs/_replicator/job')).json.info.docs_written === 1,
    );
    assert.equal((await heir.get('/_scheduler/jobs')).json.total_rows, 1);

    // Its commit never arrives, so it dies with the database locked.
    const admin = mongodb.db('admin');
    const data = { failCommands: ['commitTransaction'], errorCode: 64, appName };
    const { count } = await admin.command({ configureFailPoint: 'failCommand', mode: 'alwaysOn', data });
    const unanswered = assert.rejects(source.put('/lost', {}));
    await admin.command({ waitForFailPoint: 'failCommand', timesEntered: count + 1, maxTimeMS: 60_000 });
    await doomed.kill();
    await unanswered;
    await admin.command({ configureFailPoint: 'failCommand', mode: 'off' });

    await heir.database(source.name).save([{ _id: 'after' }]);
    await eventually(() => heir.database(target.name).read('/after'));
    await heir.stop();
  });

  test('a replication that one node was asked for is seen and cancelled on the other', async () => {
    const [[source], [target]] = [await createDatabase(), await createDatabase()];
    const request = { source: source.name, target: target.name, continuous: true };
    const { _local_id: id } = await expectOk(one.post('/_replicate', request));
    assert.equal((await expectOk(other.post('/_replicate', request)))._local_id, id);
    assert.deepEqual(
      (await other.get('/_scheduler/jobs')).json.jobs.map((job) => job.id),
      [id],
    );
    await expectOk(other.post('/_replicate', { ...request, cancel: true }));
    await eventually(async () => (await one.get('/_scheduler/jobs')).json.total_rows === 0);
  });

  test('mirror moves a server in, and back out', async () => {
    const [original, restored] = await Promise.all(range(2).map(() => startServer({ data: tempFolder() })));
    const shared = newStore();
    const pair = await Promise.all(range(2).map(() => startServer({ store: shared })));
    const db = await original.createDatabase();
    await db.save([
      BY_N,
      ...range(300).map((n) => ({ n })),
      { _attachments: { f: { data: randomBytes(99_000).toString('base64') } } },
    ]);
    await expectOk(db.put('/_security', { members: { roles: ['staff'] } }));

    for (const [from, to] of [
      [original, pair[0]],
      [pair[1], restored],
    ]) {
      const { code, stderr } = await runCli(['mirror', from.url, to.url]);
      assert.equal(code, 0, stderr);
    }
    const copy = restored.database(db.name);
    assert.equal((await runCli(['diff', db.url, copy.url])).code, 0);
    assert.deepEqual(await copy.read('/_security'), await db.read('/_security'));
    await Promise.all([original, restored, ...pair].map((server) => server.stop()));
  });

  test('a store that cannot be used is refused with the reason, and without its password', async () => {
    const refusal = async (url) => {
      const { code, stderr } = await runCli(['serve', '--port', '0', '--store', url]);
      assert.notEqual(code, 0);
      assert.doesNotMatch(stderr, /hidden/);
      return stderr;
    };
    assert.match(await refusal('http://user:hidden@127.0.0.1'), /must be a URL such as mongodb:/);
    for (const password of ['hidden:1', '1@hidden', '1/hidden']) {
      assert.match(await refusal(store.replace('://', `://user:${password}@`)), /percent-encode/);
    }
    assert.match(
      await refusal(store.replace('://', '://user:hidden@')),
      /Cannot connect to MongoDB.*Authentication failed/,
    );
  });
});
