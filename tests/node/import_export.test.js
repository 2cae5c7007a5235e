import assert from 'node:assert/strict';
import { existsSync, readFileSync, readdirSync } from 'node:fs';
import { dirname, join } from 'node:path';
import { test } from 'node:test';

import { eventually, runCli, spawnCli, startServer, tempFolder } from './harness.js';
import { contents, writeAwkwardDocuments } from './harness/awkward_documents.js';
import { cli, cliJson, exported, file, jsonLines, load, testEverywhere } from './harness/commands.js';
import { dataset } from './harness/datasets.js';

const local = () => `${tempFolder()}#db`;
const numbered = (count) =>
  Array.from({ length: count }, (_, n) => ({ _id: `doc-${n}`, n, pad: 'x'.repeat(200) }));
const withoutRevs = (docs) => docs.map(({ _rev, ...doc }) => doc);
const bodies = async (db) => (await exported(db)).map(({ _id, _rev, ...body }) => body);
const counts = ({ imported, unchanged, skipped, refused }) => [imported, unchanged, skipped, refused];

/** Imports what has bad records, and gives their lines. */
async function refusedLines(args, options) {
  const { code, stdout, stderr } = await runCli(['import', ...args, '--json'], options);
  assert.equal(code, 3, stderr);
  const lines = JSON.parse(stdout).refusals.map(({ line }) => line);
  for (const line of lines) assert.match(stderr, new RegExp(`line ${line}: `));
  return lines;
}

test('every JSON layout gives the same documents', async () => {
  const docs = [
    { _id: 'a', text: 'a "}]\\', rows: [{ id: 1 }] },
    { _id: 'b', docs: [{}], é: '😀' },
  ];
  const rows = [
    ...docs.map((doc) => ({ id: doc._id, doc })),
    { id: 'c', value: { deleted: true }, doc: null },
  ];
  const pretty = (value) => JSON.stringify(value, null, 2);
  for (const text of [
    jsonLines(docs),
    `\uFEFF\r\n${jsonLines(docs).replaceAll('\n', '\r\n\r\n')}`,
    Buffer.from(`\uFEFF${jsonLines(docs)}`, 'utf16le'),
    docs.map(pretty).join('\n'),
    docs.map((doc) => JSON.stringify(doc)).join(''),
    jsonLines(docs.map((doc) => [doc])),
    ...[docs, { docs }, { new_edits: false, docs }, { total_rows: 2, offset: 0, rows }].flatMap((value) => [
      JSON.stringify(value),
      pretty(value),
    ]),
  ]) {
    const db = local();
    await cli(['import', db, file('input', text)]);
    assert.deepEqual(withoutRevs(await exported(db)), docs, String(text));
  }
});

test('a dump of changes may be empty, or start with a large document', async () => {
  for (const docs of [[], [{ _id: 'a', text: 'x'.repeat(2e6) }]]) {
    const db = local();
    const dump = { results: docs.map((doc) => ({ id: doc._id, doc })), last_seq: '1', pending: 0 };
    await cli(['import', db, file('changes.json', JSON.stringify(dump))]);
    assert.deepEqual(withoutRevs(await exported(db)), docs);
  }
});

test('a document with a field named docs or rows is not taken for a dump', async () => {
  for (const doc of [{ docs: [{ a: 1 }], title: 'x' }, { rows: [1, 2] }, { title: 'x', rows: [] }]) {
    const db = local();
    await load(db, [doc, doc]);
    assert.deepEqual(await bodies(db), [doc, doc]);
  }
});

test('numbers keep their spelling, and records may span the chunks that are read', async () => {
  const db = local();
  const docs = [{ _id: 'big', text: '\\"'.repeat(900_000) }, ...numbered(9000)];
  await cli(['import', db], { input: JSON.stringify({ docs }, null, 1) });
  assert.deepEqual(
    withoutRevs(await exported(db)),
    docs.sort((a, b) => (a._id < b._id ? -1 : 1)),
  );
  await cli(['import', db], { input: '{"_id": "n", "n": [1.0, 12345678901234567890123]}' });
  assert.match(await cli(['get', db, 'n']), /"n":\[1\.0,12345678901234567890123\]/);
});

