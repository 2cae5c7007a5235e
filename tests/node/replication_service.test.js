// `_replicate`, `_replicator` databases and `_scheduler`.
import assert from 'node:assert/strict';
import { test } from 'node:test';

import { assertError, eventually, expectOk, freshName, startServer } from './harness.js';
import { addMember, assertSameContents, edit, numbered } from './harness/replication.js';

const server = await startServer({ config: '[chttpd_auth]\niterations = 10\n' });
const replicator = server.database('_replicator');

/** @param {object} request */
const replicate = (request) => expectOk(server.post('/_replicate', request));
/** @param {string} path */
const read = (path) => expectOk(server.get(path));

async function setUp() {
  const [source, target] = [await server.createDatabase(), await server.createDatabase()];
  await source.save(numbered(3));
  return { source, target, request: { source: source.url, target: target.url } };
}

/** @param {string} id @param {string} state */
const reaches = (id, state, database = '_replicator') =>
  eventually(async () => {
    const status = await read(`/_scheduler/docs/${database}/${id}`);
    assert.equal(status.state, state);
    return status;
  });

test("a one-shot reply has CouchDB's history, which is the checkpoint on both sides", async () => {
  const { source, target, request } = await setUp();
  const reply = await replicate(request);
  const { update_seq: end } = await source.read();
  const [entry] = reply.history;
  assert.deepEqual([reply.ok, reply.source_last_seq, reply.replication_id_version], [true, end, 4]);
  assert.deepEqual(
    [entry.session_id, entry.start_last_seq, entry.end_last_seq, entry.recorded_seq],
    [reply.session_id, 0, end, end],
  );
  assert.deepEqual(
    [entry.missing_checked, entry.missing_found, entry.docs_read, entry.docs_written],
    [3, 3, 3, 3],
  );
  assert.match(entry.start_time, /^\w{3}, \d\d \w{3} \d{4} \d\d:\d\d:\d\d GMT$/);
  for (const db of [source, target]) {
    const { rows } = await db.read('/_local_docs', { include_docs: true });
    assert.deepEqual([rows.length, rows[0].doc.session_id], [1, reply.session_id]);
  }
  const again = await replicate(request);
  assert.deepEqual([again.no_changes, again.session_id, again.history.length], [true, reply.session_id, 1]);
});

test('the checkpoint advances when the target already has everything', async () => {
  const { source, target, request } = await setUp();
  assert.deepEqual(await replicate({ ...request, use_checkpoints: false }), {
    ok: true,
    use_checkpoints: false,
  });
  assert.equal((await target.read('/_local_docs')).rows.length, 0);
  const [entry] = (await replicate(request)).history;
  assert.deepEqual([entry.missing_checked, entry.missing_found, entry.docs_written], [3, 0, 0]);
  await source.save([{}]);
  assert.equal((await replicate(request)).history[0].missing_checked, 1);
});

test('credentials may come in auth or in a header, and the target can be created with parameters', async () => {
  const source = await server.createDatabase();
  await source.save([{ _id: 'a:1' }]);
  const target = server.database();
  await replicate({
    source: { url: source.as().url, auth: { basic: { username: 'admin', password: 'secret' } } },
    target: { url: target.as().url, headers: { Authorization: server.authorization } },
    create_target: true,
    create_target_params: { partitioned: true },
  });
  assert.deepEqual((await target.read()).props, { partitioned: true });
  await assertSameContents(target, source);
});

