// No stranded work: the replicator's list of refused revisions, and the server's `_rejected`.
import assert from 'node:assert/strict';
import { randomBytes } from 'node:crypto';
import { test } from 'node:test';

import {
  assertError,
  couchdb,
  eventually,
  expectOk,
  needsCouchdb,
  needsFolder,
  runCli,
  startServer,
  tempFolder,
} from './harness.js';
import { cli, cliJson, jsonLines, load } from './harness/commands.js';
import { addMember, attachment, idsOf, numbered, revision } from './harness/replication.js';

const server = await startServer({ config: '[chttpd_auth]\niterations = 10\n' });

const ONLY_CHIEFS = `function (doc, old, user) {
  if (doc.urgent && user.roles.indexOf('chief') < 0 && user.roles.indexOf('_admin') < 0) throw {forbidden: 'Chiefs only.'};
  if (doc.never) throw {forbidden: 'Never.'};
}`;

/** A database with that rule, and the same as its member. @param {any} host @param {any} [t] */
async function guarded(host = server, t) {
  const db = await host.createDatabase(t);
  await db.save([{ _id: '_design/rules', validate_doc_update: ONLY_CHIEFS }]);
  const { name, password } = await addMember(host, db);
  const path = `/_users/org.couchdb.user:${name}`;
  const account = () => expectOk(host.get(path));
  t?.after(async () => host.delete(path, { query: { rev: (await account())._rev } }));
  const promote = async () => expectOk(host.put(path, { ...(await account()), roles: ['chief'] }));
  return { db, name, member: db.as(name, password), promote };
}

/** @param {{id: string}[]} rows */
const ids = (rows) => rows.map(({ id }) => id);
/** @param {any} db @param {object[]} docs */
const push = (db, docs) => expectOk(db.post('/_bulk_docs', { docs, new_edits: false }));

/** @type {[string, any, string[], object][]} */
const peers = [
  ['streamed', server, [], {}],
  ["in CouchDB's protocol", server, ['--no-stream'], {}],
  ['on CouchDB', couchdb, [], needsCouchdb],
];
for (const [how, host, flags, options] of peers) {
  test(`a refusal is listed by later runs, and sent again with a new role, ${how}`, options, async (t) => {
    const { db, member, promote } = await guarded(host, t);
    const device = `${tempFolder()}#db`;
    await load(device, [{ _id: 'a', urgent: true }, { _id: 'b' }, { _id: 'c', never: true }]);
    const run = async (/** @type {string[]} */ ...more) => {
      const { stdout } = await runCli(['replicate', device, member.url, '--json', ...flags, ...more]);
      const [{ refused, doc_write_failures }] = JSON.parse(stdout).directions;
      return [ids(refused).join(''), doc_write_failures];
    };
    assert.deepEqual(await run(), ['ac', 2]);
    assert.deepEqual(await run(), ['ac', 0]);
    assert.deepEqual(await run('--retry'), ['ac', 2]);
    const offline = await runCli(['refused', device]);
    assert.equal(offline.code, 3);
    assert.match(offline.stdout, /^"a" 1-\w+ {2}forbidden: Chiefs only\.\n"c" /);

    await promote();
    await eventually(async () => assert.equal((await run())[0], 'c'));
    await cli(['put', device], {
      input: JSON.stringify({ ...(await cliJson(['get', device, 'c'])), never: false }),
    });
    assert.deepEqual(await run(), ['', 0]);
    assert.deepEqual(await idsOf(db), ['_design/rules', 'a', 'b', 'c']);
    assert.equal(await cli(['refused', device]), '');
  });
}

test("a server's job lists its refusals after a restart, retries on request, and notices a new role", async () => {
  const { db, member, promote } = await guarded();
  const branch = await startServer();
  const source = await branch.createDatabase();
  await source.save([{ _id: 'a', urgent: true }]);
  await expectOk(
    branch.put('/_replicator/push', { source: source.name, target: member.url, continuous: true }),
  );
  const job = async () => (await expectOk(branch.get('/_scheduler/jobs'))).jobs[0];
  await eventually(async () => (await job()).info.checkpointed_source_seq !== 0);

  await branch.restart();
  await eventually(async () => assert.deepEqual(ids((await job()).info.refused), ['a']));
  assert.equal((await job()).info.doc_write_failures, 0);
  assert.equal((await branch.post(`/_scheduler/jobs/${(await job()).id}/_retry`, {})).status, 202);
  await eventually(async () => (await job()).info.doc_write_failures === 1);
  assertError(await branch.post('/_scheduler/jobs/none/_retry', {}), 404, 'not_found');

  await promote();
  await eventually(async () => (await job()).info.refused === undefined);
  assert.equal((await db.get('/a')).status, 200);
  assert.equal((await db.read('/_rejected')).total_rows, 0);
});

test('more refusals than the list holds are all sent again', async () => {
  const { db, member, promote } = await guarded();
  const source = await server.createDatabase();
  await source.save(numbered(1010).map((doc) => ({ ...doc, urgent: true })));
  const replicate = () => expectOk(server.post('/_replicate', { source: source.name, target: member.url }));
  const first = await replicate();
  assert.deepEqual([first.refused.length, first.refused_unlisted], [1000, 10]);
  assert.equal((await db.read('/_rejected', { limit: 0 })).total_rows, 1000);
  await promote();
  assert.equal((await replicate()).refused, undefined);
  assert.equal((await db.read()).doc_count, 1011);
});

