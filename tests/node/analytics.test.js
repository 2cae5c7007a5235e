// Classic map/reduce jobs, each checked against the same sum done here.
import assert from 'node:assert/strict';
import { test } from 'node:test';

import { startServer } from './harness.js';
import { Random } from './harness/random.js';

const server = await startServer();

async function databaseWith(view, docs) {
  const db = await server.createDatabase();
  await db.save([{ _id: '_design/d', views: { v: view } }, ...docs]);
  const query = async (options) => (await db.read('/_design/d/_view/v', options)).rows;
  return { db, query };
}

/** The rows of a grouped reduction, for keys whose JSON text sorts as CouchDB collates them. */
function grouped(items, keyOf, reduce) {
  const groups = new Map();
  for (const item of items) {
    const key = JSON.stringify(keyOf(item));
    if (!groups.has(key)) groups.set(key, []);
    groups.get(key).push(item);
  }
  return [...groups.keys()].sort().map((key) => ({ key: JSON.parse(key), value: reduce(groups.get(key)) }));
}

test('the average mark by exam and year is right at every level, through rereduce', async () => {
  const random = new Random(1);
  // Years differ in size and in level, so an average of averages would be wrong.
  const results = Array.from({ length: 6000 }, (_, n) => {
    const year = random.pick([2021, 2022, 2022, 2023, 2023, 2023, 2023]);
    const exam = random.pick(['art', 'biology', 'maths']);
    return { _id: `r${n}`, exam, year, mark: (year - 2021) * 20 + random.below(60) };
  });
  const { db, query } = await databaseWith(
    {
      map: '({ exam, year, mark }) => emit([exam, year], mark)',
      reduce: `(keys, values, rereduce) => {
        const total = sum(rereduce ? values.map((part) => part.total) : values);
        const count = rereduce ? sum(values.map((part) => part.count)) : values.length;
        return { total, count, average: total / count };
      }`,
    },
    results,
  );
  const average = (group) => {
    const total = group.reduce((sum, { mark }) => sum + mark, 0);
    return { total, count: group.length, average: total / group.length };
  };
  const checkEveryLevel = async () => {
    const byYear = grouped(results, ({ exam, year }) => [exam, year], average);
    const byExam = grouped(results, ({ exam }) => [exam], average);
    assert.deepEqual(await query({ group_level: 2 }), byYear);
    assert.deepEqual(await query({ group_level: 1 }), byExam);
    assert.deepEqual(await query(), [{ key: null, value: average(results) }]);
  };
  await checkEveryLevel();

  const [withdrawn] = results.splice(17, 1);
  Object.assign(results[0], { year: 2020, mark: 100 });
  await db.save([
    { ...(await db.read(`/${withdrawn._id}`)), _deleted: true },
    { ...(await db.read('/r0')), ...results[0] },
  ]);
  await checkEveryLevel();
});

test('a word count counts repeats within a document and across documents', async () => {
  const { query } = await databaseWith(
    {
      map: 'function (doc) { for (const word of doc.text.toLowerCase().match(/\\p{L}+/gu) ?? []) emit(word, 1); }',
      reduce: '_sum',
    },
    [{ text: 'The cat saw the other cat.' }, { text: 'THE café, the end' }, { text: '123' }],
  );
  assert.deepEqual(
    (await query({ group: true })).map(({ key, value }) => `${key} ${value}`),
    ['café 1', 'cat 2', 'end 1', 'other 1', 'saw 1', 'the 4'],
  );
});

test('the highest temperature per city falls back when the record is deleted', async () => {
  const random = new Random(2);
  // All below zero, so a maximum that starts from 0 would be wrong.
  const readings = Array.from({ length: 3000 }, () => ({
    city: random.pick(['Nuuk', 'Oulu', 'Yakutsk']),
    celsius: -(1 + random.below(50_000)) / 1000,
  }));
  const { db, query } = await databaseWith(
    {
      map: 'function (doc) { emit(doc.city, doc.celsius); }',
      reduce: '(keys, values) => Math.max(...values)',
    },
    readings,
  );
  const highest = (group) => Math.max(...group.map(({ celsius }) => celsius));
  const expected = grouped(readings, ({ city }) => city, highest);
  assert.deepEqual(await query({ group: true }), expected);

  const [{ id, rev }] = await db.save([{ city: 'Oulu', celsius: 33.3 }]);
  assert.deepEqual(await query({ group: true }), [expected[0], { key: 'Oulu', value: 33.3 }, expected[2]]);
  await db.save([{ _id: id, _rev: rev, _deleted: true }]);
  assert.deepEqual(await query({ group: true }), expected);
});
