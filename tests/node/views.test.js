import assert from 'node:assert/strict';
import { test } from 'node:test';

import { assertError, eventually, expectOk, startServer } from './harness.js';

const server = await startServer();
const VIEW = '/_design/d/_view/v';
const BY_K = 'function (doc) { if ("k" in doc) emit(doc.k, doc.v); }';

/** @param {object} view @param {object[]} docs @param {object} [design] @param {Record<string, unknown>} [query] */
async function withView(view, docs, design = {}, query = undefined) {
  const db = await server.createDatabase(undefined, query);
  await db.save([{ _id: '_design/d', views: { v: view }, ...design }, ...docs]);
  return db;
}

/** @param {{rows: Record<string, unknown>[]}} result @param {string} name */
const column = (result, name) => result.rows.map((row) => row[name]);

/** @param {number} seed */
const randomBelow = (seed) => (/** @type {number} */ bound) => (seed = (seed * 48271) % 2147483647) % bound;

test('random queries agree with a recomputation, through edits and restarts', async () => {
  const random = randomBelow(7);
  const sumInScript = 'function (keys, values) { return sum(values); }';
  const views = { v: { map: BY_K, reduce: '_sum' }, script: { map: BY_K, reduce: sumInScript } };
  const db = await withView({}, [], { views });
  /** @type {Map<string, any>} */
  const docs = new Map();
  const randomKey = () => [random(12), random(12), random(3)].slice(0, 1 + random(3));
  const text = (/** @type {number[]} */ key) => String.fromCharCode(...key.map((part) => 65 + part));
  const order = (/** @type {string} */ a, /** @type {string} */ b) => (a < b ? -1 : Number(a > b));

  for (let round = 0; round < 8; round++) {
    const ids = new Set(Array.from({ length: round % 4 ? 20 : 2500 }, () => `d${random(3000)}`));
    const edits = [...ids].map((_id) => {
      const _rev = docs.get(_id)?._rev;
      return { _id, _rev, _deleted: Boolean(_rev) && random(4) === 0, k: randomKey(), v: random(100) };
    });
    (await db.save(edits)).forEach(({ id, rev }, at) =>
      edits[at]._deleted ? docs.delete(id) : docs.set(id, { ...edits[at], _rev: rev }),
    );
    if (round % 3 === 2) await server.restart();
    const sorted = [...docs.values()].sort((a, b) => order(text(a.k), text(b.k)) || order(a._id, b._id));

    for (let trial = 0; trial < 25; trial++) {
      const sign = random(2) ? -1 : 1;
      const [startkey, endkey] = [randomKey(), randomKey()].sort((a, b) => sign * order(text(a), text(b)));
      const [skip, limit, level] = [random(3) * random(9), random(2) ? random(30) : 5000, random(4)];
      const query = { startkey, endkey, skip, limit, descending: sign < 0, inclusive_end: random(2) === 0 };
      const directed = sign < 0 ? [...sorted].reverse() : sorted;
      const from = directed.filter(({ k }) => sign * order(text(k), text(startkey)) >= 0);
      const inside = from.filter(
        ({ k }) => sign * order(text(k), text(endkey)) < Number(query.inclusive_end),
      );

      assert.deepEqual(await db.read(VIEW, { ...query, reduce: false }), {
        total_rows: docs.size,
        offset: Math.min(docs.size, docs.size - from.length + skip),
        rows: inside.slice(skip, skip + limit).map(({ _id, k, v }) => ({ id: _id, key: k, value: v })),
      });

      const groups = new Map();
      for (const { k, v } of inside) {
        const key = level ? k.slice(0, level) : null;
        groups.set(String(key), { key, value: (groups.get(String(key))?.value ?? 0) + v });
      }
      for (const name of Object.keys(views)) {
        const { rows } = await db.read(`/_design/d/_view/${name}`, { ...query, group_level: level });
        assert.deepEqual(rows, [...groups.values()].slice(skip, skip + limit), JSON.stringify(query));
      }
    }
  }
});

