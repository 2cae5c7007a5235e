import assert from 'node:assert/strict';
import { test } from 'node:test';

import { assertError, expectOk, startServer } from './harness.js';

const server = await startServer();

/** @typedef {import('./harness.js').Database} Database */

/** @param {Database} db @param {object} query @returns {Promise<string[]>} */
async function findIds(db, query, path = '/_find') {
  const { docs } = await expectOk(db.post(path, query));
  return docs.map((/** @type {any} */ doc) => doc._id);
}

/** @param {Database} db @param {unknown[]} fields */
const createIndex = (db, fields, more = {}) => expectOk(db.post('/_index', { index: { fields }, ...more }));

async function fiveDocuments() {
  const db = await server.createDatabase();
  await db.save([
    { _id: 'a', n: 1, t: [1, 2], o: { x: 1 }, 'd.t': 1, $d: 1 },
    { _id: 'b' },
    { _id: 'c', n: null, t: [] },
    { _id: 'd', n: 'sé', t: [[1, 2]], o: {} },
    { _id: 'e', n: 2, t: [{ k: 1 }], o: 5 },
  ]);
  return db;
}

test('each operator selects what it does in CouchDB, with and without indexes', async () => {
  /** @type {[object, string][]} */
  const cases = [
    [{}, 'abcde'],
    [{ n: { $ne: 1 } }, 'cde'],
    [{ n: { $nin: [1] } }, 'cde'],
    [{ $not: { n: 1 } }, 'cde'],
    [{ $nor: [{ n: 1 }, { n: null }] }, 'de'],
    [{ n: { $gt: 1 } }, 'de'],
    [{ n: { $gte: 1, $lt: 2 } }, 'a'],
    [{ n: { $gt: 5, $lt: 1 } }, ''],
    [{ n: 'se\u0301' }, 'd'],
    [{ n: { $exists: false } }, 'b'],
    [{ n: { $not: { $exists: true } } }, 'b'],
    [{ $or: [{ n: 1 }, { _id: 'b' }] }, 'ab'],
    [{ $or: [] }, ''],
    [{ n: 1, $or: [] }, 'a'],
    [{ n: { $type: 'null' } }, 'c'],
    [{ n: { $mod: [2, 0] } }, 'e'],
    [{ n: { $regex: '(?i)^S' } }, 'd'],
    [{ n: { $not: { $regex: 's' } } }, 'ace'],
    [{ n: { $beginsWith: 's' } }, 'd'],
    [{ t: { $in: [2, 7] } }, 'a'],
    [{ t: { $all: [2, 1] } }, 'a'],
    [{ t: { $all: [[1, 2]] } }, 'ad'],
    [{ t: { $all: [] } }, ''],
    [{ t: { $size: 0 } }, 'c'],
    [{ t: { $elemMatch: { k: 1 } } }, 'e'],
    [{ t: { $elemMatch: { $not: { k: 1 } } } }, 'ad'],
    [{ t: { $allMatch: { $gt: 1 } } }, 'de'],
    [{ o: { $keyMapMatch: { $eq: 'x' } } }, 'a'],
    [{ o: {} }, 'd'],
    [{ o: { x: 1 } }, 'a'],
    [{ 'o.x': { $exists: false } }, 'bcd'],
    [{ 't.0.k': 1 }, 'e'],
    [{ 'd\\.t': 1, '\\$d': 1 }, 'a'],
    [{ _id: { $gt: 'B', $lte: 'b' } }, 'ab'],
  ];
  const db = await fiveDocuments();
  for (const fields of [undefined, ['n'], ['t'], ['_id']]) {
    if (fields) await createIndex(db, fields);
    for (const [selector, expected] of cases) {
      assert.equal(
        (await findIds(db, { selector })).sort().join(''),
        expected,
        JSON.stringify([fields, selector]),
      );
    }
  }
});

