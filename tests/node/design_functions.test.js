import assert from 'node:assert/strict';
import { test } from 'node:test';

import { assertError, expectOk, startServer } from './harness.js';

const server = await startServer();

/** A database with `_design/app`, and a client for the paths below that. @param {object} design */
async function withDesign(design, docs = [{ _id: 'a', n: 1 }]) {
  const db = await server.createDatabase();
  await db.save([{ _id: '_design/app', ...design }, ...docs]);
  /** @param {string} method @param {string} path @param {import('./harness/client.js').RequestOptions} [options] */
  const call = (method, path, options) => db.request(method, `/_design/app/${path}`, options);
  return { db, call };
}

const views = { by_n: { map: 'doc => emit(doc.n, doc.n * 10)', reduce: '_sum' } };

test('a show gets the document and the request object', async () => {
  const { db, call } = await withDesign({ shows: { echo: '(doc, req) => ({ json: { doc, req } })' } }, [
    { _id: 'a/b', n: 1 },
  ]);
  const { json } = await call('POST', '_show/echo/a/b?x=1&x=2&key=[3]', {
    body: 'f=a+b&f=c%20d',
    headers: { 'content-type': 'application/x-www-form-urlencoded', cookie: 'k=v; l=w', 'x-my-header': 'h' },
  });
  assert.deepEqual([json.doc.n, json.doc._revisions.start], [1, 1]);
  const { id, method, path, query, form, cookie, body, headers, info, userCtx } = json.req;
  assert.deepEqual(
    { id, method, path, query, form, cookie, body },
    {
      id: 'a/b',
      method: 'POST',
      path: [db.name, '_design', 'app', '_show', 'echo', 'a', 'b'],
      query: { key: [3], x: '2' },
      form: { f: 'c d' },
      cookie: { k: 'v', l: 'w' },
      body: 'f=a+b&f=c%20d',
    },
  );
  assert.deepEqual([headers['X-My-Header'], info.db_name, userCtx.roles], ['h', db.name, ['_admin']]);

  const bare = (await call('GET', '_show/echo')).json;
  assert.deepEqual([bare.doc, bare.req.id, bare.req.body], [null, null, 'undefined']);
});

test('each form of response has its type, status and body', async () => {
  const html = 'text/html; charset=utf-8';
  /** @type {[string, number, string, string][]} */
  const cases = [
    ['return "é"', 200, html, 'é'],
    ['return { json: [1], code: 202 }', 202, 'application/json', '[1]\n'],
    ['return { base64: "aGk=" }', 200, 'application/binary', 'hi'],
    ['return { body: "x", headers: { "content-TYPE": "text/x" } }', 200, 'text/x', 'x'],
    ['start({ "Content-Type": "text/y" }); send("a"); send(1); return "b"', 200, 'text/y', 'a1b'],
    ['start({ code: 404 }); send("a"); provides("text", () => "b")', 404, 'text/plain; charset=utf-8', 'ab'],
    ['return require("lib/page").title + this.suffix', 200, html, 'T!'],
  ];
  const shows = Object.fromEntries(cases.map(([code], index) => [index, `function () { ${code} }`]));
  const { call } = await withDesign({ shows, lib: { page: 'exports.title = "T"' }, suffix: '!' });
  for (const [index, [code, ...expected]] of cases.entries()) {
    const reply = await call('GET', `_show/${index}`, { headers: { accept: '*/*' } });
    assert.deepEqual([reply.status, reply.headers['content-type'], reply.text], expected, code);
    assert.equal(reply.headers['content-security-policy'], 'sandbox');
  }
});

