import assert from 'node:assert/strict';
import { createHash, randomBytes } from 'node:crypto';
import { Readable } from 'node:stream';
import { test } from 'node:test';
import { gzipSync } from 'node:zlib';

import { assertError, expectOk, startServer } from './harness.js';

const server = await startServer({ config: '[couchdb]\nmax_attachment_size = 4000000\n' });

const md5 = (/** @type {string | Uint8Array} */ bytes) => createHash('md5').update(bytes).digest('base64');
const inline = (/** @type {string} */ text, fields = {}) => ({
  content_type: 'text/plain',
  data: btoa(text),
  ...fields,
});

/** A multipart body with the boundary `B`, from pairs of header lines and content. */
const multipart = (/** @type {[string, string | Uint8Array][]} */ ...parts) =>
  Buffer.concat(
    [...parts.flatMap(([headers, content]) => [`--B\r\n${headers}\r\n\r\n`, content, '\r\n']), '--B--'].map(
      (piece) => Buffer.from(piece),
    ),
  );

test('an attachment is streamed in, served sandboxed, and removed', async () => {
  const db = await server.createDatabase();
  const bytes = randomBytes(3_000_000);
  const headers = { 'Content-Type': 'text/html', 'Content-MD5': md5(bytes) };
  const put = await db.request('PUT', '/a/dir/f.bin', { body: Readable.from([bytes]), headers });
  assert.deepEqual([put.status, put.headers.location], [201, `${server.origin}/${db.name}/a/dir%2Ff.bin`]);
  assert.deepEqual((await db.read('/a'))._attachments, {
    'dir/f.bin': {
      content_type: 'text/html',
      revpos: 1,
      digest: `md5-${md5(bytes)}`,
      length: bytes.length,
      stub: true,
    },
  });

  const got = await db.get('/a/dir%2Ff.bin');
  assert.ok(got.bytes.equals(bytes));
  assert.deepEqual(
    ['content-type', 'content-md5', 'content-security-policy', 'x-content-type-options'].map(
      (name) => got.headers[name],
    ),
    ['text/html', md5(bytes), 'sandbox', 'nosniff'],
  );
  assert.equal(
    (await db.get('/a/dir/f.bin', { headers: { 'If-None-Match': got.headers.etag ?? '' } })).status,
    304,
  );
  assert.equal((await db.head('/a/dir/f.bin')).headers['content-length'], String(bytes.length));

  assertError(await db.delete('/a/dir/f.bin'), 409, 'conflict');
  assertError(await db.delete('/a/other'), 404, 'not_found', 'Document is missing attachment');
  assertError(
    await db.delete(`/a/other?rev=${put.json.rev}`),
    404,
    'not_found',
    'Document is missing attachment',
  );
  await expectOk(db.delete(`/a/dir/f.bin?rev=${put.json.rev}`));
  assertError(await db.get('/a/dir/f.bin'), 404, 'not_found');
  assert.ok((await db.get(`/a/dir/f.bin?rev=${put.json.rev}`)).bytes.equals(bytes));
});

test('a bad upload saves nothing', async () => {
  const db = await server.createDatabase();
  const put = (/** @type {string} */ path, options = {}) =>
    db.request('PUT', path, { body: 'x', ...options });
  assertError(await put('/a/f', { headers: { 'Content-MD5': md5('y') } }), 400, 'content_md5_mismatch');
  assertError(await put('/a/_f'), 400, 'bad_request');
  assertError(await put('/_local/a/f'), 400, 'bad_request');
  assertError(await put('/a/f?rev=1-x'), 409, 'not_found', 'missing_rev');
  const bomb = { body: gzipSync(Buffer.alloc(4_000_001)), headers: { 'Content-Encoding': 'gzip' } };
  assertError(await put('/a/f', bomb), 413, 'attachment_too_large');
  const large = { _attachments: { f: inline('x'.repeat(4_000_001)) } };
  assertError(await db.put('/a', large), 413, 'attachment_too_large');
  assert.equal((await db.read()).doc_count, 0);
});

test('ranges', async () => {
  const db = await server.createDatabase();
  await db.put('/a', { _attachments: { f: inline('0123456789') } });
  const get = (/** @type {string} */ range, headers = {}) =>
    db.get('/a/f', { headers: { range: `bytes=${range}`, ...headers } });
  for (const [range, text, span] of [
    ['0-3', '0123', '0-3'],
    ['-2', '89', '8-9'],
    ['8-', '89', '8-9'],
    ['7-99', '789', '7-9'],
    ['-99', '0123456789', '0-9'],
  ]) {
    const reply = await get(range);
    assert.deepEqual(
      [reply.status, reply.text, reply.headers['content-range']],
      [206, text, `bytes ${span}/10`],
    );
  }
  for (const range of ['10-', '3-1', '-0'])
    assertError(await get(range), 416, 'requested_range_not_satisfiable');
  for (const range of ['x', '-', Array(99).fill('0-9').join()]) assert.equal((await get(range)).status, 200);
  assert.equal((await get('0-3', { 'If-Range': '"stale"' })).status, 200);
  assert.match((await get('0-1, 4-5')).text, /bytes 0-1\/10\r\n\r\n01\r\n.*bytes 4-5\/10\r\n\r\n45\r\n/s);
});