test('keys select rows in their order, and ids narrow a key', async () => {
  const docs = [1, 2, 2, 2, 3].map((k, at) => ({ _id: 'abcde'[at], k, v: 1 }));
  const db = await withView({ map: BY_K, reduce: '_count' }, docs);
  /** @type {[Record<string, unknown>, string, number][]} */
  const cases = [
    [{ keys: [3, 9, 1, 3] }, 'eae', 4],
    [{ keys: [3, 2], skip: 2 }, 'cd', 5],
    [{ keys: [1, 2], descending: true, limit: 2 }, 'dc', 1],
    [{ keys: [9, 3, 1], skip: 1 }, 'a', 5],
    [{ keys: [] }, '', 0],
    [{ key: 2, startkey_docid: 'c' }, 'cd', 2],
    [{ key: 2, startkey_docid: 'c', endkey_docid: 'a' }, '', 2],
    [{ endkey: 2, endkey_docid: 'c', inclusive_end: false }, 'ab', 0],
    [{ startkey: 2, start_key_doc_id: 'c', descending: true }, 'cba', 2],
    [{ limit: 0, skip: 1 }, '', 1],
  ];
  for (const [query, ids, offset] of cases) {
    const options = { ...query, reduce: false };
    for (const result of [await db.read(VIEW, options), await expectOk(db.post(VIEW, options))]) {
      assert.deepEqual([column(result, 'id').join(''), result.offset], [ids, offset], JSON.stringify(query));
    }
  }
  assert.deepEqual(column(await db.read(VIEW, { keys: [3, 9, 2], group: true }), 'value'), [1, 3]);
  assert.deepEqual(await db.read(VIEW, { key: 9 }), { rows: [] });
  const { results } = await expectOk(
    db.post(`${VIEW}/queries?limit=2`, { queries: [{}, { reduce: false }] }),
  );
  assert.deepEqual([column(results[0], 'value'), column(results[1], 'id')], [[5], ['a', 'b']]);
});

test('bad options are refused with their cause', async () => {
  const db = await withView({}, [], { views: { v: { map: BY_K, reduce: '_sum' }, m: { map: BY_K } } });
  /** @type {[string, RegExp][]} */
  const cases = [
    ['m?limit=x', /Invalid value for integer/],
    ['m?skip=-1', /positive integer/],
    ['m?limit=268435457', /Limit is too large/],
    ['m?descending=1', /Invalid boolean/],
    ['m?stale=x', /`stale`/],
    ['m?keys=1', /must be an array/],
    ['m?keys=[1]&key=1', /incompatible/],
    ['m?reduce=true', /map-only/],
    ['m?group=true', /grouping on a map view/],
    ['m?startkey=2&endkey=1', /descending=true/],
    ['m?startkey=1&endkey=2&descending=true', /descending=false/],
    ['m?partition=a', /not supported/],
    ['v?include_docs=true', /invalid for reduce/],
    ['v?conflicts=false', /invalid for reduce/],
    ['v?keys=[1,2]', /must use `group=true`/],
    ['v?group=false&group_level=1', /at the same time/],
  ];
  for (const [path, reason] of cases) {
    assertError(await db.get(`/_design/d/_view/${path}`), 400, 'query_parse_error', reason);
  }
  assertError(await db.get(`${VIEW}?key=x`), 400, 'bad_request');
  assertError(await db.post(`${VIEW}/queries`, { queries: [{}, { limit: -1 }] }), 400, 'query_parse_error');
  assertError(await db.get('/_design/d/_view/other'), 404, 'not_found', 'missing_named_view');
  assertError(await db.post('/_design/d/_view/other/queries', { queries: [] }), 404, 'not_found');
  assertError(await db.post(`${VIEW}/queries`, { queries: [{ keys: 'a' }] }), 400, 'query_parse_error');
  assertError(await db.post(VIEW, { skip: 1.5 }), 400, 'query_parse_error', 'Invalid value for integer: 1.5');
  assertError(await db.as().get(VIEW), 401, 'unauthorized');
});