test("a member's refused revisions are kept whole, for admins alone to read and replay", async () => {
  const { db, name, member } = await guarded();
  const photo = randomBytes(30_000);
  const second = revision('a', ['y', 'x'], { urgent: true, _attachments: { photo: attachment(photo) } });
  await push(member, [revision('a', ['x'], { urgent: true }), revision('_design/mine', ['x'])]);
  await push(member, [second, second, revision('b', ['x'], { never: true })]);
  assertError(await member.put('/edit', { urgent: true }), 403, 'forbidden');
  await push(db, [revision('admins', ['x'], { never: true })]);

  const { rows, total_rows } = await db.read('/_rejected', { include_docs: true });
  assert.deepEqual(
    rows.map((/** @type {any} */ row) => [row.user, row.id, row.rev, row.reason, row.doc._revisions.start]),
    [
      [name, 'a', '2-y', 'Chiefs only.', 2],
      [name, 'b', '1-x', 'Never.', 1],
    ],
  );
  assert.equal(total_rows, 2);
  const { doc } = await db.read(`/_rejected/${rows[0].key}`, { attachments: true });
  assert.equal(doc._attachments.photo.data, photo.toString('base64'));
  for (const [method, path] of [
    ['GET', ''],
    ['POST', ''],
    ['DELETE', '?all=true'],
    ['GET', `/${rows[0].key}`],
    ['DELETE', `/${rows[0].key}`],
  ])
    assertError(await member.request(method, `/_rejected${path}`), 403, 'forbidden');

  const replay = (/** @type {object} */ request) => expectOk(db.post('/_rejected', request));
  assert.equal((await replay({ as: 'user' })).replayed, 0);
  const { results } = await replay({});
  assert.deepEqual([results[0].ok, results[1].reason], [true, 'Never.']);
  assert.ok((await db.get('/a/photo')).bytes.equals(photo));
  assert.equal((await replay({ keys: [rows[1].key], validate: false })).replayed, 1);
  assert.deepEqual(await db.read('/_rejected'), { total_rows: 0, rows: [], next: null });
});

test('rejected revisions are paged, narrowed and discarded, and outlast a restart', needsFolder, async () => {
  const own = await startServer({ config: '[chttpd_auth]\niterations = 10\n' });
  const { db, name, member } = await guarded(own);
  await push(
    member,
    [...'abcde'].map((id) => revision(id, ['x'], { urgent: true })),
  );
  await own.restart();

  const first = await db.read('/_rejected', { limit: 3 });
  const rest = await db.read('/_rejected', { after: first.next, user: name });
  assert.deepEqual(
    [ids([...first.rows, ...rest.rows]).join(''), rest.total_rows, rest.next],
    ['abcde', 5, null],
  );
  assert.equal((await db.read('/_rejected', { user: 'other' })).total_rows, 0);
  assertError(await db.delete('/_rejected'), 400, 'bad_request');
  assertError(await db.post('/_rejected', { key: 'misspelt' }), 400, 'bad_request');
  assertError(await db.post('/_rejected', { keys: [1] }), 400, 'bad_request');
  assertError(await db.get('/_rejected/unknown'), 404, 'not_found');
  await expectOk(db.delete(`/_rejected/${first.rows[0].key}`));

  assert.equal(await cli(['rejected', db.url, '--id', 'b', '--discard']), '1 revision discarded\n');
  assert.equal(await cli(['rejected', db.url, '--id', 'c', '--replay']), '"c" 1-x  replayed\n');
  await own.stop();
  const local = `${own.data}#${db.name}`;
  assert.match(
    await cli(['rejected', local]),
    /^\S+ "user\w+" "d" 1-x {2}forbidden: Chiefs only\.\n.*"e".*\n$/,
  );
  assert.equal(
    await cli(['rejected', local, '--discard', '--json']),
    jsonLines([{ ok: true, discarded: 2 }]),
  );
});

test('a refused account is not kept, since it may hold a password', async () => {
  const users = server.database('team/_users');
  await expectOk(users.put());
  const { name, password } = await addMember(server, users);
  const account = revision('org.couchdb.user:x', ['x'], { type: 'other', password: 'p' });
  assert.equal((await push(users.as(name, password), [account]))[0].id, account._id);
  assert.equal((await users.read('/_rejected')).total_rows, 0);
});

test('a refused revision with a stub can be replayed after its ancestor has been compacted', async () => {
  const { db, member } = await guarded();
  await push(db, [revision('a', ['x'], { _attachments: { note: { ...attachment('hello'), revpos: 1 } } })]);
  const first = await db.read('/a');
  await push(member, [revision('a', ['y', 'x'], { urgent: true, _attachments: first._attachments })]);
  await expectOk(db.put('/a', { _rev: first._rev }));
  await expectOk(db.post('/_compact', {}));
  await eventually(async () => !(await db.read()).compact_running);
  assert.equal((await expectOk(db.post('/_rejected', {}))).replayed, 1);
  assert.equal((await db.get('/a/note', { query: { rev: '2-y' } })).text, 'hello');
});