test('a mistake is a 400 that names it', async () => {
  const db = await fiveDocuments();
  /** @type {[object, string][]} */
  const cases = [
    [{ selector: undefined }, 'missing_required_key'],
    [{ selector: 1 }, 'invalid_selector_json'],
    [{ selector: { $gt: 1 } }, 'invalid_selector'],
    [{ selector: { n: { $x: 1 } } }, 'invalid_operator'],
    [{ selector: { $text: 'x' } }, 'not_supported'],
    [{ selector: { n: { $mod: [0, 1] } } }, 'bad_arg'],
    [{ selector: { n: { $regex: '(' } } }, 'bad_arg'],
    [{ selector: { 'a..b': 1 } }, 'invalid_field_name'],
    [{ limit: -1 }, 'invalid_non_neg_integer'],
    [{ r: 0 }, 'invalid_pos_integer'],
    [{ sort: ['n'] }, 'no_usable_index'],
    [{ sort: ['n', { t: 'desc' }] }, 'unsupported_mixed_sort'],
    [{ fields: [1] }, 'invalid_field'],
    [{ bookmark: 'junk' }, 'invalid_bookmark'],
    [{ use_index: 1 }, 'invalid_index_name'],
    [{ other: 1 }, 'invalid_key'],
  ];
  for (const [query, error] of cases)
    assertError(await db.post('/_find', { selector: {}, ...query }), 400, error);
  const text = await db.post('/_index', { index: {}, type: 'text' });
  assertError(text, 503, 'required index service unavailable', /not supported/);
});

test('a regular expression that backtracks without end is refused', async () => {
  const db = await server.createDatabase();
  await db.save([{ _id: 'a', s: `${'a'.repeat(200_000)}!b` }]);
  for (const $regex of ['^(a+)+b', 'a*[bc]{2}']) {
    assertError(await db.post('/_find', { selector: { s: { $regex } } }), 400, 'regex_too_costly');
  }
  assert.deepEqual(await findIds(db, { selector: { s: { $regex: '^a.*!b$' } } }), ['a']);
});

test('fields, conflicts, statistics and warnings', async () => {
  const db = await fiveDocuments();
  await db.save(
    [
      { _id: 'z', _rev: '1-a' },
      { _id: 'z', _rev: '1-b' },
    ],
    { new_edits: false },
  );
  const found = await expectOk(
    db.post('/_find', { selector: { n: 1 }, fields: ['o.x', 'o.y', 'n.z', '_id'], execution_stats: true }),
  );
  assert.deepEqual(found.docs, [{ o: { x: 1 }, _id: 'a' }]);
  assert.equal(found.execution_stats.total_docs_examined, 6);
  assert.match(found.warning, /^No matching index found/);
  const conflicted = await expectOk(
    db.post('/_find', { selector: { _conflicts: { $size: 1 } }, conflicts: true }),
  );
  assert.deepEqual(conflicted.docs, [{ _id: 'z', _rev: '1-b', _conflicts: ['1-a'] }]);
});

test('an index is a design document that can be listed, queried as a view and deleted', async () => {
  const db = await fiveDocuments();
  const names = { ddoc: 'i', name: 'n' };
  assert.deepEqual(await createIndex(db, ['n'], names), { result: 'created', id: '_design/i', name: 'n' });
  assert.equal((await createIndex(db, ['n'], names)).result, 'exists');
  const { language, views } = await db.read('/_design/i');
  assert.equal(language, 'query');
  assert.deepEqual(views.n, {
    map: { fields: { n: 'asc' }, partial_filter_selector: {} },
    reduce: '_count',
    options: { def: { fields: ['n'] } },
  });
  assert.deepEqual((await db.read('/_design/i/_view/n')).rows, [{ key: null, value: 4 }]);
  assert.deepEqual((await db.read('/_design/i/_view/n?reduce=false&limit=1')).rows, [
    { id: 'c', key: [null], value: null },
  ]);

  await Promise.all([...'pqrstuvw'].map((name) => createIndex(db, [name], { ddoc: 'many', name })));
  assert.equal((await db.read('/_index')).total_rows, 10);
  await expectOk(db.delete('/_index/_design/i/json/n'));
  assertError(await db.get('/_design/i'), 404, 'not_found', 'deleted');
  assert.deepEqual(await expectOk(db.post('/_index/_bulk_delete', { docids: ['many', 'i'] })), {
    success: [{ id: '_design/many', ok: true }],
    fail: [{ id: '_design/i', error: 'not_found' }],
  });
});

