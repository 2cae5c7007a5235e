import assert from 'node:assert/strict';
import { execFileSync } from 'node:child_process';
import { once } from 'node:events';
import { existsSync, readFileSync, readdirSync, writeFileSync } from 'node:fs';
import { createServer } from 'node:http';
import { join } from 'node:path';
import { text } from 'node:stream/consumers';
import { test } from 'node:test';

import { COPPICE_BIN, assertError, needsFolder, runCli, startServer, tempFolder } from './harness.js';
import { cli, cliJson, exported, file, load, testEverywhere } from './harness/commands.js';

const server = await startServer({ config: '[chttpd_auth]\niterations = 10\n' });
const NO_LOGIN = {
  COPPICE_USER: undefined,
  COPPICE_PASSWORD: undefined,
  NETRC: undefined,
  HOME: tempFolder(),
};

async function assertFails(args, code, message, options) {
  const run = await runCli(args, options);
  assert.equal(run.code, code, run.stderr);
  assert.match(run.stderr, message);
  return run;
}

const attachments = (files) =>
  Object.fromEntries(
    Object.entries(files).map(([name, text]) => [name, { content_type: 'x/y', data: btoa(text) }]),
  );

testEverywhere('put and get', async (fresh) => {
  const db = fresh();
  const id = 'a/b+é ?';
  const { rev } = await cliJson(['put', db, id, '{"n": 1}', '--create']);
  assert.deepEqual(await cliJson(['get', db, id]), { _id: id, _rev: rev, n: 1 });
  await assertFails(['put', db, id, '{"n": 2}'], 1, /--replace/);
  await cli(['put', db], { input: JSON.stringify({ _id: id, _rev: rev, n: 2 }) });
  await assertFails(['put', db, id, '{"n": 3}', '--rev', rev], 1, /conflict/);
  await cli([
    'put',
    db,
    id,
    file('doc.json', JSON.stringify({ _attachments: attachments({ 'dir/f': 'bytes' }) })),
    '--replace',
  ]);
  assert.equal(await cli(['get', db, id, '--attachment', 'dir/f']), 'bytes');
  assert.equal((await cliJson(['get', db, id, '--history']))._revisions.ids.length, 3);
  assert.equal((await cliJson(['get', db, id, '--rev', rev])).n, 1);

  await cli(['put', db, id, '--delete', '--replace']);
  const { stdout } = await assertFails(['get', db, id, '--json'], 1, /is deleted/);
  assert.equal(JSON.parse(stdout).error, 'not_found');
  await assertFails(['put', db, 'never', '--delete'], 1, /is missing/);
  await assertFails(['put', db, 'x', '{"_id": "y"}'], 1, /_id is not "x"/);
  assert.match((await cliJson(['put', db, '{}'])).id, /^[0-9a-f]{32}$/);
});

testEverywhere('query prints views and selectors', async (fresh) => {
  const db = fresh();
  const map = 'function (doc) { emit(doc.name, doc.n); }';
  await load(db, [
    { _id: '_design/d', views: { sums: { map, reduce: '_sum' }, stats: { map, reduce: '_stats' } } },
    ...Array.from({ length: 30 }, (_, n) => ({ _id: `d${10 + n}`, n, name: ['日本', 'a\x1B[2J'][n % 2] })),
  ]);
  assert.equal(
    await cli(['query', db, 'd/sums', '--group']),
    'key         value\na\\u001b[2J    225\n日本          210\n',
  );
  assert.deepEqual(
    await cliJson(['query', db, 'd/sums', '--key', '日本', '--no-reduce', '--descending', '--limit', '1']),
    {
      rows: [{ id: 'd38', key: '日本', value: 28 }],
    },
  );
  assert.equal(
    await cli(['query', db, '_design/d/_view/stats', '--fields', 'value.max', '--format', 'csv']),
    'value.max\n29\n',
  );
  assert.equal((await cliJson(['query', db, '{"n": {"$gte": 1}}'])).docs.length, 29);
  assert.equal(await cli(['query', db, '--selector', '{"n": 7}', '--fields', '_id,n']), '_id  n\nd17  7\n');
  await assertFails(['query', db, 'd/absent'], 1, /no view d\/absent/);
  await assertFails(['query', db, '{"n": }'], 1, /must be JSON/);
  await assertFails(['query', db, '{}', '--group'], 2, /for a view/);
});