testEverywhere('bad records are reported by line, and the rest are imported', async (fresh) => {
  const db = fresh();
  await load(db, [
    { _id: '_design/v', validate_doc_update: 'function (d) { if (d.bad) throw({forbidden: "no"}); }' },
  ]);
  const stub = '{"_id": "s", "_attachments": {"f": {"stub": true}}}';
  const lines = ['{"_id": "cut', '{"_id": "a"}', '', '[1]', '{"_id": "_x"}', '{"_x": 1}', '{"bad": 1}', stub];
  const input = [
    ...lines,
    '{"_id": "a", "other": 1}',
    `{"long": "${'x'.repeat(8_100_000)}"}`,
    '{"_id": "z"}',
  ].join('\n');
  assert.deepEqual(
    (await refusedLines([db], { input })).sort((a, b) => a - b),
    [1, 4, 5, 6, 7, 8, 9, 10],
  );
  assert.deepEqual(withoutRevs((await exported(db)).slice(1)), [{ _id: 'a' }, { _id: 'z' }]);
});

test('a dump that is cut short, or has no documents, is not a success', async () => {
  assert.deepEqual(
    await refusedLines([local()], { input: '[\n{"a": 1},\n{"a": x},\n{"a": 3},\n{"a"' }),
    [3, 5],
  );
  assert.deepEqual(await refusedLines([local()], { input: '{"docs": [\n{"a": 1}' }), [2]);
  assert.deepEqual(await refusedLines([local()], { input: '{"rows": [{"id": "a", "key": "a"}]}' }), [1]);
});

testEverywhere('importing again changes nothing, and a differing record needs a say', async (fresh) => {
  const db = fresh();
  const path = file('docs.jsonl', jsonLines([{ _id: 'a', n: 1, m: 2 }, { same: true }, { same: true }]));
  assert.deepEqual(counts(await cliJson(['import', db, path])), [3, 0, 0, 0]);
  assert.deepEqual(counts(await cliJson(['import', db, path])), [0, 3, 0, 0]);

  const input = jsonLines([2, 3].map((n) => ({ _id: 'a', n })));
  assert.deepEqual(await refusedLines([db], { input }), [1, 2]);
  assert.deepEqual(counts(await cliJson(['import', db, '--existing', 'skip'], { input })), [0, 0, 2, 0]);
  assert.deepEqual(counts(await cliJson(['import', db, '--existing', 'replace'], { input })), [2, 0, 0, 0]);
  const current = await cliJson(['get', db, 'a']);
  assert.deepEqual([current.n, current._rev[0]], [3, '3']);

  await load(db, [{ ...current, n: 4 }]);
  assert.deepEqual(await refusedLines([db], { input: jsonLines([{ ...current, n: 5 }]) }), [1]);
  await cli(['put', db, 'a', '--delete', '--replace']);
  await load(db, [current]);
  assert.equal((await cliJson(['get', db, 'a'])).n, 3);
});

const server = await startServer();
const awkward = await server.createDatabase();
await writeAwkwardDocuments(awkward, 'one');

testEverywhere('an export imports as the same documents, attachments included', async (fresh) => {
  const plain = (docs) =>
    docs.map(({ _attachments = {}, ...doc }) => [
      doc,
      Object.entries(_attachments)
        .map(([name, { data }]) => [name, data])
        .sort(),
    ]);
  const db = fresh();
  const { stdout: input, stderr } = await runCli(['export', awkward.url]);
  assert.match(stderr, /winners of 3 conflicts/);
  const { imported } = await cliJson(['import', db], { input });
  assert.deepEqual(plain(await exported(db)), plain(await exported(awkward.url)));
  assert.deepEqual(counts(await cliJson(['import', db], { input })), [0, imported, 0, 0]);
});

testEverywhere('with --history it keeps every leaf', async (fresh) => {
  const [db, copy] = [fresh(), server.database()];
  await cli(['import', db], { input: await cli(['export', awkward.url, '--history']) });
  await cli(['import', copy.url], { input: await cli(['export', db, '--history', '--format', 'json']) });
  assert.deepEqual(await contents(copy), await contents(awkward));
  assert.equal((await cliJson(['check', db])).ok, true);
});