test('equivalent strings are one key, unless the collation is raw', async () => {
  const docs = ['\u00e9', 'e\u0301', 'F'].map((k, at) => ({ _id: `${at}`, k }));
  const view = { map: BY_K, reduce: '_count' };
  const db = await withView(view, docs);
  assert.deepEqual(column(await db.read(VIEW, { group: true }), 'value'), [2, 1]);
  assert.deepEqual(column(await db.read(VIEW, { key: '"é"', reduce: false }), 'key'), ['\u00e9', 'e\u0301']);
  const raw = await withView(view, docs, { options: { collation: 'raw' } });
  assert.deepEqual(column(await raw.read(VIEW, { group: true }), 'key'), ['F', 'e\u0301', '\u00e9']);
});

test('a faulty reduction spoils only its own group', async () => {
  const docs = Array.from({ length: 3000 }, (_, at) => ({
    k: at ? 'many' : 'one',
    v: at === 999 ? 's' : 0.1,
  }));
  const grow = 'function (keys, values) { return values.length > 1 ? "x".repeat(99999) : 0.1; }';
  for (const reduce of ['_sum', '_stats', grow]) {
    const db = await withView({ map: BY_K, reduce }, docs);
    const [many, one] = (await db.read(VIEW, { group: true })).rows;
    if (reduce === grow) assert.equal(many.error, 'reduce_overflow_error');
    else assert.deepEqual([many.value.error, many.value.caused_by], ['builtin_reduce_error', 's']);
    assert.equal(one.value.sum ?? one.value, 0.1);
  }
});

test('a value can link to another document or revision', async () => {
  const db = await withView({ map: BY_K }, []);
  const [old, gone] = await db.save([{ _id: 't', n: 1 }, { _id: 'gone' }]);
  const links = [
    { _id: 't' },
    { _id: 't', _rev: old.rev },
    { _id: 'gone' },
    { _id: 'x' },
    { _rev: 'junk' },
    0,
  ];
  await db.save([
    { _id: 't', _rev: old.rev, n: 2 },
    { _id: 'gone', _rev: gone.rev, _deleted: true },
    ...links.map((v, k) => ({ k, v, n: 'own' })),
  ]);
  const { rows } = await db.read(VIEW, { include_docs: true });
  assert.deepEqual(
    rows.map((/** @type {any} */ row) => row.doc && row.doc.n),
    [2, 1, null, null, null, 'own'],
  );
});

test('a map sees conflicts, and what the options add', async () => {
  const map = 'function (doc) { emit(doc._local_seq, doc._conflicts); }';
  const db = await withView({ map }, [], { options: { local_seq: true, include_design: true } });
  for (const _rev of ['1-a', '1-b']) await db.save([{ _id: 'c', _rev }], { new_edits: false });
  assert.deepEqual((await db.read(VIEW)).rows, [
    { id: '_design/d', key: 1, value: null },
    { id: 'c', key: 3, value: ['1-a'] },
  ]);
});

test('an index follows commits by itself, and is shared by identical definitions', async () => {
  const db = await withView({ map: BY_K }, [{ k: 1 }]);
  await eventually(async () => (await db.read(VIEW, { update: false })).total_rows === 1);
  await db.save([{ _id: '_design/copy', autoupdate: false, views: { v: { map: BY_K } } }]);
  assert.equal((await db.read('/_design/copy/_view/v', { stale: 'ok' })).total_rows, 1);
  const { update_seq } = await db.read(VIEW, { update_seq: true });
  assert.equal(update_seq, (await db.read()).update_seq);
  assert.equal((await db.read('/_design/copy/_info')).view_index.update_seq, 3);
  assert.equal((await db.post('/_compact/d', {})).status, 202);
  assert.equal((await db.post('/_view_cleanup', {})).status, 202);
});

test('a database made again under its name starts with empty views', async () => {
  const db = await withView({ map: BY_K }, [{ k: 'old' }]);
  await db.read(VIEW);
  await expectOk(db.delete());
  await expectOk(db.put());
  await db.save([{ _id: '_design/d', views: { v: { map: BY_K } } }, { k: 'new' }]);
  assert.deepEqual(column(await db.read(VIEW), 'key'), ['new']);
});