const hash = (letter) => letter.repeat(32);
const side = (_id, letter, fields) => ({
  _id,
  _revisions: { start: 2, ids: [hash(letter), hash('a')] },
  ...fields,
});

testEverywhere('conflicts shows the sides, and resolve keeps one or takes a result', async (fresh) => {
  const db = fresh();
  const ids = ['edit', 'keep', 'with'];
  await load(
    db,
    ids.map((_id) => ({ _id, _rev: `1-${hash('a')}`, guest: null, beds: 2 })),
  );
  await load(db, [
    ...ids.flatMap((id) => [
      side(id, 'b', { guest: 'B', beds: 2, _attachments: attachments({ note: 'from B' }) }),
      side(id, 'c', { guest: 'C', beds: 2 }),
    ]),
    side('settled', 'b', {}),
    side('settled', 'c', { _deleted: true }),
  ]);
  const revs = [`2-${hash('c')}`, `2-${hash('b')}`];
  assert.deepEqual(
    (await cliJson(['conflicts', db])).rows,
    ids.map((id) => ({ id, revs, reason: 'no_rule' })),
  );
  assert.match(
    await cli(['conflicts', db, '--limit', '1']),
    /^id .*\nedit +2-cccccccc 2-bbbbbbbb +no merge rule\n$/,
  );
  const shown = await cli(['conflicts', db, 'keep']);
  assert.match(
    shown,
    /\nguest\n +ancestor +null\n +2-c+ \(winner\) +"C"\n +2-b+ +"B"\n\n_attachments.note\n/,
  );
  assert.doesNotMatch(shown, /beds/);

  await assertFails(['resolve', db, 'keep', '--keep', '2-'], 1, /does not name one/);
  await assertFails(['resolve', db, 'keep', '--keep', 'winner', '--revs', revs[0]], 1, /conflict/);
  await cli(['resolve', db, 'keep', '--keep', '2-b']);
  assert.equal(await cli(['get', db, 'keep', '--attachment', 'note']), 'from B');
  await cli(['resolve', db, 'with', '--with', '{"guest": "both"}']);
  const { stderr } = await assertFails(['resolve', db, 'edit', '--edit'], 1, /The text is in/, {
    env: { VISUAL: 'sed -i s/C/typed,\\"/', TMPDIR: tempFolder() },
  });
  assert.match(readFileSync(String(/in (\S+json)/.exec(stderr)?.[1]), 'utf8'), /typed/);
  await cli(['resolve', db, 'edit', '--edit'], { env: { VISUAL: 'sed -i s/C/D/' } });
  assert.deepEqual(
    (await exported(db)).map(({ guest }) => guest),
    ['D', 'B', undefined, 'both'],
  );
  assert.equal(await cli(['conflicts', db]), 'No conflicts.\n');
  await assertFails(['resolve', db, 'keep', '--keep', 'winner'], 1, /has no conflict/);
});

testEverywhere('compact drops old revisions, and check finds a sound database sound', async (fresh) => {
  const db = fresh();
  await load(db, [
    {
      _id: '_design/d',
      views: { all: { map: 'function (doc) { emit(doc._id, doc); emit(doc._id, 1.50); }' } },
    },
    {
      _id: 'a',
      _attachments: {
        ...attachments({ f: 'x'.repeat(40_000) }),
        t: { content_type: 'text/plain', data: btoa('text') },
      },
    },
  ]);
  const { rev } = await cliJson(['put', db, 'b', '{}']);
  await cli(['query', db, 'd/all']);
  await cli(['put', db, 'b', '{"n": 2}', '--rev', rev]);
  assert.match(await cli(['compact', db]), /compacted from .* to /);
  await assertFails(['get', db, 'b', '--rev', rev], 1, /missing/);
  assert.match(await cli(['check', db]), /no faults in 3 documents, 2 attachments and 1 index/);
});