test('a design document that is larger than a batch is still written last', async () => {
  const design = {
    _id: '_design/app',
    validate_doc_update: 'function () { throw({forbidden: "closed"}); }',
    _attachments: { 'app.js': { content_type: 'text/plain', data: Buffer.alloc(3e6).toString('base64') } },
  };
  assert.equal((await load(local(), [{ _id: 'A' }, design, { _id: 'b' }])).imported, 3);
});

test('a validation function does not judge the documents exported with it', async () => {
  const design = { _id: '_design/v', validate_doc_update: 'function () { throw({forbidden: "closed"}); }' };
  assert.equal((await load(local(), [design, ...numbered(12_000)])).imported, 12_001);
});

test('--new-revs and --drop-stubs make a document of its content alone', async () => {
  const db = local();
  const input = jsonLines([{ _id: 'a', _rev: '7-abc', _attachments: { f: { stub: true } } }]);
  await cli(['import', db, '--new-revs', '--drop-stubs'], { input });
  const { _rev, ...rest } = await cliJson(['get', db, 'a']);
  assert.deepEqual([_rev[0], rest], ['1', { _id: 'a' }]);
});

test('a record that loses its attachments loses the name of its revision too', async () => {
  const source = local();
  await load(source, [{ _id: 'a', _attachments: { f: { content_type: 'text/plain', data: 'aGk=' } } }]);
  const { _rev } = await cliJson(['get', source, 'a']);
  for (const options of [[], ['--history']]) {
    const copy = local();
    await cli(['import', copy, '--drop-stubs'], {
      input: await cli(['export', source, '--stubs', ...options]),
    });
    assert.notEqual((await cliJson(['get', copy, 'a']))._rev, _rev);
  }
});

test('--drop-stubs keeps the winner of a conflict, whichever side had attachments', async () => {
  const _attachments = { f: { stub: true, content_type: 'text/plain', length: 2, revpos: 1 } };
  const leaf = (hash, fields) => ({ _id: 'a', _revisions: { start: 2, ids: [hash, 'a'] }, hash, ...fields });
  for (const records of [
    [leaf('aa'), leaf('bb', { _attachments })],
    [leaf('aa', { _attachments }), leaf('bb')],
  ]) {
    const db = local();
    assert.equal((await runCli(['import', db, '--drop-stubs'], { input: jsonLines(records) })).code, 3);
    assert.deepEqual(withoutRevs(await exported(db)), [{ _id: 'a', hash: 'bb' }]);
    const input = jsonLines([leaf('cc', { _attachments })]);
    await cli(['import', db, '--drop-stubs', '--existing', 'replace'], { input });
    assert.deepEqual(withoutRevs(await exported(db)), [{ _id: 'a', hash: 'cc' }]);
  }
});

test('--new-revs takes the winner of the leaves in a dump, in whatever order they come', async () => {
  const leaf = (_id, hash, fields) => ({ _id, _revisions: { start: 2, ids: [hash, 'a'] }, ...fields });
  const leaves = [
    leaf('closed', 'aa', { side: 'kept' }),
    leaf('closed', 'bb', { _deleted: true }),
    leaf('open', 'aa', { side: 'loser' }),
    leaf('open', 'bb', { side: 'winner' }),
  ];
  for (const records of [leaves, [...leaves].reverse()]) {
    const db = local();
    const { code } = await runCli(['import', db, '--new-revs', '--existing', 'replace'], {
      input: jsonLines(records),
    });
    assert.equal(code, 3);
    assert.deepEqual(withoutRevs(await exported(db)), [
      { _id: 'closed', side: 'kept' },
      { _id: 'open', side: 'winner' },
    ]);
  }
});

