// Who may read and write what: the security object, validate_doc_update, and the rules of _users.
import assert from 'node:assert/strict';
import { createHash, pbkdf2Sync } from 'node:crypto';
import { test } from 'node:test';

import { assertError, expectOk, freshName, startServer } from './harness.js';

const server = await startServer({
  config:
    '[couchdb]\nusers_db_security_editable = true\n[chttpd_auth]\niterations = 10\npublic_fields = nickname\n',
});
const users = server.database('_users');
await expectOk(users.put('/_security', {}));

const userPath = (/** @type {string} */ name) => `/org.couchdb.user:${name}`;
const account = (/** @type {string} */ name, fields = {}) => ({
  name,
  type: 'user',
  roles: [],
  password: 'pw',
  ...fields,
});

async function createUser(fields = {}) {
  const name = freshName('user');
  await expectOk(users.put(userPath(name), account(name, fields)));
  return name;
}

async function validatedDatabase(/** @type {string} */ body) {
  const db = await server.createDatabase();
  await expectOk(
    db.put('/_design/rules', { validate_doc_update: `function (doc, old, user, security) { ${body} }` }),
  );
  return db;
}

test('a new database is for admins, until its security object says otherwise', async () => {
  const db = await server.createDatabase();
  const [member, stranger] = [await createUser({ roles: ['staff'] }), await createUser()];
  assertError(await db.as().get(), 401, 'unauthorized');
  assertError(await db.as(member, 'pw').get(), 403, 'forbidden');
  assertError(await db.as(member, 'pw').post('/_purge', {}), 401, 'unauthorized');
  assertError(await db.as(member, 'pw').get('/_purged_infos_limit'), 401, 'unauthorized');

  await expectOk(db.put('/_security', { members: { roles: ['staff'] }, note: 1 }));
  assert.equal((await db.as(member, 'pw').read('/_security')).note, 1);
  assertError(await db.as(stranger, 'pw').get('/a'), 403, 'forbidden');
  for (const security of [[], { admins: 1 }, { members: { names: 'x' } }, { members: { roles: [1] } }]) {
    assertError(await db.put('/_security', security), 400, 'bad_request');
  }
});

test('a member writes documents and checkpoints, but no design document or setting', async () => {
  const admin = await server.createDatabase();
  const [member, keeper] = [await createUser(), await createUser()];
  await admin.put('/_security', { members: { names: [member] }, admins: { names: [keeper] } });
  const db = admin.as(member, 'pw');
  await expectOk(db.put('/_local/checkpoint', {}));
  const docs = ['_design/x', 'n'].map((_id) => ({ _id, _rev: '1-a' }));
  const pushed = await db.post('/_bulk_docs', { docs, new_edits: false });
  assert.deepEqual([pushed.status, pushed.json.length, pushed.json[0].error], [201, 1, 'forbidden']);
  await db.read('/n');

  assertError(await db.request('COPY', '/n', { headers: { destination: '_design/x' } }), 403, 'forbidden');
  assertError(await db.request('PUT', '/_design/x/f', { body: 'x' }), 403, 'forbidden');
  assertError(await db.put('/_security', {}), 403, 'forbidden');
  assertError(await db.put('/_revs_limit', 1), 403, 'forbidden');
  assertError(await db.post('/_compact', {}), 403, 'forbidden');

  await expectOk(admin.as(keeper, 'pw').put('/_design/x', {}));
  assertError(await admin.as(keeper, 'pw').post('/_purge', { n: ['1-a'] }), 401, 'unauthorized');
  assertError(await admin.as(keeper, 'pw').delete(), 401, 'unauthorized');
});