test('a partition has only its own rows', async () => {
  const docs = ['a:1', 'a:2', 'ab:1'].map((_id) => ({ _id, k: 1, v: 1 }));
  const db = await withView({ map: BY_K, reduce: '_sum' }, docs, {}, { partitioned: true });
  assert.deepEqual(column(await db.read(`/_partition/a${VIEW}`), 'value'), [2]);
  assert.deepEqual(column(await db.read('/_partition/a/_all_docs', { descending: true }), 'id'), [
    'a:2',
    'a:1',
  ]);
  assertError(await db.get(VIEW), 400, 'query_parse_error', /mandatory/);
  assertError(await db.get('/_partition/a/_all_docs?partition=b'), 400, 'bad_request');
});

test('listings are in byte order, and keys reach tombstones', async () => {
  const db = await server.createDatabase();
  const ids = ['B', '_design/x', 'a', 'a\u0000', '\uffff', '\u{1f600}'];
  await db.save([...ids, '_local/1', '_local/2'].map((_id) => ({ _id })));
  const [gone] = await db.save([{ _id: 'gone', _deleted: true }]);
  assert.deepEqual(column(await db.read('/_all_docs'), 'id'), ids);

  const page = await db.read('/_all_docs', { startkey: '"a"', endkey: '"B"', descending: true, skip: 1 });
  assert.deepEqual([page.total_rows, page.offset, column(page, 'id')], [6, 4, ['_design/x', 'B']]);
  assert.deepEqual(column(await db.read('/_all_docs', { startkey: '"b"', endkey: '"a"' }), 'id'), []);
  assert.deepEqual((await db.read('/_all_docs', { keys: ['gone', 1], include_docs: true })).rows, [
    { id: 'gone', key: 'gone', value: { rev: gone.rev, deleted: true }, doc: null },
    { key: 1, error: 'not_found' },
  ]);
  assert.equal((await db.read('/_all_docs', { endkey: '"B"', skip: 3 })).offset, 3);
  assert.deepEqual(column(await db.read('/_design_docs'), 'id'), ['_design/x']);
  assert.deepEqual(column(await db.read('/_local_docs', { skip: 1, include_docs: true }), 'doc'), [
    { _id: '_local/2', _rev: '0-1' },
  ]);
});

test('a long result streams whole', async () => {
  const docs = Array.from({ length: 5000 }, (_, k) => ({ _id: `d${10000 + k}`, k, text: 'x'.repeat(300) }));
  const db = await withView({ map: BY_K }, docs);
  for (const path of [VIEW, '/_all_docs']) {
    const query = { include_docs: true, descending: true, limit: 5000 };
    const { results } = await expectOk(db.post(`${path}/queries`, { queries: [query, query] }));
    for (const { rows } of [await db.read(path, query), ...results]) {
      assert.deepEqual(
        rows.map((/** @type {any} */ row) => row.doc.k),
        docs.map(({ k }) => k).reverse(),
      );
    }
  }
});

test('text after the name of a built-in reduction is ignored', async () => {
  const db = await server.createDatabase();
  const views = { v: { map: 'function (doc) { emit(null, doc.n); }', reduce: '_sum // of n' } };
  await db.save([{ _id: '_design/d', views }, { n: 2 }, { n: 5 }]);
  assert.deepEqual((await db.read('/_design/d/_view/v')).rows, [{ key: null, value: 7 }]);
});

test('a purge that names no leaf leaves the document in its views', async () => {
  const db = await server.createDatabase();
  const views = { v: { map: 'function (doc) { emit(doc._id); }' } };
  const [, , gone] = await db.save([{ _id: '_design/d', views }, { _id: 'kept' }, { _id: 'gone' }]);
  const keys = async () => (await db.read('/_design/d/_view/v')).rows.map((row) => row.key);
  assert.deepEqual(await keys(), ['gone', 'kept']);
  await db.post('/_purge', { kept: ['1-abc'], gone: [gone.rev] });
  assert.deepEqual(await keys(), ['kept']);
});

test('an empty result still has the offset that CouchDB gives it', async () => {
  const db = await server.createDatabase();
  const views = { v: { map: 'function (doc) { emit(doc._id); }' } };
  await db.save([{ _id: '_design/d', views }, { _id: 'a' }]);
  assert.equal((await db.read('/_design/d/_view/v', { keys: [], skip: 1 })).offset, 1);
  assert.equal((await db.read('/_design_docs', { descending: true, endkey: '"d"' })).offset, 1);
});
