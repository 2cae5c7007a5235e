import assert from 'node:assert/strict';
import { test } from 'node:test';

import { assertError, expectOk, startServer } from './harness.js';

const server = await startServer();

/** @param {{results: {id: string}[]}} feed */
const ids = (feed) => feed.results.map((row) => row.id).join('');
/** @param {string} seq */
const number = (seq) => Number.parseInt(seq, 10);

/** Documents a to f, with `n` from 0 to 5. */
async function sixDocuments() {
  const db = await server.createDatabase();
  await db.save([...'abcdef'].map((_id, n) => ({ _id, n })));
  return db;
}

test('a document has one row, and a losing branch moves it', async () => {
  const db = await server.createDatabase();
  await db.save(
    [
      { _id: 'a', _rev: '2-b' },
      { _id: 'b', _rev: '1-a' },
    ],
    { new_edits: false },
  );
  await db.save(
    [
      { _id: 'a', _rev: '1-z' },
      { _id: 'a', _rev: '3-x', _deleted: true },
    ],
    { new_edits: false },
  );

  const feed = await db.read('/_changes', { include_docs: true, conflicts: true });
  assert.equal(ids(feed), 'ba');
  assert.deepEqual(feed.results[1].changes, [{ rev: '2-b' }]);
  assert.deepEqual(feed.results[1].doc, { _id: 'a', _rev: '2-b', _conflicts: ['1-z'] });
  const { results } = await db.read('/_changes', { style: 'all_docs' });
  assert.deepEqual(results[1].changes, [{ rev: '2-b' }, { rev: '1-z' }, { rev: '3-x' }]);
});

test('limit, since, descending and pending', async () => {
  const db = await sixDocuments();
  const { results } = await db.read('/_changes');
  /** @type {[Record<string, unknown>, string, number, number][]} */
  const cases = [
    [{}, 'abcdef', 6, 0],
    [{ limit: 0 }, '', 0, 6],
    [{ limit: 2 }, 'ab', 2, 4],
    [{ since: results[1].seq, limit: 3 }, 'cde', 5, 1],
    [{ since: 'now' }, '', 6, 0],
    [{ descending: true, limit: 2 }, 'fe', 5, 4],
    [{ descending: true, limit: 2, since: 'junk' }, 'fe', 5, 4],
    [{ descending: true, feed: 'longpoll' }, 'fedcba', 1, 0],
  ];
  for (const [query, ...expected] of cases) {
    const feed = await db.read('/_changes', query);
    assert.deepEqual([ids(feed), number(feed.last_seq), feed.pending], expected, JSON.stringify(query));
  }
  const sparse = await db.read('/_changes', { seq_interval: 4 });
  assert.deepEqual(
    sparse.results.map((/** @type {any} */ row) => row.seq),
    [results[0].seq, null, null, null, results[4].seq, null],
  );
});

test('a sequence from another life of the database, or from the future, starts again', async () => {
  const db = await sixDocuments();
  const old = (await db.read('/_changes', { limit: 1 })).last_seq;
  await expectOk(db.delete());
  await expectOk(db.put());
  await db.save([{ _id: 'x' }, { _id: 'y' }]);
  const future = (await db.read('/_changes')).last_seq.replace(/^\d+/, '3');
  for (const since of [
    old,
    future,
    '1-g1AAAABteJzLYWBgYMpgTmHgz8tPSTV0MDQy1zMAQsMckEQiQ1L9____szKYE1lzgQLs',
  ]) {
    assert.equal(ids(await db.read('/_changes', { since })), 'xy', since);
  }
});

test('bad parameters are refused', async () => {
  const db = await sixDocuments();
  const queries = `since=junk since=4 feed=x limit=x timeout=x heartbeat=x heartbeat=-1 style=x seq_interval=0
    filter=x filter=_x filter=_view filter=_view&view=a filter=_doc_ids filter=_doc_ids&doc_ids=[1] filter=_selector`;
  for (const query of queries.split(/\s+/))
    assertError(await db.get(`/_changes?${query}`), 400, 'bad_request');
  assertError(await db.get('/_changes?filter=a/b'), 404, 'not_found');
  assertError(await db.post('/_changes?filter=_selector', { selector: { $x: 1 } }), 400, 'bad_request');
});