test('atts_since leaves out what the asker has, on every route', async () => {
  const db = await server.createDatabase();
  const [first] = await db.save([{ _id: 'a', _attachments: { old: inline('1') } }]);
  const [{ rev }] = await db.save([
    { _id: 'a', _rev: first.rev, _attachments: { old: { stub: true }, new: inline('2') } },
  ]);
  for (const [atts_since, expected] of [
    [[first.rev], ['new']],
    [['1-other'], ['old', 'new']],
    [[first.rev, rev], []],
  ]) {
    const bulk = await db.post('/_bulk_get', { docs: [{ id: 'a', rev, atts_since }] });
    const [open] = await db.read('/a', { open_revs: [rev], atts_since });
    for (const { _attachments } of [
      await db.read('/a', { atts_since }),
      open.ok,
      bulk.json.results[0].docs[0].ok,
    ]) {
      assert.deepEqual(
        Object.keys(_attachments).filter((name) => _attachments[name].data),
        expected,
      );
    }
  }
});

test('a stub resolves against the branch being extended, and a bad one fails the batch', async () => {
  const db = await server.createDatabase();
  const branch = (/** @type {string} */ hash) => ({
    _id: 'a',
    _rev: `1-${hash}`,
    _attachments: { f: inline(hash, { revpos: 1, digest: 'md5-wrong' }) },
  });
  await db.save([branch('loser'), branch('winner')], { new_edits: false });
  const [{ rev }] = await db.save([{ _id: 'a', _rev: '1-loser', _attachments: { f: { stub: true } } }]);
  const got = await db.get(`/a/f?rev=${rev}`);
  assert.deepEqual([got.text, got.headers['content-md5']], ['loser', md5('loser')]);

  const docs = [{ _id: 'fine' }, { _id: 'b', _attachments: { f: { stub: true } } }];
  assertError(await db.post('/_bulk_docs', { docs }), 412, 'missing_stub');
  assertError(await db.get('/fine'), 404, 'not_found');
});

test('a multipart document keeps its revpos, and reads back as multipart', async () => {
  const db = await server.createDatabase();
  const packed = gzipSync('second');
  const document = {
    _revisions: { start: 5, ids: ['e'] },
    _attachments: {
      z: { follows: true, content_type: 'text/plain', length: 5, revpos: 2 },
      a: {
        follows: true,
        content_type: 'text/plain',
        length: 6,
        revpos: 5,
        encoding: 'gzip',
        encoded_length: packed.length,
      },
    },
  };
  const body = multipart(
    ['Content-Type: application/json', JSON.stringify(document)],
    ['Content-Type: text/plain', 'first'],
    ['Content-Encoding: gzip', packed],
  );
  const headers = { 'Content-Type': 'multipart/related; boundary="B"' };
  assertError(
    await db.request('PUT', '/a?new_edits=false', { body: body.subarray(0, -20), headers }),
    400,
    'bad_request',
  );
  assert.equal((await expectOk(db.request('PUT', '/a?new_edits=false', { body, headers }))).rev, '5-e');
  assert.equal((await db.read('/a'))._attachments.z.revpos, 2);

  const related = await db.get('/a?attachments=true', { headers: { accept: 'multipart/related' } });
  assert.match(related.headers['content-type'] ?? '', /^multipart\/related; boundary="/);
  assert.match(
    related.text,
    /"follows":true.*filename="z".*\r\n\r\nfirst\r\n.*filename="a".*\r\n\r\nsecond\r\n/s,
  );
});

test('a form adds files, but only from our own pages', async () => {
  const db = await server.createDatabase();
  const [{ rev }] = await db.save([{ _id: 'a', v: 1 }]);
  const body = multipart(
    [
      'Content-Disposition: form-data; name="_attachments"; filename="f.txt"\r\nContent-Type: text/plain',
      'hello',
    ],
    ['Content-Disposition: form-data; name="_rev"', rev],
  );
  const post = (/** @type {string | null} */ referer) =>
    db.request('POST', '/a', {
      body,
      headers: { referer, 'Content-Type': 'multipart/form-data; boundary=B' },
    });
  assertError(await post(null), 400, 'bad_request', 'Referer header required.');
  assertError(
    await post(`${server.origin}@other.invalid/`),
    400,
    'bad_request',
    'Referer header must match host.',
  );
  await expectOk(post(`${server.origin}/page`));
  assert.deepEqual([(await db.read('/a')).v, (await db.get('/a/f.txt')).text], [1, 'hello']);
});
