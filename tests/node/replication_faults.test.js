// The replicator behind proxies that misbehave.
import assert from 'node:assert/strict';
import { test } from 'node:test';

import { assertError, eventually, expectOk, startServer } from './harness.js';
import { faultyProxy } from './harness/proxies.js';
import {
  addMember,
  assertSameContents,
  edit,
  fillWithHardCases,
  idsOf,
  numbered,
} from './harness/replication.js';

const server = await startServer({ config: '[chttpd_auth]\niterations = 10\n' });

/** @param {object} request */
const replicate = (request) => expectOk(server.post('/_replicate', request));

/**
 * Two databases, and requests that reach one of them through a proxy.
 * @param {import('node:test').TestContext} t @param {Parameters<typeof faultyProxy>[1]} rule
 */
async function setUp(t, rule, { stream = false, prefix = '' } = {}) {
  const [source, target] = [await server.createDatabase(t), await server.createDatabase(t)];
  const proxy = await faultyProxy(server, rule, { test: t, prefix });
  const pull = { source: { url: proxy.urlOf(source), stream }, target: target.name };
  const push = { source: source.name, target: { url: proxy.urlOf(target), stream } };
  return { source, target, proxy, pull, push };
}

const hard = await server.createDatabase();
await fillWithHardCases(hard);

for (const stream of [true, false]) {
  test(`nothing is skipped through errors and cut-offs under a path prefix (stream: ${stream})`, async (t) => {
    const faults = [
      { status: 502, body: '<html>Bad Gateway</html>' },
      { cutAfter: 1 },
      { status: 503, body: { error: 'service_unavailable', reason: 'busy' } },
      { status: 200, body: '<html>Sign in to this network</html>' },
      { cutAfter: 3000 },
      { status: 429, body: '' },
    ];
    let count = 0;
    // Dense at first, so that opening and the feed meet faults too.
    const rule = () =>
      ++count % (count < 12 ? 3 : 25) === 0 ? faults[faultsUsed++ % faults.length] : undefined;
    let faultsUsed = 0;
    const { target, proxy } = await setUp(t, rule, { prefix: '/couch/v1' });
    const [from, to] = [hard, target].map((db) => ({ url: proxy.urlOf(db), stream }));
    const { history } = await replicate({ source: from, target: to, worker_batch_size: 20 });
    await assertSameContents(target, hard);
    assert.equal(history[0].doc_write_failures, 0);
    assert.ok(faultsUsed >= faults.length);
    assert.ok(proxy.requests.every(({ headers }) => !headers['transfer-encoding']));
  });

  test(`a proxy's limit on request size is found by halving (stream: ${stream})`, async (t) => {
    const tooLarge = { status: 413, body: '<h1>Request Entity Too Large</h1>' };
    const { source, target, push } = await setUp(
      t,
      ({ body }) => (body.length > 3000 ? tooLarge : undefined),
      { stream },
    );
    await source.save(numbered(400));
    await replicate(push);
    await assertSameContents(target, source);
  });

  test(`a live pull outlasts dropped connections (stream: ${stream})`, async (t) => {
    const { source, target, proxy, pull } = await setUp(t, () => {}, { stream });
    const { _local_id: id } = await replicate({ ...pull, continuous: true });
    for (const _id of ['a', 'b', 'c']) {
      await source.save([{ _id }]);
      await eventually(() => assertSameContents(target, source));
      proxy.dropConnections();
    }
    await replicate({ replication_id: id, cancel: true });
  });

  test(`credentials do not follow a redirect to another server (stream: ${stream})`, async (t) => {
    const elsewhere = await faultyProxy(server, () => {}, { test: t });
    const redirect = (/** @type {{path: string}} */ { path }) => ({
      status: 307,
      headers: { location: `http://127.0.0.1:${elsewhere.port}${path}` },
    });
    const { pull } = await setUp(t, redirect, { stream });
    const source = { ...pull.source, headers: { 'X-Token': 'secret' } };
    assertError(await server.post('/_replicate', { ...pull, source }), 401, 'unauthorized');
    assert.ok(elsewhere.requests.length > 0);
    for (const { headers, body } of elsewhere.requests) {
      assert.deepEqual(
        [headers.authorization, headers.cookie, headers['x-token']],
        [undefined, undefined, undefined],
      );
      assert.ok(!body.includes('secret'));
    }
  });
}

test('a redirect within a server keeps the credentials, and one away from HTTP is refused', async (t) => {
  let location = '';
  const rule = (/** @type {{path: string}} */ { path }) =>
    path.startsWith('/old') ? { status: 308, headers: { location: location + path.slice(4) } } : undefined;
  const { source, target, proxy } = await setUp(t, rule);
  await source.save(numbered(3));
  const request = { source: proxy.urlOf(server.database('old')), target: target.name };
  location = `/${source.name}`;
  await replicate(request);
  await assertSameContents(target, source);
  location = `ftp://127.0.0.1:${proxy.port}/x`;
  assertError(await server.post('/_replicate', request), 502, 'bad_gateway', /redirects/);
});

