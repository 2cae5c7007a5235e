import assert from 'node:assert/strict';
import { test } from 'node:test';

import { assertError, expectOk, startServer } from './harness.js';

const server = await startServer({ config: '[couchdb]\nmax_document_size = 100000\n' });

/** A replicated revision, from a history such as `3-c<b<a`. */
function revision(/** @type {string} */ _id, /** @type {string} */ history, fields = {}) {
  const [start, hashes] = history.split('-');
  return { _id, _revisions: { start: Number(start), ids: hashes.split('<') }, ...fields };
}

async function databaseWith(/** @type {object[]} */ ...revisions) {
  const db = await server.createDatabase();
  await db.save(revisions, { new_edits: false });
  return db;
}

test('an edit must name the current revision, in the body, the query or If-Match', async () => {
  const db = await server.createDatabase();
  const created = await db.put('/a', { _id: 'ignored', v: 1 });
  const first = created.json.rev;
  assert.deepEqual(
    [created.status, created.json.id, created.headers.etag, created.headers.location],
    [201, 'a', `"${first}"`, `${server.origin}/${db.name}/a`],
  );
  assertError(await db.put('/a', {}), 409, 'conflict');
  assertError(await db.put('/a?rev=1-x', { _rev: first }), 400, 'bad_request', /query string/);
  assertError(
    await db.put('/a', { _rev: first }, { headers: { 'If-Match': '1-x' } }),
    400,
    'bad_request',
    /etag/,
  );

  const second = (await expectOk(db.put(`/a?rev=${first}`, { v: 2 }))).rev;
  const third = (await expectOk(db.put('/a', { v: 3 }, { headers: { 'If-Match': `"${second}"` } }))).rev;
  assertError(await db.delete(`/a?rev=${second}`), 409, 'conflict');
  assert.deepEqual(await db.read('/a', { rev: first }), { _id: 'a', _rev: first, v: 1 });
  assert.equal((await db.get('/a', { headers: { 'If-None-Match': `"${third}"` } })).status, 304);
  assert.equal((await db.head('/a')).headers.etag, `"${third}"`);

  await expectOk(db.delete(`/a?rev=${third}`));
  assertError(await db.get('/a'), 404, 'not_found', 'deleted');
  assertError(await db.delete('/a'), 404, 'not_found', 'deleted');
  assertError(await db.delete('/b?rev=1-a'), 404, 'not_found', 'missing');
});

test('a PUT of a tombstone is answered as a delete is', async () => {
  const db = await server.createDatabase();
  assert.equal((await db.put('/a', { _deleted: true })).status, 200);
  assert.equal((await db.put('/b?new_edits=false', { _rev: '1-a', _deleted: true })).status, 200);
});

test('of simultaneous edits of one revision, exactly one is saved', async () => {
  const db = await server.createDatabase();
  const [{ rev }] = await db.save([{ _id: 'a' }]);
  const replies = await Promise.all(Array.from({ length: 20 }, (_, v) => db.put('/a', { _rev: rev, v })));
  assert.deepEqual(replies.map(({ status }) => status).sort(), [201, ...Array(19).fill(409)]);
});

test('ids are arbitrary text, decoded once', async () => {
  const db = await server.createDatabase();
  const paths = {
    'a%2Fb%2B%C3%A9%252F': 'a/b+é%2F',
    'a+b': 'a+b',
    'a%00b': 'a\0b',
    '..': '..',
    '_design%2Fq': '_design/q',
  };
  for (const [path, id] of Object.entries(paths)) {
    assert.equal((await expectOk(db.put(`/${path}`, {}))).id, id);
    assert.equal((await db.read(`/${encodeURIComponent(id)}`))._id, id);
  }
  assertError(await db.put('/_x', {}), 400, 'illegal_docid');
  assertError(await db.put('/%FF', {}), 400, 'illegal_docid');
  assertError(await db.post('', { _id: '' }), 400, 'illegal_docid');
  assertError(await db.post('', { _id: 'x'.repeat(70_000) }), 400, 'illegal_docid');
  assert.match((await expectOk(db.post('', {}))).id, /^[0-9a-f]{32}$/);
});