test('under every filter, limit counts matches and last_seq passes none', async () => {
  const db = await server.createDatabase();
  const docs = Array.from({ length: 5000 }, (_, n) => ({ _id: `d${n}`, n, rare: n % 700 === 3 }));
  await db.save(docs);
  await db.save([
    {
      _id: '_design/f',
      filters: { rare: '(doc, req) => doc[req.query.field] && req.userCtx.roles.includes("_admin")' },
      views: { rare: { map: 'function (doc) { if (doc.rare) emit(null) }' } },
    },
  ]);
  const rare = docs.filter((doc) => doc.rare).map((doc) => doc._id);
  const body = { selector: { rare: true }, doc_ids: [...rare, 'absent', rare[0]].reverse() };
  for (const filter of ['_selector', '_doc_ids', '_view', 'f/rare']) {
    const query = { filter, view: 'f/rare', field: 'rare', limit: 3, since: '0' };
    const pages = [];
    for (let i = 0; i < 4; i++) {
      const page = await expectOk(db.post('/_changes', body, { query }));
      pages.push(ids(page));
      query.since = page.last_seq;
    }
    assert.deepEqual(
      pages,
      [0, 3, 6, 9].map((start) => rare.slice(start, start + 3).join('')),
      filter,
    );
    assert.equal(number(query.since), 5001);
    const backwards = await expectOk(db.post('/_changes', body, { query: { ...query, descending: true } }));
    assert.equal(ids(backwards), rare.slice(-3).reverse().join(''), filter);
  }
  assert.equal(ids(await db.read('/_changes', { filter: '_design' })), '_design/f');
});

test('a selector sees the fields that a tombstone keeps, and judges each leaf', async () => {
  const db = await server.createDatabase();
  const leaves = [
    { _id: 'bare', _rev: '2-a', _deleted: true },
    { _id: 'kept', _rev: '2-a', _deleted: true, t: 'y' },
    { _id: 'split', _rev: '1-b', t: 'n' },
    { _id: 'split', _rev: '1-a', t: 'y' },
  ];
  await db.save(leaves, { new_edits: false });
  const query = { filter: '_selector', style: 'all_docs', include_docs: true };
  const { results } = await expectOk(
    db.post('/_changes', { selector: { t: 'y' }, fields: ['t'] }, { query }),
  );
  assert.deepEqual(
    results.map((/** @type {any} */ row) => [row.id, row.deleted, row.changes, row.doc]),
    [
      ['kept', true, [{ rev: '2-a' }], { t: 'y' }],
      ['split', undefined, [{ rev: '1-a' }], { t: 'n' }],
    ],
  );
});

test('the ETag holds until a write', async () => {
  const db = await sixDocuments();
  const headers = { 'if-none-match': String((await db.get('/_changes')).headers.etag) };
  assert.equal((await db.get('/_changes', { headers })).status, 304);
  await db.save([{}]);
  assert.equal((await db.get('/_changes', { headers })).status, 200);
});

test('heartbeats override the timeout, in a longpoll too', async () => {
  const db = await sixDocuments();
  const feed = await db.stream('GET', '/_changes?feed=longpoll&since=now&heartbeat=10&timeout=1');
  assert.equal(await feed.line(), '{"results":[');
  for (let i = 0; i < 3; i++) assert.equal(await feed.line(), '');
  await db.save([{ _id: 'g' }]);
  assert.equal((await feed.json()).id, 'g');
  assert.equal(await feed.line(), '],');
});

test('heartbeats go on while a slow filter rejects rows', async () => {
  const db = await sixDocuments();
  const slow = 'function (doc) { for (const end = Date.now() + 40; Date.now() < end; ); return doc.n === 5 }';
  await db.save([{ _id: '_design/f', filters: { slow } }]);
  const feed = await db.stream('GET', '/_changes?feed=continuous&filter=f/slow&heartbeat=10&limit=1');
  assert.equal(await feed.line(), '');
  assert.equal((await feed.json()).id, 'f');
});

