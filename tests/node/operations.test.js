import assert from 'node:assert/strict';
import { writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { test } from 'node:test';

import {
  assertError,
  eventually,
  expectOk,
  needsFolder,
  runCli,
  startServer,
  tempFolder,
} from './harness.js';

const server = await startServer({ config: '; A comment\n[app]\ncolour = green ; and another\nsize=3\n' });
const config = '/_node/_local/_config';
/** @param {string} path @param {Record<string, unknown>} [query] */
const read = (path, query) => expectOk(server.get(path, { query }));

test('the program explains itself, and says why it cannot start', needsFolder, async () => {
  assert.match((await runCli([])).stdout, /serve/);
  const broken = join(tempFolder(), 'broken.ini');
  writeFileSync(broken, '[chttpd]\nnonsense\n');
  for (const [args, message] of /** @type {[string[], RegExp][]} */ ([
    [['--data', tempFolder(), '--port', String(server.port)], /already in use/],
    [['--data', server.data, '--port', '0'], new RegExp(server.origin)],
    [['--data', tempFolder(), '--port', '0', '--config', broken], /broken\.ini: line 2/],
    [['--data', tempFolder(), '--port', '70000'], /--port/],
  ])) {
    const { code, stderr } = await runCli(['serve', ...args]);
    assert.notEqual(code, 0);
    assert.match(stderr, message);
  }
});

test("changes to the configuration, and the server's identity, survive a restart", async () => {
  const { uuid, vendor } = await read('/');
  assert.equal(vendor.name, 'Coppice');
  assert.deepEqual(await read(`${config}/app`), { colour: 'green', size: '3' });
  assert.equal(await expectOk(server.put(`${config}/app/colour`, 'red')), 'green');
  assert.equal(await expectOk(server.delete(`${config}/app/size`)), '3');
  await expectOk(server.put(`${config}/app/passing`, 'x', { headers: { 'x-couch-persist': 'false' } }));
  await server.restart();
  assert.deepEqual(await read(`${config}/app`), { colour: 'red' });
  assert.equal((await read('/')).uuid, uuid);
  assertError(await server.get(`${config}/app/size`), 404, 'not_found', 'unknown_config_value');
});

test('a limit holds as soon as it is set, and can always be lifted', async (t) => {
  const db = await server.createDatabase(t);
  for (const [key, error] of [
    ['couchdb/max_document_size', 'document_too_large'],
    ['chttpd/max_http_request_size', 'too_large'],
  ]) {
    await expectOk(server.put(`${config}/${key}`, '1'));
    assertError(await db.post('', { text: 'x'.repeat(100) }), 413, error);
    await expectOk(server.put(`${config}/${key}`, '100000'));
    await expectOk(db.post('', { text: 'x'.repeat(100) }));
  }
});

test('no change over HTTP can name a program, or move the data', async () => {
  assertError(await server.put(`${config}/query_servers/sh`, 'program'), 403, 'forbidden');
  const db = await server.createDatabase();
  await expectOk(server.put(`${config}/couchdb/database_dir`, tempFolder()));
  await server.restart();
  await expectOk(db.get());
});

test("operators' routes are closed to others", async () => {
  const node = ['', '/_config', '/_config/admins/admin', '/_stats', '/_prometheus', '/_system', '/_versions'];
  const paths = ['/_all_dbs', '/_dbs_info', '/_active_tasks', '/_membership', '/_cluster_setup'];
  for (const path of [...paths, ...node.map((part) => `/_node/_local${part}`)]) {
    assertError(await server.as().get(path), 401, 'unauthorized', 'You are not a server admin.');
    assert.equal((await server.get(path)).status, 200, path);
  }
  assertError(await server.as().put(`${config}/admins/me`, 'pw'), 401, 'unauthorized');
  assertError(await server.get('/_node/other/_config'), 412, 'nodedown');
});

test('databases are listed by range, across batches', async () => {
  const own = await startServer();
  const names = Array.from({ length: 520 }, (_, n) => `d${1000 + n}`);
  for (let at = 0; at < names.length; at += 40)
    await Promise.all(names.slice(at, at + 40).map((name) => expectOk(own.put(`/${name}`))));
  for (const [query, expected] of /** @type {[string, string[]][]} */ ([
    ['skip=2', names],
    ['descending=true&endkey="d"', [...names].reverse()],
    ['startkey="d1001"&endkey="d1003"&inclusive_end=false', ['d1001', 'd1002']],
    ['descending=true&start_key="d1003"&end_key="d1000"&skip=1&limit=2', ['d1002', 'd1001']],
    ['limit=0', []],
  ])) {
    assert.deepEqual(await expectOk(own.get(`/_all_dbs?${query}`)), expected);
  }
  const rows = await expectOk(own.post('/_dbs_info', { keys: ['d1000', 'absent'] }));
  assert.deepEqual([rows[0].info.db_name, rows[1]], ['d1000', { key: 'absent', error: 'not_found' }]);
  assertError(await own.post('/_dbs_info', { keys: names }), 400, 'bad_request');
});

test('uuids follow the configured algorithm, up to the configured count', async () => {
  for (const algorithm of ['sequential', 'utc_random', 'random']) {
    await expectOk(server.put(`${config}/uuids/algorithm`, algorithm));
    const { uuids } = await read('/_uuids', { count: 1000 });
    assert.equal(new Set(uuids).size, 1000);
    for (const uuid of uuids) assert.match(uuid, /^[0-9a-f]{32}$/);
    assert.equal(String(uuids) === String([...uuids].sort()), algorithm !== 'random');
  }
  for (const count of ['1001', '-1', 'x'])
    assertError(await server.get(`/_uuids?count=${count}`), 400, 'bad_request');
});

test('requests are counted', async () => {
  const missed = async () => (await read('/_node/_local/_stats/couchdb/httpd_status_codes/404')).value;
  const before = await missed();
  await Promise.all([1, 2, 3].map(() => server.get('/absent')));
  assert.equal(await missed(), before + 3);
  const { text } = await server.get('/_node/_local/_prometheus');
  assert.ok(text.includes(`couchdb_httpd_status_codes{code="404"} ${before + 3}\n`));
});

test('writes and replications are counted', async (t) => {
  const db = await server.createDatabase(t);
  const stats = () => read('/_node/_local/_stats', { flat: true });
  const before = (await stats()).couchdb.database_writes;
  await db.save([{}]);
  await eventually(async () => (await stats()).couchdb.database_writes === before + 1);

  const request = { source: 'absent', target: db.name, continuous: true };
  await expectOk(server.post('/_replicate', request));
  t.after(() => server.post('/_replicate', { ...request, cancel: true }));
  await eventually(async () =>
    assert.deepEqual((await stats()).couch_replicator.jobs, { running: 0, crashed: 1, total: 1 }),
  );
  assert.match(
    (await server.get('/_node/_local/_prometheus')).text,
    /^couchdb_couch_replicator_jobs_crashed 1$/m,
  );
});

test('JSONP is off until configured, and its callback can only be a name', async () => {
  const own = await startServer();
  const db = await own.createDatabase();
  await db.save([{ _id: 'a', _attachments: { f: { data: btoa('x'.repeat(400_000)) } } }]);
  await db.save(Array.from({ length: 3000 }, () => ({})));
  assert.equal((await db.get('/a?callback=take')).json._id, 'a');

  await expectOk(own.put(`${config}/chttpd/allow_jsonp`, 'true'));
  for (const path of ['/a', '/a?attachments=true', '/_all_docs', '/_changes', '/absent']) {
    const { text, headers } = await db.get(path, { query: { callback: 'app.take' } });
    assert.equal(headers['content-type'], 'application/javascript');
    assert.ok(text === `/* CouchDB */app.take(${(await db.get(path)).text.trimEnd()});\n`, path);
  }
  assertError(
    await db.get('/a', { query: { callback: 'alert(1)' } }),
    400,
    'bad_request',
    'invalid_callback',
  );
});

test('a plus in a path can be configured to mean a space', async (t) => {
  const db = await server.createDatabase(t);
  await expectOk(server.put(`${config}/chttpd/decode_plus_to_space`, 'true'));
  t.after(() => server.delete(`${config}/chttpd/decode_plus_to_space`));
  assert.equal((await expectOk(db.put('/a+b%2Bc', {}))).id, 'a b+c');
  assert.equal((await db.read('/_all_docs?key="a+b%2Bc"')).rows.length, 1);
});

test("the header that gives a proxy's host can be named", async (t) => {
  const db = await server.createDatabase(t);
  await expectOk(server.put(`${config}/httpd/x_forwarded_host`, 'X-Host'));
  const { headers } = await db.put('/a', {}, { headers: { 'x-host': 'front.invalid' } });
  assert.equal(headers.location, `http://front.invalid/${db.name}/a`);
});

test('what is left out says so', async (t) => {
  const db = await server.createDatabase(t);
  assertError(await db.get('/_design/d/_search/text'), 501, 'not_implemented', /full-text search/);
  assertError(await server.get('/_reshard/jobs'), 501, 'not_implemented', /resharding/);
});