test('check names a damaged attachment, in a folder and through a server', async () => {
  const folder = tempFolder();
  await load(`${folder}#one`, [{ _id: 'a', _attachments: attachments({ photo: 'x'.repeat(40_000) }) }]);
  await load(`${folder}#two`, [{ _id: 'b' }]);
  const [space] = readdirSync(join(folder, 'attachments'));
  const [name] = readdirSync(join(folder, 'attachments', space));
  writeFileSync(join(folder, 'attachments', space, name), 'y'.repeat(40_000));

  const fault = /one: 1 fault .*\n {2}attachment "a": In 1-\w+: The attachment photo is damaged/;
  const local = await runCli(['check', folder]);
  assert.match(local.stdout, fault);
  assert.match(local.stdout, /two: no faults/);
  const serving = await startServer({ data: folder });
  const remote = await runCli(['check', serving.database('one').url]);
  assert.match(remote.stdout, fault);
  assert.deepEqual([local.code, remote.code], [1, 1]);
  await serving.database('one').put('/_security', { members: {}, admins: { roles: ['_admin'] } });
  assertError(await serving.database('one').as().post('/_check', {}), 401, 'unauthorized');
});

test('check names the documents whose rows an index has wrong', async () => {
  const db = `${tempFolder()}#db`;
  const map = 'function (doc) { emit(doc._id, doc.unsteady ? Math.random() : 1); }';
  await load(db, [{ _id: '_design/d', views: { v: { map } } }, { _id: 'a' }, { _id: 'b', unsteady: true }]);
  await cli(['query', db, 'd/v']);
  const { faults } = JSON.parse((await runCli(['check', db, '--json'])).stdout).databases[0];
  assert.deepEqual(
    faults.map(({ part, id }) => [part, id]),
    [['index', 'b']],
  );
});

const READERS = [
  ['export'],
  ['get', 'a'],
  ['query'],
  ['conflicts'],
  ['resolve', 'a', '--edit'],
  ['check'],
  ['compact'],
  ['put', '{}'],
];

test('only import and --create make a folder or a database', async () => {
  const [absent, folder, remote] = [join(tempFolder(), 'absent'), tempFolder(), server.database()];
  await load(`${folder}#db`, [{}]);
  for (const [command, ...rest] of READERS) {
    await assertFails([command, `${absent}#db`, ...rest], 1, /no data folder/);
    await assertFails([command, `${folder}#other`, ...rest], 1, /no database/);
    await assertFails([command, remote.url, ...rest], 1, /no database/);
  }
  assert.equal(existsSync(absent), false);
  assert.equal((await cliJson(['check', folder])).databases.length, 1);
  assert.equal((await remote.get()).status, 404);
});

test('a folder that a server holds gives the URL to use', needsFolder, async () => {
  for (const [command, ...rest] of [...READERS, ['import']]) {
    const { stderr } = await assertFails([command, `${server.data}#a/b`, ...rest], 1, /in use by the server/);
    assert.ok(stderr.includes(`Use ${server.origin}/a%2Fb instead.`), stderr);
  }
});

test("the environment's password goes to another host only if the URL names a user", async (t) => {
  let heard = '';
  const other = createServer(async (request, reply) => {
    heard += JSON.stringify(request.headers) + (await text(request));
    reply
      .writeHead(401, { 'content-type': 'application/json' })
      .end('{"error":"unauthorized","reason":"no"}');
  }).listen(0, '127.0.0.2');
  t.after(() => other.close());
  await once(other, 'listening');
  const env = { ...NO_LOGIN, COPPICE_PASSWORD: 'hunter2' };
  const password = /hunter2|YWRtaW46aHVudGVyMg/;

  await assertFails(['export', `http://127.0.0.2:${other.address().port}/db`], 1, /COPPICE_PASSWORD/, {
    env,
  });
  assert.doesNotMatch(heard, password);
  await runCli(['export', `http://admin@127.0.0.2:${other.address().port}/db`], { env });
  assert.match(heard, password);
});