test('headers from a script cannot split or reframe the reply', async () => {
  const { call } = await withDesign({
    shows: {
      header: '(doc, { query }) => ({ body: "whole", headers: { [query.name]: query.value } })',
      empty: '() => ({ code: 204, body: "stray" })',
    },
  });
  /** @param {string} name @param {string} value */
  const show = (name, value) => call('GET', '_show/header', { query: { name, value } });
  for (const name of ['X-Note', 'Content-Type']) {
    const reply = await show(name, 'a\r\nX-Forged: 1\r\n\r\nbody');
    assert.deepEqual([reply.text, reply.headers['x-forged']], ['whole', undefined]);
  }
  assert.equal((await show('Content-Length', '1')).text, 'whole');
  assert.equal((await show('Transfer-Encoding', 'chunked')).text, 'whole');
  assertError(await show('X-Forged: 1\r\nX', 'a'), 500, 'external_response_error');
  assert.equal((await call('GET', '_show/empty')).status, 204);
  assert.equal((await show('X-Note', 'next')).headers['x-note'], 'next');
});

test('provides follows format, then Accept', async () => {
  const { call } = await withDesign({
    shows: {
      page: `function () {
        registerType('card', 'text/x-card');
        for (const format of ['html', 'xml', 'card']) provides(format, () => format);
      }`,
    },
  });
  /** @param {string | null} accept */
  const show = (accept, query = {}) => call('GET', '_show/page', { query, headers: { accept } });
  assert.equal((await show(null)).text, 'html');
  assert.equal((await show('*/*, text/x-card')).text, 'card');
  assert.equal((await show('text/html;q=0.1, application/*')).text, 'xml');
  assert.equal((await show('text/xml')).headers['content-type'], 'text/xml');
  assert.equal((await show('text/html', { format: 'card' })).text, 'card');
  assertError(await show('image/png, text/html;q=0'), 406, 'not_acceptable');
});

test("a show's ETag follows the document and Accept", async () => {
  const { db, call } = await withDesign({ shows: { n: 'doc => `${doc.n}`' } });
  const headers = { 'if-none-match': String((await call('GET', '_show/n/a')).headers.etag) };
  assert.equal((await call('GET', '_show/n/a', { headers })).status, 304);
  assert.equal(
    (await call('GET', '_show/n/a', { headers: { ...headers, accept: 'text/html' } })).status,
    200,
  );
  await db.save([{ ...(await db.read('/a')), n: 2 }]);
  assert.equal((await call('GET', '_show/n/a', { headers })).text, '2');
});

test('failures have the errors that CouchDB gives', async () => {
  const { call } = await withDesign({
    views,
    shows: {
      deep: 'doc => doc.x.y',
      named: '() => { throw ["error", "gone", "long ago"] }',
      number: '() => 3',
      odd: '() => ({ colour: "red" })',
    },
    lists: { late: '() => { getRow(); send("half"); throw new Error("late") }' },
    updates: { bare: '() => "no pair"', unnamed: '() => [{}, "ok"]' },
  });
  /** @type {[string, string, number, string][]} */
  const cases = [
    ['GET', '_show/deep/a', 500, 'render_error'],
    ['GET', '_show/deep/absent', 404, 'not_found'],
    ['GET', '_show/named', 410, 'gone'],
    ['GET', '_show/number', 500, 'render_error'],
    ['GET', '_show/odd', 500, 'external_response_error'],
    ['GET', '_show/absent', 404, 'not_found'],
    ['GET', '_show', 404, 'show_error'],
    ['GET', '_list/late/by_n', 500, 'render_error'],
    ['GET', '_list/late/absent', 404, 'not_found'],
    ['GET', '_list/late', 404, 'list_error'],
    ['POST', '_update/bare', 500, 'render_error'],
    ['POST', '_update/unnamed', 400, 'illegal_docid'],
    ['GET', '_update/bare', 405, 'method_not_allowed'],
    ['GET', '_rewrite/any/path', 501, 'not_implemented'],
  ];
  for (const [method, path, status, error] of cases) assertError(await call(method, path), status, error);
});