test('bad requests are refused with their cause, and never with a password', async () => {
  const { source, request } = await setUp();
  const absent = server.database();
  const never = server.database();
  /** @type {[object, number, string, RegExp][]} */
  const cases = [
    [{ source: undefined }, 400, 'bad_request', /Missing replicator database/],
    [{ source: 7 }, 400, 'bad_request', /must each be/],
    [{ source: source.url.replace('http', 'ftp') }, 400, 'bad_request', /must start with http/],
    [{ source: source.url.replace('http://', '') }, 400, 'bad_request', /URL/],
    [{ source: server.url }, 400, 'bad_request', /database's name/],
    [{ source: { url: source.url, headers: { A: 'b\r\nC: d' } } }, 400, 'bad_request', /header/],
    [{ doc_ids: 1 }, 400, 'bad_request', /^parameter `doc_ids` must be an array$/],
    [{ continuous: 1 }, 400, 'bad_request', /^parameter `continuous` must be a boolean$/],
    [{ selector: {}, doc_ids: [] }, 400, 'bad_request', /mutually exclusive/],
    [{ selector: { $no: 1 } }, 400, 'invalid_operator', /\$no/],
    [{ filter: 'plain' }, 400, 'bad_request', /ddocname\/filtername/],
    [{ worker_batch_size: 'x' }, 400, 'bad_request', /integer/],
    [{ filter: 'no/such' }, 404, 'not_found', /no\/such/],
    [{ target: absent.url }, 404, 'db_not_found', /^could not open http/],
    [{ source: absent.name, target: never.name, create_target: true }, 404, 'db_not_found', /could not open/],
    [{ source: source.as('admin', 'secret-not').url }, 401, 'unauthorized', /^unauthorized to access/],
    [{ cancel: true }, 404, 'not_found', /missing/],
  ];
  for (const [options, status, error, reason] of cases) {
    const reply = await server.post('/_replicate', { ...request, ...options });
    assertError(reply, status, error, reason);
    assert.doesNotMatch(reply.text, /secret/);
  }
  assert.equal((await never.get()).status, 404);
});

test('[replicator] gives what a request leaves out, unless its value is of no use', async () => {
  const own = await startServer({
    config: '[replicator]\ncheckpoint_interval = 1234\nworker_batch_size = 0\n',
  });
  const source = await own.createDatabase();
  const request = async (more = {}) => ({
    source: source.name,
    target: (await own.createDatabase()).name,
    ...more,
  });
  await expectOk(own.post('/_replicate', await request({ continuous: true })));
  await expectOk(own.post('/_replicate', await request({ continuous: true, checkpoint_interval: 99 })));
  await expectOk(own.put('/_replicator/job', await request({ continuous: true })));
  await eventually(async () => {
    /** @type {{checkpoint_interval: number}[]} */
    const tasks = await expectOk(own.get('/_active_tasks'));
    assert.deepEqual(tasks.map((task) => task.checkpoint_interval).sort(), [1234, 1234, 99]);
  });
  await expectOk(own.put('/_node/_local/_config/replicator/use_checkpoints', 'false'));
  assert.equal((await expectOk(own.post('/_replicate', await request()))).use_checkpoints, false);
});

test('a live pull gets nothing more once its account is deleted', async (t) => {
  const { source, target } = await setUp();
  const { name, password } = await addMember(server, source);
  const { _local_id: id } = await replicate({
    source: source.as(name, password).url,
    target: target.name,
    continuous: true,
  });
  t.after(() => replicate({ replication_id: id, cancel: true }));
  await eventually(() => assertSameContents(target, source));
  await edit(server.database('_users'), `org.couchdb.user:${name}`, { _deleted: true });
  await source.save([{ _id: 'secret' }]);
  await eventually(async () =>
    /unauthorized/.test((await read(`/_scheduler/jobs/${encodeURIComponent(id)}`)).info.error),
  );
  assert.equal((await target.get('/secret')).status, 404);
});

test('only server admins start or see replications', async () => {
  const { request } = await setUp();
  const jobs = server.database(`${freshName()}/_replicator`);
  await expectOk(jobs.put());
  const { name, password } = await addMember(server, jobs);
  const member = server.as(name, password);
  assertError(await member.post('/_replicate', request), 401, 'unauthorized');
  for (const path of ['jobs', 'docs'])
    assertError(await member.get(`/_scheduler/${path}`), 401, 'unauthorized');
  const theirs = member.database(jobs.name);
  assertError(await theirs.put('/a', request), 403, 'forbidden');
  assertError(await theirs.put('/a?new_edits=false', { ...request, _rev: '1-a' }), 403, 'forbidden');

  await expectOk(jobs.put('/a', request));
  await reaches('a', 'completed', jobs.name);
  assert.doesNotMatch(JSON.stringify(await theirs.read('/a')), /secret/);
});

test('a continuous job is listed without credentials, once, until it is cancelled', async () => {
  const { source, target, request } = await setUp();
  const started = await server.post('/_replicate', { ...request, continuous: true });
  const id = started.json._local_id;
  assert.deepEqual([started.status, /^[0-9a-f]{32}\+continuous$/.test(id)], [202, true]);
  assert.equal((await replicate({ ...request, continuous: true }))._local_id, id);
  await eventually(async () => (await read(`/_scheduler/jobs/${id}`)).info.docs_written === 3);

  const { jobs, total_rows: total } = await read('/_scheduler/jobs');
  const [task] = (await read('/_active_tasks')).filter(
    (/** @type {any} */ entry) => entry.type === 'replication',
  );
  assert.deepEqual(
    [total, jobs[0].source, jobs[0].user, jobs[0].doc_id],
    [1, `${source.as().url}/`, 'admin', null],
  );
  assert.deepEqual(
    [task.replication_id, task.target, task.continuous, task.docs_written],
    [id, `${target.as().url}/`, true, 3],
  );

  assert.deepEqual(await replicate({ replication_id: id, cancel: true }), { ok: true, _local_id: id });
  assert.deepEqual((await read('/_scheduler/jobs')).jobs, []);
  assertError(await server.get(`/_scheduler/jobs/${id}`), 404, 'not_found');
});

test('a document is checked when it is written, and gets its state when it ends', async () => {
  const { source, target, request } = await setUp();
  assertError(await replicator.put('/bad', {}), 403, 'forbidden', 'Missing replicator database');
  assertError(await replicator.put('/bad', { ...request, doc_ids: 1 }), 403, 'forbidden', /doc_ids/);
  await expectOk(replicator.put('/once', request));
  const status = await reaches('once', 'completed');
  assert.deepEqual([status.id, status.info.docs_written, status.error_count], [null, 3, 0]);
  const doc = await replicator.read('/once');
  assert.deepEqual(
    [doc._replication_state, doc._replication_stats.docs_written, doc.owner],
    ['completed', 3, 'admin'],
  );
  await assertSameContents(target, source);

  await replicator.save([{ _id: 'copied', _rev: '1-a' }], { new_edits: false });
  assert.equal((await reaches('copied', 'failed')).info.error, 'Missing replicator database');
  assert.deepEqual(
    (await read('/_scheduler/docs?states=failed')).docs.map((/** @type {any} */ row) => row.doc_id),
    ['copied'],
  );
  assertError(await server.get('/_scheduler/docs?states=x'), 400, 'query_parse_error');
  assertError(await server.get('/_scheduler/docs?limit=-1'), 400, 'query_parse_error');
});

test('a continuous document outlives a restart, has no twin, and stops when deleted', async () => {
  const { source, target, request } = await setUp();
  const { rev } = await expectOk(replicator.put('/live', { ...request, continuous: true }));
  await reaches('live', 'running');
  await expectOk(replicator.put('/twin', { ...request, continuous: true }));
  assert.match((await reaches('twin', 'failed')).info.error, /already started, triggered by document `live`/);

  assert.equal((await server.stop()).code, 0);
  await server.start();
  await source.save([{ _id: 'later' }]);
  await eventually(() => assertSameContents(target, source));
  await expectOk(replicator.delete(`/live?rev=${rev}`));
  await eventually(async () => (await read('/_scheduler/jobs')).total_rows === 0);
  assertError(await server.get('/_scheduler/docs/_replicator/live'), 404, 'not_found');
});

test('a document whose source is missing crashes until it appears', async () => {
  const [source, target] = [server.database(), await server.createDatabase()];
  await expectOk(replicator.put('/early', { source: source.url, target: target.name }));
  assert.equal(
    (await reaches('early', 'crashing')).info.error,
    `db_not_found: could not open ${source.as().url}/`,
  );
  await expectOk(source.put());
  await reaches('early', 'completed');
  assert.doesNotMatch(server.output, /secret/);
});

test('a thousand live jobs each get their change, and end with their database', async () => {
  const [source, target] = [await server.createDatabase(), await server.createDatabase()];
  const jobs = server.database(`${freshName()}/_replicator`);
  await expectOk(jobs.put());
  const docs = numbered(1000);
  await jobs.save(
    docs.map(({ _id }) => ({ source: source.url, target: target.name, doc_ids: [_id], continuous: true })),
  );
  assert.equal((await read('/_scheduler/jobs?limit=1')).total_rows, 1000);
  await source.save(docs);
  await eventually(async () => (await target.read()).doc_count === 1000);
  await expectOk(jobs.delete());
  await eventually(async () => (await read('/_scheduler/jobs')).total_rows === 0);
});