test('a login comes from the URL, .netrc or the environment, and is never printed', async () => {
  const db = await server.createDatabase();
  const url = `${server.origin}/${db.name}`;
  const netrc = file(
    'netrc',
    '# a comment\nmachine other login admin password no\nmachine 127.0.0.1\n login admin\n password "secret"\n',
  );
  await assertFails(['export', url], 1, /COPPICE_PASSWORD/, { env: NO_LOGIN });
  await cli(['export', url], { env: { ...NO_LOGIN, COPPICE_USER: 'admin', COPPICE_PASSWORD: 'secret' } });
  await cli(['export', url.replace('//', '//admin@')], { env: { ...NO_LOGIN, COPPICE_PASSWORD: 'secret' } });
  await cli(['export', url], { env: { ...NO_LOGIN, NETRC: netrc, COPPICE_PASSWORD: 'wrong' } });
  await cli(['replicate', url, tempFolder(), '--create'], { env: { ...NO_LOGIN, NETRC: netrc } });

  const wrong = url.replace('//', '//admin:hunter2@');
  for (const args of [
    ['export', wrong, '--json'],
    ['check', 'a', wrong],
    [wrong],
    ['import', 'a#b', wrong, '--json'],
    ['get', wrong.slice(7), 'a'],
  ]) {
    const { code, stdout, stderr } = await runCli(args, { env: NO_LOGIN });
    assert.notEqual(code, 0);
    assert.doesNotMatch(stdout + stderr, /hunter2/);
  }
});

test('every command has help with examples, a place in the manual, and completions', async () => {
  const overview = await cli(['--help']);
  const names = [
    ...overview
      .split('Commands:\n')[1]
      .split('\n\n')[0]
      .matchAll(/^ {2}(\w+)/gm),
  ].map(([, name]) => name);
  assert.ok(names.includes('import') && names.includes('serve'));
  const pages = await Promise.all(
    [['help', '--man'], ...['bash', 'zsh', 'fish'].map((shell) => ['completions', shell])].map((args) =>
      cli(args),
    ),
  );
  for (const name of names) {
    const help = await cli([name, '--help']);
    assert.match(help, new RegExp(`Examples:\n[^]*coppice ${name}`));
    assert.equal(await cli(['help', name]), help);
    for (const page of pages) assert.ok(page.includes(name));
  }
  const complete = (...words) => {
    const script = `${pages[1]}\nCOMP_WORDS=(coppice "$@") COMP_CWORD=$#; _coppice; echo "\${COMPREPLY[*]}"`;
    return execFileSync('bash', ['-c', script, 'bash', ...words], { encoding: 'utf8' }).trim();
  };
  assert.deepEqual(
    [complete('imp'), complete('import', '--ex'), complete('export', 'a', '--format', 'c')],
    ['import', '--existing', 'csv'],
  );
  await assertFails(['improt'], 2, /Did you mean `import`/);
  await assertFails(['export', 'a', '--format', 'xml'], 2, /jsonl\|json\|csv/);
});

test('a terminal gets progress, and no control character from a document', async () => {
  const db = `${tempFolder()}#db`;
  const onTerminal = (...args) =>
    execFileSync(
      'script',
      ['-qec', [COPPICE_BIN, ...args].map((word) => `'${word}'`).join(' '), '/dev/null'],
      { encoding: 'utf8' },
    );
  const path = file('docs.jsonl', `{"_id": "a", "text": "\\u001b]0;x\\u009b\\u202e"}\n${'{}\n'.repeat(300)}`);
  assert.match(onTerminal('import', db, path), /\r256 read, 100%, [\d,]+ a second/);
  for (const args of [
    ['get', db, 'a'],
    ['query', db],
    ['export', db, '--format', 'csv'],
  ])
    assert.ok(
      onTerminal(...args)
        .toLowerCase()
        .includes('\\u001b]0;x\\u009b\\u202e'),
      args[0],
    );
  assert.equal((await runCli(['import', db, path])).stderr, '');
});