test('validation guards every way of writing, from the moment it is saved', async () => {
  const db = await server.createDatabase();
  const [{ rev }] = await db.save([{ _id: 'a', _attachments: { f: { data: btoa('x') } } }]);
  await db.put('/_design/rules', { validate_doc_update: 'function () { throw {forbidden: "closed"}; }' });
  const multipart = {
    body: '--B\r\nContent-Type: application/json\r\n\r\n{}\r\n--B--',
    headers: { 'Content-Type': 'multipart/related; boundary=B' },
  };
  const replies = await Promise.all([
    db.put('/b', {}),
    db.post('', {}),
    db.put('/b?batch=ok', {}),
    db.put('/b?new_edits=false', { _rev: '1-a' }),
    db.request('PUT', '/b', multipart),
    db.request('COPY', '/a', { headers: { destination: 'b' } }),
    db.delete(`/a?rev=${rev}`),
    db.request('PUT', `/a/g?rev=${rev}`, { body: 'x' }),
    db.delete(`/a/f?rev=${rev}`),
  ]);
  for (const reply of replies) assertError(reply, 403, 'forbidden', 'closed');
  assert.equal((await db.post('/_bulk_docs', { docs: [{}] })).json[0].error, 'forbidden');
  assert.deepEqual([...(await db.leaves()).keys()], ['a', '_design/rules']);

  await expectOk(db.put('/_local/exempt', {}));
  await db.save([{ _id: 'a', _rev: rev }], { new_edits: false });
});

test('validation sees the branch being extended, the user and the true size of a stub', async () => {
  const db = await validatedDatabase(
    'if (doc.show) throw {forbidden: JSON.stringify([old.v, user.name, user.db, doc._attachments.f.length])};',
  );
  const branch = (/** @type {string} */ v) => ({
    _id: 'a',
    _rev: `1-${v}`,
    v,
    _attachments: { f: { data: btoa(v), revpos: 1 } },
  });
  await db.save([branch('loser'), branch('winner')], { new_edits: false });
  const edit = { show: true, _attachments: { f: { stub: true, length: 1 } } };
  const seen = JSON.stringify(['loser', 'admin', db.name, 5]);
  assertError(await db.put('/a?rev=1-loser', edit), 403, 'forbidden', seen);
  const _revisions = { start: 3, ids: ['c', 'b', 'loser'] };
  assertError(await db.put('/a?new_edits=false', { ...edit, _revisions }), 403, 'forbidden', seen);
});

test('a recreation has no old document, whether it is local or replicated', async () => {
  const db = await validatedDatabase('if (old) throw {forbidden: "once only"};');
  await db.save(
    ['a', 'b'].map((_id) => ({ _id, _rev: '2-gone', _deleted: true })),
    { new_edits: false },
  );
  await expectOk(db.put('/a', {}));
  await expectOk(db.put('/b?new_edits=false', { _revisions: { start: 3, ids: ['back', 'gone'] } }));
});

test('an edit cannot pass as a creation by sharing a batch with its parent', async () => {
  const [{ rev }] = await (await server.createDatabase()).save([{ _id: 'a', v: 1 }]);
  const db = await validatedDatabase('if (old) throw {forbidden: "immutable"};');
  const { json } = await db.post('/_bulk_docs', {
    docs: [
      { _id: 'a', v: 1 },
      { _id: 'a', _rev: rev, v: 2 },
    ],
  });
  assert.deepEqual([json[0].rev, json[1].error], [rev, 'conflict']);
});

test('a password is stored only as a salted hash', async () => {
  const name = await createUser({ password_sha: 'stale' });
  const stored = await users.read(userPath(name));
  assert.deepEqual(
    [stored.password, stored.password_sha, stored.pbkdf2_prf],
    [undefined, undefined, 'sha256'],
  );
  assert.equal(
    stored.derived_key,
    pbkdf2Sync('pw', stored.salt, stored.iterations, 32, 'sha256').toString('hex'),
  );
});

test("CouchDB's older hashes still verify", async () => {
  const hashes = [
    { password_sha: createHash('sha1').update('pwsalt').digest('hex') },
    {
      password_scheme: 'pbkdf2',
      iterations: 10,
      derived_key: pbkdf2Sync('pw', 'salt', 10, 20, 'sha1').toString('hex'),
    },
  ];
  for (const hash of hashes) {
    const name = await createUser({ ...hash, salt: 'salt', password: undefined });
    assertError(await server.as(name, 'wrong').get('/_session'), 401, 'unauthorized');
    assert.equal((await server.as(name, 'pw').get('/_session')).json.userCtx.name, name);
  }
});