test('CSV is read as spreadsheets save it, and no guess changes a cell', async () => {
  const rows = [
    ['zip', 'lat', 'version', 'card', 'open', 'name'],
    ['00501', '40.9', '1.10', '1234567890123456789', 'true', ' 5" é '],
    ['10001', '-7', '2', '1', 'false', '"a,;\t""b""\nc"'],
    ['10002', '', '', '', '', "'=1"],
  ];
  const expected = [
    { zip: '00501', lat: 40.9, version: '1.10', card: '1234567890123456789', open: true, name: ' 5" é ' },
    { zip: '10001', lat: -7, version: '2', card: '1', open: false, name: 'a,;\t"b"\nc' },
    { zip: '10002', name: "'=1" },
  ];
  const csv = (separator, end = '\n') => rows.map((row) => row.join(separator)).join(end);
  for (const [content, ...options] of [
    [csv(',')],
    [`\uFEFF${csv(';', '\r\n')}\r\n;;;;;\r\n`],
    [`sep=|\r${csv('|', '\r')}`],
    [Buffer.from(`\uFEFF${csv('\t')}`, 'utf16le')],
    [Buffer.from(csv(','), 'latin1'), '--encoding', 'windows-1252'],
    [`Places\n\n${csv(',', ',,\n')}`, '--skip', '1'],
  ]) {
    const db = local();
    await cli(['import', db, file('input', content), ...options]);
    assert.deepEqual(await bodies(db), expected, String(content));
  }
  const db = local();
  await cli(['import', db, '--id', 'zip', '--text', '--types', 'version:number'], { input: csv(',') });
  const { lat, version } = await cliJson(['get', db, '00501']);
  assert.deepEqual([lat, version], ['40.9', 1.1]);
});

test('a file with no final line end keeps its last letter, in any encoding', async () => {
  for (const [encoding, bytes, city] of [
    ['windows-1255', '\xf9\xec\xe5\xed', 'שלום'],
    ['windows-1258', 'Hanoi', 'Hanoi'],
  ]) {
    const db = local();
    const path = file('cities.csv', Buffer.from(`n,city\n1,${bytes}`, 'latin1'));
    await cli(['import', db, path, '--encoding', encoding]);
    assert.deepEqual(await bodies(db), [{ n: 1, city }]);
  }
});

test('a column of numbers that stays text says why', async () => {
  const { columns, notes } = await cliJson(['import', local()], {
    input: 'a;b;c;d;e;f\n1.50;x;2024-01-02;1.2E+01;€1\u00a0200;TRUE\n1,5;y;2024-01-03;1E+3;−7 €;False',
  });
  assert.deepEqual(columns, { a: 'text', b: 'text', c: 'text', d: 'text', e: 'text', f: 'boolean' });
  assert.deepEqual(notes, [
    'The column `a` is text, since line 3 has `1,5`. If it is meant for numbers, write them like -1234.5, and give --types a:number.',
    'The column `d` is text, since line 2 has `1.2E+01`. If it is meant for numbers, give --types d:number.',
    'The column `e` is text, since line 2 has `€1\u00a0200`. If it is meant for numbers, write them like -1234.5, and give --types e:number.',
  ]);
});

test('bad rows of CSV are reported by line, and a bad header imports nothing', async () => {
  const input =
    'a,n:number\r\n"two\r\nlines",1\r\nshort\r\n1,2,3\r\n"x"y,4\r\nok,5\r\ncomma,"1,5"\r\n"open,6\r\nlost,7';
  const db = local();
  assert.deepEqual(await refusedLines([db], { input }), [4, 5, 6, 8, 9]);
  assert.deepEqual(await bodies(db), [
    { a: 'two\r\nlines', n: 1 },
    { a: 'ok', n: 5 },
  ]);

  const folder = join(tempFolder(), 'data');
  for (const [content, message, ...options] of [
    ['a,a\n1,2', /two columns named `a`/],
    ['Report,,\na,b,c\n1,2,3', /--skip 1/],
    ['a,b\n1,2', /no column named `c`/, '--id', 'c'],
    ['ID,b\n1,2', /no column named `id`. It has `ID`/, '--id', 'id'],
    ['', /has no rows/, '--id', 'id', '--format', 'csv'],
    ['PK\x03\x04\0\0', /is not text/],
  ]) {
    const { code, stderr } = await runCli(['import', `${folder}#db`, ...options], { input: content });
    assert.deepEqual([code, existsSync(folder)], [1, false]);
    assert.match(stderr, message);
  }
});