test('deleting the last index keeps whatever else its design document holds', async () => {
  const db = await server.createDatabase();
  await db.save([{ _id: '_design/i', language: 'query', note: 'mine' }]);
  for (const remove of [
    () => db.delete('/_index/i/json/n'),
    () => db.post('/_index/_bulk_delete', { docids: ['i'] }),
  ]) {
    await createIndex(db, ['n'], { ddoc: 'i', name: 'n' });
    await expectOk(remove());
    const { note, views } = await db.read('/_design/i');
    assert.deepEqual([note, views], ['mine', undefined]);
  }
});

test('an $or of nothing suits any index, but only where nothing can match', async () => {
  const db = await fiveDocuments();
  await createIndex(db, ['o']);
  for (const [selector, type, ids] of /** @type {[object, string, string[]][]} */ ([
    [{ $or: [] }, 'json', []],
    [{ $or: [], n: { $in: [] } }, 'json', []],
    [{ $or: [], n: null }, 'special', ['c']],
  ])) {
    assert.equal((await expectOk(db.post('/_explain', { selector }))).index.type, type);
    assert.deepEqual(await findIds(db, { selector }), ids);
  }
});

test('the index that bounds most fields is chosen, and a partial one only by name', async () => {
  const db = await fiveDocuments();
  await createIndex(db, ['n'], { name: 'n' });
  await createIndex(db, ['n', 't'], { name: 'nt' });
  await expectOk(
    db.post('/_index', { ddoc: 'p', name: 'p', index: { fields: ['n'], partial_filter_selector: { o: 5 } } }),
  );
  /** @type {[object, string][]} */
  const cases = [
    [{ selector: { n: 1 } }, 'n'],
    [{ selector: { n: 1, t: { $gt: 0 } } }, 'nt'],
    [{ selector: { n: 1 }, sort: ['t'] }, 'nt'],
    [{ selector: { t: 1 } }, '_all_docs'],
    [{ selector: { n: 1 }, use_index: 'p' }, 'p'],
  ];
  for (const [query, name] of cases)
    assert.equal((await expectOk(db.post('/_explain', query))).index.name, name);
  assert.deepEqual(await findIds(db, { selector: { n: { $gt: 0 } }, use_index: ['p', 'p'] }), ['e']);
  assert.deepEqual(await findIds(db, { selector: {}, sort: [{ n: 'desc' }], skip: 1 }), ['e', 'a', 'c']);
});

test('paging keeps its order when an index is made between pages', async () => {
  const db = await fiveDocuments();
  const query = { selector: { n: { $exists: true } }, limit: 2 };
  const { bookmark } = await expectOk(db.post('/_find', query));
  await createIndex(db, ['n']);
  assert.deepEqual(await findIds(db, { ...query, bookmark }), ['d', 'e']);
});

test('a stale index never gives a document that no longer matches', async () => {
  const db = await fiveDocuments();
  await createIndex(db, ['n']);
  assert.deepEqual(await findIds(db, { selector: { n: 1 } }), ['a']);
  await db.save([{ ...(await db.read('/a')), n: 9 }]);
  assert.deepEqual(await findIds(db, { selector: { n: 1 }, update: false }), []);
  assert.deepEqual(await findIds(db, { selector: { n: 9 } }), ['a']);
});

test('a partition is searched alone', async () => {
  const db = await server.createDatabase(undefined, { partitioned: true });
  await db.save([
    { _id: 'p:1', n: 2 },
    { _id: 'p:2', n: 1 },
    { _id: 'pp:1', n: 1 },
  ]);
  assert.deepEqual(await findIds(db, { selector: {} }, '/_partition/p/_find'), ['p:1', 'p:2']);
  await createIndex(db, ['n']);
  const sorted = { selector: {}, sort: ['n'] };
  assert.deepEqual(await findIds(db, sorted, '/_partition/p/_find'), ['p:2', 'p:1']);
  assertError(await db.post('/_find', sorted), 400, 'no_usable_index', /^No global index/);
});