test('a malformed user document is refused, even from an admin', async () => {
  for (const fields of [
    { type: 'x' },
    { name: 'other' },
    { roles: undefined },
    { roles: [1] },
    { roles: ['_admin'] },
    { password: 1 },
  ]) {
    assertError(await users.put(userPath('bad'), account('bad', fields)), 403, 'forbidden');
  }
  for (const name of ['_a', 'a:b'])
    assertError(await users.put(userPath(name), account(name)), 403, 'forbidden');
});

test('nobody but an admin can queue up hundreds of passwords to hash', async () => {
  const docs = Array.from({ length: 101 }, (_, n) =>
    account(`many${n}`, { _id: `org.couchdb.user:many${n}` }),
  );
  assertError(await users.as().post('/_bulk_docs', { docs }), 413, 'too_large');
  await users.save(docs);
});

test('with roles given twice, the value that is checked is the one stored', async () => {
  const signUp = (/** @type {string} */ roles) =>
    users.as().request('PUT', userPath('twice'), { body: `{"name":"twice","type":"user",${roles}}` });
  assertError(await signUp('"roles":[],"roles":["boss"]'), 403, 'forbidden');
  await expectOk(signUp('"roles":["boss"],"rol\\u0065s":[]'));
  assert.doesNotMatch((await users.get(userPath('twice'))).text, /boss/);
});

test('users change their own document but not its roles, and cannot reach another', async () => {
  const [name, other] = [await createUser({ roles: ['boss'] }), await createUser()];
  const before = await users.read(userPath(name));
  await expectOk(users.put(userPath(name), { ...before, roles: [] }));
  const self = users.as(name, 'pw');
  const own = await self.read(userPath(name));
  assertError(await self.put(userPath(name), { ...own, roles: ['boss'] }), 403, 'forbidden');
  const oldBranch = { ...before, _revisions: { start: 2, ids: ['z', before._rev.slice(2)] }, _rev: '2-z' };
  assertError(await self.put(`${userPath(name)}?new_edits=false`, oldBranch), 403, 'forbidden');
  await expectOk(self.put(userPath(name), { ...own, city: 'Oslo' }));

  const takeover = account(other, { _rev: '99-z', password: 'stolen' });
  assertError(await users.as().put(`${userPath(other)}?new_edits=false`, takeover), 403, 'forbidden');
  assertError(await self.put(`${userPath(other)}?new_edits=false`, takeover), 404, 'not_found');
  assertError(await self.get(userPath(other)), 404, 'not_found');
  assertError(await self.get(`${userPath(other)}?open_revs=all`), 404, 'not_found');
  const bulk = await self.post('/_bulk_get', { docs: [{ id: userPath(other).slice(1) }] });
  assert.deepEqual(
    bulk.json.results[0].docs.map((/** @type {any} */ row) => row.error?.rev),
    ['undefined'],
  );
  for (const path of ['/_all_docs', '/_changes']) assertError(await self.get(path), 401, 'unauthorized');
  assertError(await self.get('/_design/any/_view/any'), 403, 'forbidden');
});

test("only the public fields of another's document show", async () => {
  const other = await createUser({ nickname: 'Al', _attachments: { f: { data: btoa('private') } } });
  const reader = users.as(await createUser(), 'pw');
  assert.deepEqual(Object.keys(await reader.read(userPath(other))), ['_id', '_rev', 'nickname']);
  assertError(await reader.get(`${userPath(other)}/f`), 404, 'not_found');
});

test('an account whose document is in conflict cannot sign in', async () => {
  const name = await createUser();
  await expectOk(users.put(`${userPath(name)}?new_edits=false`, account(name, { _rev: '1-z' })));
  assertError(await server.as(name, 'pw').get('/_session'), 401, 'unauthorized');
});