test('a body is kept as written, less its duplicate keys', async () => {
  const db = await server.createDatabase();
  const numbers = '"2":12345678901234567890123,"1":1.0,"f":0.1234567890123456789';
  const { rev } = await expectOk(db.request('PUT', '/a', { body: `{"b":1,${numbers},"\\u0062":3}` }));
  assert.equal((await db.get('/a')).text, `{"_id":"a","_rev":"${rev}",${numbers},"b":3}\n`);
  for (const body of ['', '[]', '{"a":1e400}', '{"a":"\\ud800"}', `{"a":${'['.repeat(9999)}`]) {
    assertError(await db.request('PUT', '/b', { body }), 400, 'bad_request');
  }
  assertError(await db.put('/b', { _x: 1 }), 400, 'doc_validation');
  assertError(await db.request('POST', '', { body: '{}' }), 415, 'bad_content_type');
});

test('one oversized document fails its whole batch', async () => {
  const db = await server.createDatabase();
  const large = { _id: 'large', text: 'x'.repeat(100_000) };
  assertError(await db.put('/large', large), 413, 'document_too_large');
  assertError(await db.post('/_bulk_docs', { docs: [{ _id: 'small' }, large] }), 413, 'document_too_large');
  assert.equal((await db.read()).doc_count, 0);
});

test('batch=ok is saved by the time it is answered', async () => {
  const db = await server.createDatabase();
  for (const v of [1, 2]) {
    const reply = await db.put('/a?batch=ok', { v });
    assert.deepEqual([reply.status, reply.json], [202, { ok: true, id: 'a' }]);
    assert.equal((await db.read('/a')).v, 1);
  }
});

test('the winner is live, then of the highest generation, then of the highest hash', async () => {
  const db = await databaseWith(
    ...['9-z', '10-a', '10-b<p'].map((history) => revision('a', history)),
    revision('a', '11-x', { _deleted: true }),
  );
  const reply = await db.get('/a?meta=true&revs=true&local_seq=true');
  assert.deepEqual(reply.json, {
    _id: 'a',
    _rev: '10-b',
    _revisions: { start: 10, ids: ['b', 'p'] },
    _revs_info: [
      { rev: '10-b', status: 'available' },
      { rev: '9-p', status: 'missing' },
    ],
    _conflicts: ['10-a', '9-z'],
    _deleted_conflicts: ['11-x'],
    _local_seq: 4,
  });
  assert.equal(reply.headers.etag, undefined, 'a new conflict would not change an ETag');
});

