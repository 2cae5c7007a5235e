import assert from 'node:assert/strict';
import { test } from 'node:test';

import { assertError, eventually, expectOk, startServer } from './harness.js';

/** @typedef {import('./harness.js').Database} Database */

const server = await startServer({ config: '[chttpd_auth]\niterations = 10\n' });

const BALANCE = '/_design/ledger/_view/balance';
const MAP = 'function (doc) { emit(doc.from, -doc.amount); emit(doc.to, doc.amount); }';
/** @param {string} map */
const design = (map) => ({ _id: '_design/ledger', views: { balance: { map, reduce: '_sum' } } });
/** @param {number} value */
const balance = (value) => ({ rows: [{ key: null, value }] });

/** @param {Record<string, unknown>} [options] */
async function ledger(options) {
  const db = await server.createDatabase(undefined, options);
  await db.save([design(MAP)]);
  return db;
}

/**
 * Opens a feed, and gives a function for its next event's data. An `error` event has `error` and `reason`.
 * @param {import('node:test').TestContext} t @param {import('./harness.js').Client} db @param {string} path
 * @param {Record<string, unknown>} [query] @param {unknown} [json]
 */
async function subscribe(t, db, path, query, json) {
  const stream = await db.stream(json ? 'POST' : 'GET', path, {
    query: { feed: 'eventsource', ...query },
    json,
  });
  t.after(() => stream.close());
  assert.deepEqual([stream.status, stream.headers['content-type']], [200, 'text/event-stream']);
  return async () => {
    for (let line; (line = await stream.line()) !== undefined;) {
      if (line.startsWith('data: ')) return line === 'data: ' ? 'heartbeat' : JSON.parse(line.slice(6));
    }
    return 'end';
  };
}

test('a balance follows local writes and sync, and is not repeated', async (t) => {
  const [db, phone] = [await ledger(), await server.createDatabase()];
  const next = await subscribe(t, db, BALANCE, { key: '"ann"' });
  assert.deepEqual(await next(), { rows: [] });

  await db.save([{ from: 'bob', to: 'ann', amount: 5 }]);
  assert.deepEqual(await next(), balance(5));

  await db.save([{ from: 'bob', to: 'cy', amount: 1 }]);
  await db.save([{ from: 'ann', to: 'ann', amount: 9 }]);
  await phone.save([{ from: 'ann', to: 'cy', amount: 2 }]);
  await expectOk(server.post('/_replicate', { source: phone.url, target: db.url }));
  assert.deepEqual(await next(), balance(3));
});

test('views and selectors are live by GET and POST, and in a partition', async (t) => {
  const db = await ledger({ partitioned: true });
  const find = { selector: { to: 'ann' }, fields: ['_id'] };
  const feeds = [
    await subscribe(t, db, `/_partition/a${BALANCE}`, { key: '"ann"' }),
    await subscribe(t, db, `/_partition/a${BALANCE}`, {}, { key: 'ann' }),
    await subscribe(t, db, '/_partition/a/_find', find),
    await subscribe(t, db, '/_find', {}, find),
  ];
  const all = () => Promise.all(feeds.map((next) => next()));
  assert.deepEqual(await all(), [{ rows: [] }, { rows: [] }, { docs: [] }, { docs: [] }]);
  await db.save([
    { _id: 'a:1', to: 'ann', amount: 1 },
    { _id: 'b:1', to: 'ann', amount: 10 },
  ]);
  assert.deepEqual(await all(), [
    balance(1),
    balance(1),
    { docs: [{ _id: 'a:1' }] },
    { docs: [{ _id: 'a:1' }, { _id: 'b:1' }] },
  ]);
});

test('a subscriber that does not read skips results, and ends with the current one', async (t) => {
  const db = await server.createDatabase();
  let [{ rev }] = await db.save([{ _id: 'big', count: 0 }]);
  const next = await subscribe(t, db, '/_find', { selector: { _id: 'big' } });
  const [writes, padding] = [60, 'x'.repeat(2_000_000)];
  for (let count = 1; count <= writes; count++)
    [{ rev }] = await db.save([{ _id: 'big', _rev: rev, count, padding }]);
  let results = 1;
  while ((await next()).docs[0].count < writes) results++;
  assert.ok(results < writes / 2, `${results} results`);
});