test('an update saves through validation, and keeps attachments', async () => {
  const { db, call } = await withDesign({
    updates: {
      add: `(doc, req) => {
        doc ??= { _id: req.id ?? req.uuid, n: 0 };
        return [{ ...doc, n: doc.n + Number(req.body) }, { json: doc.n, code: Number(req.query.code ?? 201) }];
      }`,
      look: 'doc => [null, "untouched"]',
    },
    validate_doc_update: 'doc => { if (doc.n > 9) throw { forbidden: "too much" } }',
  });
  await db.save([{ _id: 'é', n: 1, _attachments: { f: { data: 'aGk=' } } }]);

  const saved = await call('PUT', '_update/add/%C3%A9', { body: '2' });
  const stored = await db.read('/%C3%A9');
  assert.deepEqual([saved.status, saved.headers['x-couch-id']], [201, '%C3%A9']);
  assert.deepEqual([stored.n, stored._rev], [3, saved.headers['x-couch-update-newrev']]);
  assert.equal((await db.get('/%C3%A9/f')).text, 'hi');

  assertError(await call('PUT', '_update/add/%C3%A9', { body: '7' }), 403, 'forbidden', 'too much');
  assertError(await call('PUT', '_update/add/%C3%A9?code=99', { body: '1' }), 500, 'external_response_error');
  assert.equal((await call('PUT', '_update/look/%C3%A9')).status, 200);
  assert.deepEqual(await db.read('/%C3%A9'), stored);

  const created = await call('POST', '_update/add', { body: '5' });
  assert.equal((await db.read(`/${created.headers['x-couch-id']}`)).n, 5);
});

test("a list reads any view's rows under the query's options", async () => {
  const docs = Array.from({ length: 3000 }, (_, n) => ({ _id: `d${n}`, n }));
  const { db, call } = await withDesign(
    {
      views,
      lists: {
        keys: `function (head) {
          start({ headers: { 'Content-Type': 'text/csv' } });
          send(head.total_rows);
          for (let row; (row = getRow()); ) send(',' + row.key);
          return '.';
        }`,
        wide: '() => { while (getRow()) send("x".repeat(1000)) }',
      },
    },
    docs,
  );
  await db.save([{ _id: '_design/other', views: { negated: { map: 'doc => emit(-doc.n)' } } }]);

  const reply = await call('GET', '_list/keys/by_n?reduce=false&startkey=5&limit=2');
  assert.deepEqual([reply.text, reply.headers['content-type']], ['3000,5,6.', 'text/csv']);
  assert.equal(
    (await call('POST', '_list/keys/by_n?group=true', { json: { keys: [9, 2] } })).text,
    'undefined,9,2.',
  );
  assert.equal((await call('GET', '_list/keys/other/negated?limit=1')).text, '3000,-2999.');
  assert.equal((await call('GET', '_list/keys/_all_docs?key="d7"')).text, '3002,d7.');
  assert.equal((await call('GET', '_list/wide/by_n?reduce=false')).bytes.length, 3_000_000);
});

test('functions are for members only', async () => {
  const { call } = await withDesign({
    views,
    shows: { f: '() => ""' },
    lists: { f: '() => ""' },
    updates: { f: '() => [null, ""]' },
  });
  for (const path of ['_show/f/a', '_list/f/by_n', '_update/f/a']) {
    assertError(await call('POST', path, { json: {}, auth: null }), 401, 'unauthorized');
  }
});

test('a map that passes a limit fails its view, and skips nothing once the limit is raised', async (t) => {
  const setting = '/_node/_local/_config/quickjs/memory_limit_bytes';
  await expectOk(server.put(setting, '2000000'));
  t.after(() => server.delete(setting));
  const { call } = await withDesign(
    {
      views: { sizes: { map: 'doc => emit(new ArrayBuffer(doc.n).byteLength)' } },
      shows: { f: '() => "fine"' },
    },
    [
      { _id: 'a', n: 1 },
      { _id: 'b', n: 4e6 },
    ],
  );
  assertError(await call('GET', '_view/sizes'), 500, 'os_process_error', /memory/);
  assert.equal((await call('GET', '_show/f')).text, 'fine');

  await expectOk(server.put(setting, '8000000'));
  assert.equal((await call('GET', '_view/sizes')).json.total_rows, 2);
});
