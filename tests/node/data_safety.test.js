// Rare turns of events, each of which could leave a wrong answer or a stuck replica for good.
import assert from 'node:assert/strict';
import { test } from 'node:test';

import { assertError, eventually, expectOk, startServer } from './harness.js';
import { faultyProxy } from './harness/proxies.js';
import { attachment, edit, idsOf, numbered, revision } from './harness/replication.js';

const server = await startServer();
const VIEW = '/_design/d/_view/v';

/** @param {string} body @param {string} [reduce] */
const design = (body, reduce) => ({
  _id: '_design/d',
  views: { v: { map: `function (doc) { ${body} }`, reduce } },
});

test('a purge that names no leaf leaves the document in its views', async () => {
  const db = await server.createDatabase();
  await db.save([design('emit(doc.n)'), ...numbered(3)]);
  const { rows } = await db.read(VIEW);
  await expectOk(db.post('/_purge', { 'doc-1': ['1-unknown'] }));
  assert.deepEqual((await db.read(VIEW)).rows, rows);
});

test('a sum of huge and tiny numbers stays exact', async () => {
  const db = await server.createDatabase();
  const terms = [1e308, 1e-308, -1e308];
  await db.save([
    design('emit(doc.n % 3, doc.term)', '_sum'),
    ...numbered(3000).map((doc) => ({ ...doc, term: terms[doc.n % 3] })),
  ]);
  const sum = async (query = {}) => /"value":([^}]*)/.exec((await db.get(VIEW, { query })).text)?.[1];
  assert.equal(await sum(), '1e-305');
  assert.equal(await sum({ endkey: 1 }), `1${'0'.repeat(311)}.${'0'.repeat(304)}1`);
});

test('a map is stopped inside a built-in call that walks a sparse array', async () => {
  for (const call of ['indexOf(1)', 'join("")', 'reverse()', 'concat([])', 'flat()', 'sort()']) {
    const own = await startServer({ config: '[couchdb]\nos_process_timeout = 50\n' });
    const db = await own.createDatabase();
    await db.save([design(`try { new Array(doc.size).${call} } catch (error) {}`), { size: 4e9 }]);
    assertError(await db.get(VIEW), 500, 'os_process_error', /timed out/);
    assert.equal((await own.stop()).code, 0);
  }
});

test('stopping does not wait for a slow map to get through its documents', async () => {
  const own = await startServer();
  const db = await own.createDatabase();
  await db.save([design('for (var end = Date.now() + 500; Date.now() < end; );'), ...numbered(500)]);
  await eventually(async () => (await expectOk(own.get('/_active_tasks'))).length > 0);
  const { code, stderr } = await own.stop();
  assert.equal(code, 0, stderr);
});

test('an attachment with no revpos is not taken for its ancestor', async () => {
  const [source, target] = [await server.createDatabase(), await server.createDatabase()];
  for (const [hashes, text] of /** @type {const} */ ([
    [['a'], 'old'],
    [['b', 'a'], 'new'],
  ])) {
    const saved = revision('doc', [...hashes], { _attachments: { f: attachment(text) } });
    await source.save([saved], { new_edits: false });
    await expectOk(
      server.post('/_replicate', { source: { url: source.url, stream: false }, target: target.name }),
    );
    assert.equal((await target.get('/doc/f')).text, text);
  }
});

for (const { moment, stream, route, skipped } of [
  { moment: 'an offer by hash', stream: true, route: '/_stream', skipped: 1 },
  { moment: 'a streamed upload', stream: true, route: '/_stream?transfer=', skipped: 0 },
  { moment: "an upload in CouchDB's protocol", stream: false, route: 'new_edits=false', skipped: 0 },
]) {
  test(`a push outlasts the compaction of an attachment that it was waiting to send, during ${moment}`, async (t) => {
    const [source, target] = [await server.createDatabase(), await server.createDatabase()];
    await source.save([{ _id: 'doc', _attachments: { f: attachment('old'.repeat(50_000)) } }]);
    let seen = 0;
    const rule = async (/** @type {{path: string}} */ { path }) => {
      if (!path.includes(route) || seen++ !== skipped) return;
      await edit(source, 'doc', { _attachments: { f: attachment('new') } });
      await expectOk(source.post('/_compact', {}));
      await eventually(async () => !(await source.read()).compact_running);
      return { status: 503, body: 'busy' };
    };
    const proxy = await faultyProxy(server, rule, { test: t });
    await expectOk(
      server.post('/_replicate', { source: source.name, target: { url: proxy.urlOf(target), stream } }),
    );
    assert.ok(seen > skipped);
    assert.equal((await target.get('/doc/f')).text, 'new');
  });
}

test('a run of large documents after many small ones is streamed in pieces', async () => {
  const peer = await startServer();
  const [source, target] = [await peer.createDatabase(), await server.createDatabase()];
  await source.save(numbered(20_100));
  const text = 'x'.repeat(7_900_000);
  for (let n = 0; n < 36; n++) await expectOk(source.put(`/large-${n}`, { text }));
  await expectOk(server.post('/_replicate', { source: source.url, target: target.name }));
  assert.deepEqual(await idsOf(target), await idsOf(source));
  await peer.stop();
});

test('_db_updates keeps deletions that came just before a crash', async () => {
  const own = await startServer();
  const names = [];
  for (let count = 0; count < 120; count++) {
    const db = await own.createDatabase();
    await expectOk(db.delete());
    names.push(db.name);
  }
  await own.kill();
  await own.start();
  /** @type {{results: {db_name: string, type: string}[]}} */
  const { results } = await expectOk(own.get('/_db_updates'));
  assert.deepEqual(
    results.filter((row) => row.type === 'deleted').map((row) => row.db_name),
    names,
  );
  await own.stop();
});