test('open_revs gives the revisions asked for, or with latest the leaves below them', async () => {
  const db = await databaseWith(revision('a', '2-b<a'), revision('a', '3-d<c<a', { _deleted: true }));
  const leaves = [{ ok: { _id: 'a', _rev: '2-b' } }, { ok: { _id: 'a', _rev: '3-d', _deleted: true } }];
  assert.deepEqual(await db.read('/a', { open_revs: 'all' }), leaves);
  assert.deepEqual(await db.read('/a', { open_revs: ['1-a', '2-b'], latest: true }), leaves);
  assert.deepEqual(await db.read('/a', { open_revs: ['9-q', '2-b', '1-a'] }), [
    leaves[0],
    { missing: '1-a' },
    { missing: '9-q' },
  ]);
  assertError(await db.get('/b?open_revs=all'), 404, 'not_found');
  assert.deepEqual(await db.read('/b', { open_revs: ['9-q'] }), [{ missing: '9-q' }]);
  assertError(await db.get('/a?open_revs={}'), 400, 'bad_request');

  const mixed = await db.get('/a', { query: { open_revs: ['2-b', '9-q'] }, headers: { accept: null } });
  assert.match(mixed.headers['content-type'] ?? '', /^multipart\/mixed; boundary="/);
  assert.match(mixed.text, /application\/json; error="true"\r\n\r\n\{"missing":"9-q"\}\r\n--\w+--$/);
});

test('COPY makes a new document or replaces a named revision', async () => {
  const db = await server.createDatabase();
  await db.save([
    { _id: 'a', v: 1, _attachments: { f: { content_type: 'text/plain', data: btoa('bytes') } } },
  ]);
  const copy = (/** @type {string | null} */ destination) =>
    db.request('COPY', '/a', { headers: { destination } });
  const { id, rev } = await expectOk(copy('b%2Fc'));
  assert.equal(id, 'b/c');
  assert.equal((await db.get('/b%2Fc/f')).text, 'bytes');
  assertError(await copy('b%2Fc'), 409, 'conflict');
  assert.match((await expectOk(copy(`b%2Fc?rev=${rev}`))).rev, /^2-/);
  for (const destination of [null, 'http://127.0.0.1/b'])
    assertError(await copy(destination), 400, 'bad_request');
  for (const destination of ['_x', '?rev=1-a']) assertError(await copy(destination), 400, 'illegal_docid');
});

test('local documents never conflict, and an overwritten one gets a new ETag', async () => {
  const db = await server.createDatabase();
  assert.equal((await db.put('/_local/a%3D%3D', { v: 1 })).json.rev, '0-1');
  const { etag = '' } = (await db.get('/_local/a==')).headers;
  assert.equal((await db.put('/_local/a==', { v: 2 })).json.rev, '0-1');
  assert.equal((await db.get('/_local/a==', { headers: { 'If-None-Match': etag } })).json.v, 2);
  assert.equal((await db.put('/_local/a==', { _rev: '0-7' })).json.rev, '0-8');
  assert.equal((await db.delete('/_local/a==')).json.rev, '0-0');
  assertError(await db.get('/_local/a=='), 404, 'not_found');
  assertError(await db.put('/_local', {}), 400, 'bad_request');
});

test('_bulk_docs answers each edit in order, and lists only the failures of replicated writes', async () => {
  const db = await server.createDatabase();
  const broken = { _id: '_design/broken', views: { v: { map: 'function (' } } };
  const edits = await db.post('/_bulk_docs', {
    docs: [broken, { _id: 'a' }, { _id: 'a', v: 2 }, broken, { _id: 'b' }],
  });
  assert.equal(edits.status, 201);
  assert.deepEqual(
    edits.json.map((/** @type {any} */ row) => `${row.id} ${row.error ?? row.ok}`),
    [
      '_design/broken compilation_error',
      'a true',
      'a conflict',
      '_design/broken compilation_error',
      'b true',
    ],
  );

  const docs = [revision('c', '2-a<r'), { ...broken, _rev: '1-a' }, revision('c', '2-b<r')];
  const { json: failures } = await db.post('/_bulk_docs', { docs, new_edits: false });
  assert.deepEqual(
    failures.map((/** @type {any} */ row) => [row.id, row.rev, row.error]),
    [['_design/broken', '1-a', 'compilation_error']],
  );
  assert.deepEqual((await db.leaves()).get('c'), ['2-b', '2-a']);

  for (const body of [
    {},
    { docs: {} },
    { docs: [1] },
    { docs: [], new_edits: 0 },
    { docs: [{}], new_edits: false },
  ]) {
    assertError(await db.post('/_bulk_docs', body), 400, 'bad_request');
  }
  assert.equal((await db.post('/_bulk_docs', { docs: [{}], all_or_nothing: true })).status, 417);
});

test('_bulk_docs reads the whole body before it writes', async () => {
  const db = await server.createDatabase();
  const post = (/** @type {string} */ body) =>
    db.request('POST', '/_bulk_docs', { body, headers: { 'content-type': 'application/json' } });
  for (const rest of ['', ', {"_id": "b"}]', ', 5]}', '], "new_edits": 0}'])
    assertError(await post(`{"docs": [{"_id": "a"}${rest}`), 400, 'bad_request');
  assert.equal((await db.read()).doc_count, 0);

  await expectOk(post('{"docs": [{"_id": "x"}], "docs": [{"_id": "a", "_rev": "7-a"}], "new_edits": false}'));
  assert.deepEqual([...(await db.leaves())], [['a', ['7-a']]]);
});

test('_revs_diff counts inner revisions as present, and stemmed ones as missing', async () => {
  const db = await server.createDatabase();
  await db.put('/_revs_limit', 4);
  await db.save([revision('j', '5-e<d<c<b<a')], { new_edits: false });
  const diff = async (/** @type {object} */ offered) => expectOk(db.post('/_revs_diff', offered));
  assert.deepEqual(await diff({ j: ['5-e', '2-b', '7-q'] }), {
    j: { missing: ['7-q'], possible_ancestors: ['5-e'] },
  });
  assert.deepEqual(await diff({ j: ['1-a', '5-q'], k: ['1-a'], l: [] }), {
    j: { missing: ['1-a', '5-q'] },
    k: { missing: ['1-a'] },
  });
  assert.deepEqual(await diff({ j: ['5-e'] }), {});
  assert.deepEqual((await db.post('/_missing_revs', { j: ['5-e', '7-q'] })).json, {
    missing_revs: { j: ['7-q'] },
  });
  assertError(await db.post('/_revs_diff', { j: 1 }), 400, 'bad_request');
});

test('_bulk_get gives one result for each entry, in order, whatever is wrong with it', async () => {
  const db = await databaseWith(revision('j', '2-b<a'), revision('j', '2-c<a', { _deleted: true }));
  const docs = [
    { id: 'j', rev: '2-b' },
    { id: 'j', rev: '9-q' },
    { id: 'j', rev: 'junk' },
    { id: 'j', rev: '1-a' },
    7,
    { id: 'j' },
    { id: 'k' },
  ];
  const { json } = await db.post('/_bulk_get?revs=true&latest=true', { docs });
  assert.deepEqual(Object.keys(json), ['results']);
  const live = { ok: { _id: 'j', _rev: '2-b', _revisions: { start: 2, ids: ['b', 'a'] } } };
  const dead = { ok: { _id: 'j', _rev: '2-c', _deleted: true, _revisions: { start: 2, ids: ['c', 'a'] } } };
  assert.deepEqual(json.results, [
    { id: 'j', docs: [live] },
    { id: 'j', docs: [{ error: { id: 'j', rev: '9-q', error: 'not_found', reason: 'missing' } }] },
    {
      id: 'j',
      docs: [{ error: { id: 'j', rev: 'junk', error: 'bad_request', reason: 'Invalid rev format' } }],
    },
    { id: 'j', docs: [live, dead] },
    {
      id: null,
      docs: [
        { error: { id: null, rev: null, error: 'bad_request', reason: 'document must be a JSON object' } },
      ],
    },
    { id: 'j', docs: [live, dead] },
    { id: 'k', docs: [{ error: { id: 'k', rev: 'undefined', error: 'not_found', reason: 'missing' } }] },
  ]);
  assert.deepEqual((await db.post('/_bulk_get', { docs: [] })).json, { results: [] });
  assertError(await db.post('/_bulk_get', {}), 400, 'bad_request');
});

test('_bulk_get loses and repeats nothing across batches of uneven documents', async () => {
  const db = await server.createDatabase();
  const stored = Array.from({ length: 3000 }, (_, n) => ({
    _id: `d${n}`,
    n,
    pad: n < 3 ? 'x'.repeat(90_000) : '',
  }));
  await db.save(stored);
  const wanted = Array.from({ length: 2000 }, (_, index) => (index < 200 ? index % 3 : (index * 7) % 3000));
  const docs = wanted.map((n) => ({ id: `d${n}` }));
  const { results } = await expectOk(db.post('/_bulk_get', { docs }));
  assert.deepEqual(
    results.map((/** @type {any} */ result) => result.docs[0].ok.n),
    wanted,
  );

  const mixed = await db.post('/_bulk_get', { docs }, { headers: { accept: 'multipart/mixed' } });
  assert.deepEqual(
    [...mixed.text.matchAll(/"n":(\d+)/g)].map((match) => Number(match[1])),
    wanted,
  );
  assert.ok(mixed.text.endsWith('--'));
});

test('a parent for an unknown id is a conflict in a new database, and accepted later', async () => {
  const db = await server.createDatabase();
  assert.equal((await db.put('/a', { _rev: '3-abc' })).status, 409);
  const { json: rows } = await db.post('/_bulk_docs', { docs: [{ _id: 'a', _rev: '1-abc' }, { _id: 'b' }] });
  assert.deepEqual([rows[0].error, rows[1].ok], ['conflict', true]);
  assert.match((await db.put('/a', { _rev: '3-abc' })).json.rev, /^4-/);
});

test('a local document needs a name, and has no attachments', async () => {
  const db = await server.createDatabase();
  await db.put('/_local/x', {});
  for (const [path, reason] of [
    ['/_local', 'Invalid _local document id.'],
    ['/_local/x/file', '_local documents do not accept attachments.'],
  ]) {
    for (const method of ['GET', 'PUT', 'DELETE']) {
      const { status, json } = await db.request(method, path);
      assert.deepEqual([status, json.reason], [400, reason], `${method} ${path}`);
    }
  }
});