test('CSV export holds no formula, and reads back as the same documents', async () => {
  const texts = ['=1+1', '+cmd', '-x', '@a', '\t=1', ' =1', "'=1", "''-1", "'plain", 'a;=1', '-5', '007'];
  const values = [null, '', 'null', '"q"', '12', 12, true, 'TRUE', [], { a: [1] }, '=1', -1e21];
  const docs = texts.map((text, n) => ({
    _id: `=${10 + n}`,
    text,
    mixed: values[n],
    digits: String(n),
    minus: -n - 0.5,
    flag: n > 5,
    '=name': 1,
    ' odd:json': 'x',
  }));
  const [source, copy] = [local(), local()];
  await load(source, docs);
  const input = await cli(['export', source, '--format', 'csv']);
  assert.equal(
    input.split('\n')[0],
    "_id,_rev,text,mixed:json,digits:text,minus,flag:boolean,'=name, odd:json:text",
  );
  assert.doesNotMatch(input, /(^|,)"?[\t ]*([=+@]|-\D)/m);
  await cli(['import', copy], { input });
  assert.deepEqual(withoutRevs(await exported(copy)), docs);
  assert.deepEqual(
    counts(await cliJson(['import', source], { input: input.replace('007', '008') })),
    [1, 11, 0, 0],
  );
});

test('an export of some fields with _rev warns that importing it removes the others', async () => {
  const db = local();
  await load(db, [{ _id: 'a', x: 1, y: 2 }]);
  assert.match((await runCli(['export', db, '--fields', '_id,_rev,x'])).stderr, /would remove the fields/);
  assert.equal((await runCli(['export', db, '--fields', '_id,x'])).stderr, '');
});

test('real data goes in, and through CSV, unchanged', async () => {
  const movies = dataset('movies.json');
  const [folder, copy, path] = [tempFolder(), local(), join(tempFolder(), 'movies.tsv')];
  assert.match(
    await cli(['import', folder, file('Movies.json', JSON.stringify(movies))]),
    /#movies: 3,201 documents/,
  );
  assert.equal((await cliJson(['export', folder, path, '--bom'])).exported, movies.length);
  await cli(['import', copy, path]);
  assert.deepEqual(await bodies(copy), movies);
  assert.deepEqual(
    await exported(copy, '--selector', '{"IMDB Rating": {"$gt": 9.1}}', '--fields', 'Title'),
    movies.filter((movie) => movie['IMDB Rating'] > 9.1).map(({ Title }) => ({ Title })),
  );
});

test('a failed export leaves the old file, and a closed pipe ends it quietly', async () => {
  const db = local();
  await load(db, numbered(20_000));
  const path = file('old.jsonl', 'precious');
  assert.equal((await runCli(['export', server.database().url, path])).code, 1);
  assert.deepEqual([readFileSync(path, 'utf8'), readdirSync(dirname(path))], ['precious', ['old.jsonl']]);

  const run = spawnCli(['export', db]);
  run.child.stdout.once('data', () => run.child.stdout.destroy());
  const { code, stderr } = await run.finished;
  assert.deepEqual([code, stderr], [141, '']);
});

test('export does not write over a backup', async () => {
  const [db, bundle] = [local(), join(tempFolder(), 'monday.coppice')];
  await load(db, numbered(3));
  await cli(['replicate', db, bundle]);
  assert.equal((await runCli(['export', db, bundle])).code, 2);
  await cli(['diff', db, bundle]);
});

test('Ctrl-C stops an import between batches, and running it again finishes the job', async () => {
  const db = await server.createDatabase();
  const slow = 'function () { for (var n = 0; n < 2000; n++); }';
  await db.save([{ _id: '_design/slow', validate_doc_update: slow }]);
  const path = file('docs.jsonl', jsonLines(numbered(40_000).map(({ _id, ...body }) => body)));
  const run = spawnCli(['import', db.url, path, '--json']);
  await eventually(async () => (await db.read()).doc_count > 1);
  run.child.kill('SIGINT');
  const { code, stdout } = await run.finished;
  assert.deepEqual([code, JSON.parse(stdout).error], [130, 'interrupted']);
  const { imported, unchanged } = await cliJson(['import', db.url, path]);
  assert.ok(imported > 0 && unchanged > 0);
  assert.equal((await db.read()).doc_count, 40_001);
});