test('a continuous feed ends with last_seq when it times out, or runs backwards to the start', async () => {
  const db = await sixDocuments();
  const { update_seq } = await db.read();
  const timedOut = await db.get('/_changes?feed=continuous&since=now&timeout=10');
  assert.deepEqual(timedOut.json, { last_seq: update_seq, pending: 0 });
  const backwards = await db.get('/_changes?feed=continuous&descending=true');
  assert.equal(backwards.text.trim().split('\n').length, 7);
});

test('a live feed gives concurrent writes once each, in order', async () => {
  const db = await server.createDatabase();
  const feed = await db.stream('GET', '/_changes?feed=continuous&limit=200');
  const writers = Array.from({ length: 10 }, async () => {
    for (let i = 0; i < 20; i++) await db.save([{}]);
  });
  for (let n = 1; n <= 200; n++) assert.equal(number((await feed.json()).seq), n);
  assert.equal((await feed.json()).pending, 0);
  await Promise.all(writers);
});

test('an event source resumes from Last-Event-ID', async () => {
  const db = await sixDocuments();
  const first = await db.get('/_changes?feed=eventsource&limit=5');
  assert.equal(first.headers['content-type'], 'text/event-stream');
  const headers = { 'last-event-id': String([...first.text.matchAll(/^id: (.*)$/gm)].at(-1)?.[1]) };
  const rest = await db.get('/_changes?feed=eventsource&since=0&timeout=1', { headers });
  assert.match(rest.text, /^data: \{.*"id":"f".*\}\nid: .*\n\n$/);
});

test('a feed ends when its database goes, or its user loses access', async () => {
  const users = server.database('_users');
  const account = {
    _id: 'org.couchdb.user:ann',
    name: 'ann',
    type: 'user',
    roles: ['staff'],
    password: 'pw',
  };
  await users.save([account]);
  /** @type {((db: import('./harness.js').Database) => Promise<unknown>)[]} */
  const endings = [
    (db) => expectOk(db.delete()),
    (db) => expectOk(db.put('/_security', { members: { names: ['bob'] } })),
    async (db) => {
      await users.save([{ ...(await users.read(`/${account._id}`)), roles: [] }]);
      await db.save([{ _id: 'secret' }]);
    },
  ];
  for (const end of endings) {
    const db = await server.createDatabase();
    await expectOk(db.put('/_security', { members: { roles: ['staff'] } }));
    const feed = await db.as('ann', 'pw').stream('GET', '/_changes?feed=continuous&heartbeat=true');
    assert.equal(feed.status, 200);
    await end(db);
    assert.equal(number((await feed.json()).last_seq), 0);
    assert.equal(await feed.json(), undefined);
  }
});

/** @param {{results: {db_name: string, type: string}[]}} feed @param {string} name */
const eventsOf = (feed, name) => feed.results.filter((row) => row.db_name === name).map((row) => row.type);

test('_db_updates tells admins of each kind of event', async () => {
  assertError(await server.as().get('/_db_updates'), 401, 'unauthorized');
  const { last_seq: since } = await expectOk(server.get('/_db_updates?since=now'));
  const live = await server.stream('GET', '/_db_updates?feed=continuous&since=now&limit=1');
  const db = await sixDocuments();
  await db.save([{}]);
  await expectOk(db.delete());
  assert.equal((await live.json()).db_name, db.name);
  const feed = await expectOk(server.get('/_db_updates', { query: { since } }));
  assert.deepEqual(eventsOf(feed, db.name), ['created', 'updated', 'deleted']);
});

test('_db_updates misses nothing across a restart', async () => {
  const own = await startServer();
  const [changed, deleted] = [await own.createDatabase(), await own.createDatabase()];
  const { last_seq: since } = await expectOk(own.get('/_db_updates'));
  await changed.save([{}]);
  await expectOk(deleted.delete());
  await own.restart();
  const feed = await expectOk(own.get('/_db_updates', { query: { since } }));
  assert.ok(eventsOf(feed, changed.name).includes('updated'));
  assert.deepEqual(eventsOf(feed, deleted.name), ['deleted']);
});