test('a failing fetch holds the checkpoint back, and a one-shot run gives up', async (t) => {
  let broken = true;
  const rule = (/** @type {{path: string, body: Buffer}} */ { path, body }) =>
    broken && path.includes('_bulk_get') && body.includes('"doc-12"')
      ? { status: 500, body: 'oops' }
      : undefined;
  const { source, target, pull } = await setUp(t, rule);
  await source.save(numbered(30));
  const request = { ...pull, worker_batch_size: 10, retries_per_request: 2 };
  assertError(await server.post('/_replicate', request), 502, 'bad_gateway', /status 500/);
  broken = false;
  const { history } = await replicate(request);
  assert.match(history[0].start_last_seq, /^10-/);
  await assertSameContents(target, source);
});

test('a server with no _bulk_get or _session is read by open_revs, in short URLs', async (t) => {
  const rule = (/** @type {{path: string}} */ { path }) => {
    if (path.length > 8000) return { status: 500 };
    return /_bulk_get|_session|_stream/.test(path)
      ? { status: 405, body: { error: 'method_not_allowed' } }
      : undefined;
  };
  const { target, proxy } = await setUp(t, rule);
  await replicate({ source: proxy.urlOf(hard), target: target.name, retries_per_request: 0 });
  await assertSameContents(target, hard);
});

test('a revision that _bulk_get leaves out is asked for again', async (t) => {
  const rule = (/** @type {{path: string}} */ { path }) =>
    path.includes('_bulk_get') ? { status: 200, body: { results: [] } } : undefined;
  const { source, target, pull } = await setUp(t, rule);
  await source.save(numbered(3));
  await replicate(pull);
  await assertSameContents(target, source);
});

test('a source that refuses checkpoints is usable, and is not read from the start again', async (t) => {
  const rule = (/** @type {{method: string}} */ { method }) =>
    method === 'PUT' ? { status: 403, body: { error: 'forbidden', reason: 'read only' } } : undefined;
  const { source, pull } = await setUp(t, rule);
  await source.save(numbered(5));
  await replicate(pull);
  await source.save([{ _id: 'next' }]);
  assert.equal((await replicate(pull)).history[0].missing_checked, 1);
});

test('a reply past the size limit is refused rather than kept', async (t) => {
  const body = ' '.repeat(65 << 20);
  const { pull } = await setUp(t, ({ method }) => (method === 'GET' ? { status: 200, body } : undefined));
  assertError(await server.post('/_replicate', pull), 413, 'too_large');
});

test('a silent server times out', async (t) => {
  const { pull } = await setUp(t, () => new Promise(() => {}));
  const reply = await server.post('/_replicate', {
    ...pull,
    connection_timeout: 300,
    retries_per_request: 0,
  });
  assertError(reply, 502, 'connection_failed', /Timeout/);
});

test('a session is renewed before it expires, and again once on a 401', async (t) => {
  const timeout = '/_node/_local/_config/chttpd_auth/timeout';
  await expectOk(server.put(timeout, '2'));
  t.after(() => server.delete(timeout));
  let forget = false;
  const { source, target, proxy, push } = await setUp(t, ({ headers }) => {
    if (forget && headers.cookie) delete headers.cookie;
    forget = false;
  });
  const signIns = () => proxy.requests.filter(({ path }) => path === '/_session').length;
  const { _local_id: id } = await replicate({ ...push, continuous: true });
  await eventually(async () => {
    await source.save([{}]);
    return signIns() >= 2;
  });
  await eventually(() => assertSameContents(target, source));
  forget = true;
  await source.save([{}]);
  await eventually(() => assertSameContents(target, source));
  assert.ok(signIns() >= 3);
  assert.deepEqual((await server.get(`/_scheduler/jobs/${id}`)).json.history.length, 2);
  await replicate({ replication_id: id, cancel: true });
});

test('a cookie that died unnoticed does not get documents refused for good', async (t) => {
  const { source, target, proxy, push } = await setUp(t, () => {});
  const { name, password } = await addMember(server);
  const validate = 'function (doc, old, user) { if (!user.name) throw({forbidden: "sign in"}); }';
  await target.save([{ _id: '_design/v', validate_doc_update: validate }]);
  await expectOk(target.put('/_security', {}));
  const url = proxy.urlOf(target.as(name, password));
  const { _local_id: id } = await replicate({ ...push, target: { url, stream: false }, continuous: true });
  await source.save([{ _id: 'first' }]);
  await eventually(async () => (await idsOf(target)).includes('first'));
  // The same password under a new salt ends every session.
  await edit(server.database('_users'), `org.couchdb.user:${name}`, { password });
  await source.save([{ _id: 'second' }]);
  await eventually(async () => (await idsOf(target)).includes('second'));
  await replicate({ replication_id: id, cancel: true });
});

test('a named proxy carries the requests, and its password is not shown', async (t) => {
  const { source, target, proxy } = await setUp(t, (request) => {
    if (!request.headers['proxy-authorization']) return { status: 407, body: '' };
    request.path = request.path.replace(server.origin, '');
  });
  await source.save(numbered(3));
  const request = { source: source.url, target: target.name, retries_per_request: 0 };
  await replicate({ ...request, source_proxy: `http://me:hidden@127.0.0.1:${proxy.port}` });
  await assertSameContents(target, source);
  assert.ok(proxy.requests.length > 0);

  const reply = await server.post('/_replicate', {
    ...request,
    proxy: `odd://me:hidden@127.0.0.1:${proxy.port}`,
  });
  assertError(reply, 502, 'connection_failed');
  assert.doesNotMatch(reply.text + server.output, /hidden/);
});