test('a long scan gives its results in the order of their ids, however few match', async () => {
  const db = await server.createDatabase();
  const docs = Array.from({ length: 8000 }, (_, n) => ({ _id: `d${(n * 7919) % 8000}`, n }));
  await db.save(docs);
  for (const [divisor, skip, limit] of [
    [1, 0, 9000],
    [10, 0, 9000],
    [50, 20, 100],
    [3000, 0, 25],
  ]) {
    const all = docs
      .filter((doc) => doc.n % divisor === 1 % divisor)
      .map((doc) => doc._id)
      .sort();
    const selector = { n: { $mod: [divisor, 1 % divisor] } };
    assert.deepEqual(await findIds(db, { selector, skip, limit }), all.slice(skip, skip + limit));
  }
});

test('an index never changes an answer', async () => {
  let seed = 20240607;
  /** @template T @param {T[]} items */
  const pick = (items) =>
    items[Math.floor(((seed = (seed * 48271) % 2147483647) / 2147483647) * items.length)];
  const strings = [
    '',
    'a',
    'A',
    'ab',
    'a\uffffz',
    'b',
    '\u00e9',
    'e\u0301',
    'e',
    'и',
    'и\u0306',
    'd1',
    'D2',
    '\0',
  ];
  const values = [null, false, true, -1, 0, 1, 1.5, 2, 1e21, ...strings, [], [1], ['a', 2], {}, { x: 1 }];
  const fields = ['a', 'a', 'b', 'b', 'c', 'a.x', 'b.0', '_id'];
  const condition = () =>
    pick([
      () => ({ [pick(['$eq', '$ne', '$lt', '$lte', '$gt', '$gte'])]: pick(values) }),
      () => ({ [pick(['$gt', '$gte'])]: pick(values), [pick(['$lt', '$lte'])]: pick(values) }),
      () => ({ [pick(['$in', '$nin', '$all'])]: [pick(values), pick(values)] }),
      () => ({ $exists: pick([true, false]) }),
      () => ({ $beginsWith: pick(strings) }),
      () => ({ $eq: pick(values) }),
    ])();
  /** @param {number} depth @returns {object} */
  const randomSelector = (depth) => {
    const kind = depth === 0 ? 'test' : pick(['test', '$and', '$and', '$or', '$nor', '$not']);
    if (kind === 'test') return { [pick(fields)]: condition() };
    const operand = () => randomSelector(depth - 1);
    return { [kind]: kind === '$not' ? operand() : [operand(), operand()] };
  };

  const value = () => pick([pick(values), pick(values), pick(values), undefined]);
  const docs = Array.from({ length: 300 }, (_, n) => ({
    _id: pick(['d', 'D', 'é']) + n,
    a: value(),
    b: value(),
    c: value(),
  }));
  const [plain, indexed] = [await server.createDatabase(), await server.createDatabase()];
  await Promise.all([plain.save(docs), indexed.save(docs)]);
  for (const columns of ['a', 'b a', 'a b c', 'c _id', '_id b', 'a.x', 'b.0'])
    await createIndex(indexed, columns.split(' '));

  let answersFromIndexes = 0;
  for (let round = 0; round < 1000; round++) {
    const selector = randomSelector(2);
    const found = [];
    for (let page = { bookmark: null, warning: '', docs: Array(60) }; page.docs.length === 60;) {
      page = await expectOk(
        indexed.post('/_find', { selector, limit: 60, fields: ['_id'], bookmark: page.bookmark }),
      );
      found.push(...page.docs.map((doc) => doc._id));
      if (page.docs.length > 0 && !page.warning?.startsWith('No matching')) answersFromIndexes++;
    }
    assert.deepEqual(
      found.sort(),
      (await findIds(plain, { selector, limit: 300 })).sort(),
      JSON.stringify(selector),
    );
  }
  assert.ok(answersFromIndexes > 200);
});