test('a view follows its design document, and says so when that goes', async (t) => {
  const db = await ledger();
  await db.save([{ from: 'bob', to: 'ann', amount: 5 }]);
  const next = await subscribe(t, db, BALANCE, { key: '"ann"' });
  assert.deepEqual(await next(), balance(5));

  const { _rev } = await db.read('/_design/ledger');
  const [{ rev }] = await db.save([{ ...design('function (doc) { emit(doc.to, 100); }'), _rev }]);
  assert.deepEqual(await next(), balance(100));
  await db.save([{ to: 'ann' }]);
  assert.deepEqual(await next(), balance(200));

  await expectOk(db.delete('/_design/ledger', { query: { rev } }));
  assert.deepEqual([await next(), await next()], [{ error: 'not_found', reason: 'deleted' }, 'end']);
});

test('a feed ends when its database goes, or its user loses access', async (t) => {
  const users = server.database('_users');
  const id = 'org.couchdb.user:ann';
  await users.save([{ _id: id, name: 'ann', type: 'user', roles: ['staff'], password: 'pw' }]);
  /** @param {Database} db */
  const loseRole = async (db) => {
    await users.save([{ ...(await users.read(`/${id}`)), roles: [] }]);
    await db.save([{ from: 'bob', to: 'ann', amount: 5 }]);
  };
  /** @type {[string, (db: Database) => Promise<unknown>][]} */
  const endings = [
    ['not_found', (db) => db.delete()],
    ['forbidden', (db) => db.put('/_security', { members: { roles: ['boss'] } })],
    ['unauthorized', loseRole],
  ];
  for (const [error, end] of endings) {
    const db = await ledger();
    await expectOk(db.put('/_security', { members: { roles: ['staff'] } }));
    const feeds = [
      await subscribe(t, db.as('ann', 'pw'), BALANCE),
      await subscribe(t, db.as('ann', 'pw'), '/_find', { selector: { to: 'ann' } }),
    ];
    for (const next of feeds) await next();
    await end(db);
    for (const next of feeds) assert.deepEqual([(await next()).error, await next()], [error, 'end']);
  }
});

test('a quiet feed beats, or times out', async (t) => {
  const db = await ledger();
  for (const [query, event] of /** @type {const} */ ([
    [{ heartbeat: 10 }, 'heartbeat'],
    [{ timeout: 10 }, 'end'],
  ])) {
    const next = await subscribe(t, db, BALANCE, query);
    assert.deepEqual([await next(), await next()], [{ rows: [] }, event]);
  }
});

test('a result past the size limit is refused, at the start or later', async (t) => {
  const db = await server.createDatabase();
  const next = await subscribe(t, db, '/_find', { selector: {} });
  assert.deepEqual(await next(), { docs: [] });
  await db.save([1, 2, 3].map(() => ({ padding: 'x'.repeat(6_000_000) })));
  assert.equal((await next()).error, 'too_large');
  assertError(await db.get('/_find?feed=eventsource&selector={}'), 413, 'too_large', /16777216 bytes/);
});

test('a bad subscription is an ordinary error', async () => {
  const db = await ledger();
  assertError(await db.get(`${BALANCE}?feed=continuous`), 400, 'bad_request', /eventsource/);
  assertError(await db.get(`${BALANCE}?feed=eventsource&include_docs=true`), 400, 'query_parse_error');
  assertError(await db.get(`${BALANCE}x?feed=eventsource`), 404, 'not_found', 'missing_named_view');
  assertError(await db.as().get(`${BALANCE}?feed=eventsource`), 401, 'unauthorized');
  assertError(await db.get('/_find?feed=eventsource&selector={'), 400, 'bad_request');
  assertError(await db.get('/_find?feed=eventsource'), 400, 'missing_required_key');
  assertError(await db.get('/_find?selector={}'), 405, 'method_not_allowed', 'Only POST allowed');
});

test('queries that wait for a build leave the server free', async () => {
  const db = await server.createDatabase();
  const slow = 'function (doc) { for (var until = Date.now() + 4; Date.now() < until; ); emit(1, 1); }';
  await db.save([...Array.from({ length: 100_000 }, () => ({})), design(slow)]);
  let answered = 0;
  const waiting = Array.from({ length: 300 }, (_, index) =>
    (index % 2 ? db.get(BALANCE) : db.post(`${BALANCE}/queries`, { queries: [{}] })).finally(
      () => answered++,
    ),
  );
  // `_info` needs a thread of the pool too.
  await eventually(async () => (await db.read('/_design/ledger/_info')).view_index.waiting_clients >= 300);
  assert.equal(answered, 0);
  await expectOk(db.delete());
  for (const reply of await Promise.all(waiting)) assertError(reply, 404, 'not_found');
});
