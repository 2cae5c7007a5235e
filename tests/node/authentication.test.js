import assert from 'node:assert/strict';
import { createHmac, generateKeyPairSync, pbkdf2Sync, sign } from 'node:crypto';
import { readFileSync, readdirSync } from 'node:fs';
import { join } from 'node:path';
import { test } from 'node:test';

import { assertError, eventually, expectOk, freshName, startServer } from './harness.js';

/** @typedef {import('./harness.js').Client} Client */

const quickHashes = '[chttpd_auth]\niterations = 10\n';
const server = await startServer({ config: quickHashes });

/** @param {string} name */
const userPath = (name) => `/_users/org.couchdb.user:${name}`;

/** @param {Client} on @param {object} [fields] */
async function addUser(on, fields = { password: 'pw' }) {
  const name = freshName('user');
  await expectOk(on.put(userPath(name), { name, type: 'user', roles: ['staff'], ...fields }));
  return name;
}

/** @param {string} name @param {object} fields */
const changeUser = async (name, fields) =>
  expectOk(server.put(userPath(name), { ...(await expectOk(server.get(userPath(name)))), ...fields }));

/** @param {Client} on @param {string} name @param {string} password */
async function signIn(on, name, password) {
  const reply = await on.as().post('/_session', { name, password });
  assert.equal(reply.status, 200, reply.text);
  return String(reply.headers['set-cookie']).split(';')[0];
}

/** @param {Client} on @param {string} cookie */
const holderOf = async (on, cookie) =>
  (await expectOk(on.as().get('/_session', { headers: { cookie } }))).userCtx.name;

test('basic credentials follow changes of roles and password at once', async () => {
  const name = await addUser(server);
  const session = (password = 'pw') => server.as(name, password).get('/_session');
  assert.deepEqual((await session()).json.userCtx, { name, roles: ['staff'] });
  await changeUser(name, { roles: [] });
  assert.deepEqual((await session()).json.userCtx.roles, []);
  await changeUser(name, { password: 'new:pw' });
  assertError(await session(), 401, 'unauthorized', 'Name or password is incorrect.');
  assert.equal((await session('new:pw')).json.info.authenticated, 'default');
  await changeUser(name, { _deleted: true });
  assert.equal((await session('new:pw')).status, 401);
});

test("CouchDB's SHA-1 hashes verify, also for many first requests at once", async () => {
  const derived = pbkdf2Sync('old', 'salt', 50_000, 20, 'sha1').toString('hex');
  const name = await addUser(server, {
    password_scheme: 'pbkdf2',
    iterations: 50_000,
    salt: 'salt',
    derived_key: derived,
  });
  const replies = await Promise.all(
    Array.from({ length: 60 }, () => server.as(name, 'old').get('/_session')),
  );
  assert.deepEqual(new Set(replies.map((reply) => reply.json.userCtx?.name)), new Set([name]));
});

test('signing in takes a form or JSON, and redirects only within the server', async () => {
  const headers = { 'content-type': 'application/x-www-form-urlencoded' };
  /** @param {string} body */
  const post = (body, query = '') => server.as().request('POST', `/_session${query}`, { body, headers });
  const reply = await post('name=admin&password=secret');
  assert.deepEqual(reply.json, { ok: true, name: 'admin', roles: ['_admin'] });
  assert.match(String(reply.headers['set-cookie']), /^AuthSession=[\w-]+;.* Max-Age=600; Path=\/; HttpOnly$/);
  assert.equal(
    (await post('name=admin&password=secret', '?next=/app')).headers.location,
    `${server.origin}/app`,
  );
  assertError(
    await post('name=admin&password=secret', '?next=http://elsewhere.invalid/'),
    400,
    'bad_request',
  );
  assertError(await post('name=admin&password=no'), 401, 'unauthorized');
  assertError(await post('password=secret'), 400, 'bad_request');
  assertError(await server.as().request('POST', '/_session', { body: 'x' }), 415, 'bad_content_type');
  assert.match(String((await server.as().delete('/_session')).headers['set-cookie']), /^AuthSession=;/);
});

test('a cookie survives a restart, and dies with the password', async () => {
  const name = await addUser(server);
  const cookies = [await signIn(server, name, 'pw'), await signIn(server, 'admin', 'secret')];
  await server.restart();
  assert.deepEqual([await holderOf(server, cookies[0]), await holderOf(server, cookies[1])], [name, 'admin']);
  await changeUser(name, { password: 'other' });
  assert.equal(await holderOf(server, cookies[0]), null);

  const renamed = Buffer.from(cookies[0].split('=')[1], 'base64url')
    .toString('latin1')
    .replace(name, 'admin');
  assert.equal(
    await holderOf(server, `AuthSession=${Buffer.from(renamed, 'latin1').toString('base64url')}`),
    null,
  );
  assertError(await server.get('/', { headers: { cookie: 'AuthSession=zz' } }), 400, 'bad_request');
});

test('a cookie is renewed as it ages, and expires', async () => {
  const own = await startServer({ config: '[chttpd_auth]\ntimeout = 4\n' });
  const cookie = await signIn(own, 'admin', 'secret');
  await eventually(async () => 'set-cookie' in (await own.as().get('/', { headers: { cookie } })).headers);
  await eventually(async () => (await holderOf(own, cookie)) === null);
});

test("a stranger's guesses never lock the user out", async () => {
  const name = await addUser(server);
  for (let guess = 0; guess < 7; guess++)
    assert.equal((await server.as(name, `no${guess}`).get('/')).status, 401);
  assert.equal((await server.as(name, 'pw').get('/')).status, 200);
  assert.doesNotMatch(server.output, /no3|secret/);
});

test('guesses that come over many connections at once take turns', async () => {
  const guesser = (/** @type {number} */ guess) => server.as('admin', `no${guess}`).get('/');
  const began = performance.now();
  const replies = await Promise.all(Array.from({ length: 35 }, (_, guess) => guesser(guess)));
  // A lower bound, so a slow machine cannot fail it: five are free, and the rest come ten a second.
  assert.ok(performance.now() - began > 2500);
  assert.deepEqual(new Set(replies.map((reply) => reply.status)), new Set([401]));
  await expectOk(server.get('/_all_dbs'));
});

test('a proxy vouches for a user only once that is configured, and with the token for that name', async () => {
  const own = await startServer({ config: '[chttpd_auth]\nsecret = shared\n' });
  const token = (kind = 'sha256', name = 'ann') => createHmac(kind, 'shared').update(name).digest('hex');
  /** @param {string | null} proof */
  const present = (proof) => ({
    headers: {
      'x-auth-couchdb-username': 'ann',
      'x-auth-couchdb-roles': 'a, b',
      'x-auth-couchdb-token': proof,
    },
  });
  /** @param {string | null} proof */
  const session = (proof) => expectOk(own.as().get('/_session', present(proof)));
  assert.equal((await session(token())).userCtx.name, null);

  const handlers =
    '{chttpd_auth, proxy_authentication_handler}, {chttpd_auth, default_authentication_handler}';
  await expectOk(own.put('/_node/_local/_config/chttpd/authentication_handlers', handlers));
  for (const kind of ['sha256', 'sha1']) {
    const { userCtx, info } = await session(token(kind));
    assert.deepEqual([userCtx, info.authenticated], [{ name: 'ann', roles: ['a', 'b'] }, 'proxy']);
    assert.equal((await own.as().get('/_session')).json.userCtx.name, null);
  }
  for (const wrong of [null, '', token('sha256', 'bob')])
    assert.equal((await session(wrong)).userCtx.name, null);

  // Ann has no user document, and her feed goes on all the same.
  const db = await own.createDatabase();
  await expectOk(db.put('/_security', { members: { roles: ['a'] } }));
  const feed = await db.as().stream('GET', '/_changes?feed=continuous&heartbeat=true', present(token()));
  await db.save([{ _id: 'news' }]);
  assert.equal((await feed.json()).id, 'news');
  feed.close();

  await expectOk(own.put('/_node/_local/_config/chttpd_auth/proxy_use_secret', 'false'));
  assert.equal((await session(null)).userCtx.name, 'ann');
});

test("a removed admin's feeds end", async () => {
  const db = await server.createDatabase();
  const admin = '/_node/_local/_config/admins/former';
  await expectOk(server.put(admin, 'pw'));
  const feeds = [];
  for (const path of [`/${db.name}/_changes`, '/_db_updates'])
    feeds.push(
      await server.as('former', 'pw').stream('GET', `${path}?feed=continuous&heartbeat=true&since=now`),
    );
  await expectOk(server.delete(admin));
  await db.save([{ _id: 'secret' }]);
  for (const feed of feeds) assert.ok('last_seq' in (await feed.json()));
});

test('the users database has _design/_auth, which makes way for one that is replicated in', async () => {
  const users = (await startServer()).database('_users');
  assert.ok((await users.read('/_design/_auth')).validate_doc_update);
  await expectOk(users.delete());
  await expectOk(users.put());
  const { results } = await users.read('/_changes', { feed: 'longpoll', filter: '_design' });
  assert.equal(results[0].id, '_design/_auth');

  const theirs = `1-${'7'.repeat(32)}`;
  await users.save([{ _id: '_design/_auth', _rev: theirs }], { new_edits: false });
  await eventually(async () => assert.deepEqual([...(await users.leaves())], [['_design/_auth', [theirs]]]));
});

test('with no admin, the first start makes a password, shows it once and stores only a hash', async () => {
  const own = await startServer({ env: { COPPICE_USER: undefined, COPPICE_PASSWORD: undefined } });
  const password = /password: (\S+)/.exec(own.output)?.[1] ?? '';
  assertError(await own.put('/db'), 401, 'unauthorized');
  await own.restart();
  assert.doesNotMatch(own.output, /password/);
  await expectOk(own.as('admin', password).put('/db'));
  const files = readdirSync(own.data, { recursive: true, withFileTypes: true }).filter((entry) =>
    entry.isFile(),
  );
  for (const file of files)
    assert.ok(!readFileSync(join(file.parentPath ?? file.path, file.name)).includes(password));
});

test('admins come and go through the configuration, which never shows a password', async () => {
  const admins = '/_node/_local/_config/admins';
  await expectOk(server.put(`${admins}/second`, 'theirs'));
  await expectOk(server.as('second', 'theirs').get('/_all_dbs'));
  for (const value of Object.values(await expectOk(server.get(admins)))) assert.match(value, /^-pbkdf2/);
  await expectOk(server.delete(`${admins}/second`));
  assert.equal((await server.as('second', 'theirs').get('/_all_dbs')).status, 401);
  assertError(await server.delete(`${admins}/admin`), 403, 'forbidden');
});

test('an admin also has the roles of their user document, but not its password', async () => {
  const name = await addUser(server);
  await expectOk(server.put(`/_node/_local/_config/admins/${name}`, 'higher'));
  assert.deepEqual((await server.as(name, 'higher').get('/_session')).json.userCtx.roles, [
    '_admin',
    'staff',
  ]);
  assert.equal((await server.as(name, 'pw').get('/_session')).status, 401);
});

test('require_valid_user leaves open only signing in, and _up if asked', async () => {
  const own = await startServer({ config: '[chttpd]\nrequire_valid_user_except_for_up = true\n' });
  const refusal = await own.as().get('/');
  assertError(refusal, 401, 'unauthorized', 'Authentication required.');
  assert.match(String(refusal.headers['www-authenticate']), /^Basic /);
  assert.equal((await own.as().get('/_up')).status, 200);
  assert.equal(await holderOf(own, await signIn(own, 'admin', 'secret')), 'admin');
});

test('JSON Web Tokens', async () => {
  const rsa = generateKeyPairSync('rsa', { modulusLength: 2048 });
  const ec = generateKeyPairSync('ec', { namedCurve: 'P-384' });
  /** @param {import('node:crypto').KeyObject} key */
  const pem = (key) => String(key.export({ type: 'spki', format: 'pem' })).replaceAll('\n', '\\n');
  const own = await startServer({
    config: `[jwt_keys]
      hmac:_default = ${btoa('shared')}
      rsa:r = ${pem(rsa.publicKey)}
      ec:e = ${pem(ec.publicKey)}
      [jwt_auth]
      required_claims = exp, {iss, "us, too"}
      roles_claim_path = realm.my\\.roles`,
  });
  /** @type {Record<string, (message: Buffer) => Buffer>} */
  const signers = {
    HS512: (message) => createHmac('sha512', 'shared').update(message).digest(),
    HS256: (message) => createHmac('sha256', 'guessed').update(message).digest(),
    RS256: (message) => sign('sha256', message, rsa.privateKey),
    ES384: (message) => sign('sha384', message, { key: ec.privateKey, dsaEncoding: 'ieee-p1363' }),
    none: () => Buffer.alloc(0),
  };
  const now = Math.floor(Date.now() / 1000);
  /** @param {{alg: string, kid?: string}} header */
  const present = (header, changes = {}) => {
    const claims = { sub: 'ann', iss: 'us, too', exp: now + 600, realm: { 'my.roles': ['a'] }, ...changes };
    const message = [header, claims]
      .map((part) => Buffer.from(JSON.stringify(part)).toString('base64url'))
      .join('.');
    const token = `${message}.${signers[header.alg](Buffer.from(message)).toString('base64url')}`;
    return own.get('/_session', { headers: { authorization: `Bearer ${token}` } });
  };
  for (const header of [{ alg: 'HS512' }, { alg: 'RS256', kid: 'r' }, { alg: 'ES384', kid: 'e' }]) {
    assert.deepEqual((await expectOk(present(header))).userCtx, { name: 'ann', roles: ['a'] });
  }
  assertError(await present({ alg: 'HS256' }), 400, 'bad_request', 'Bad signature');
  assertError(await present({ alg: 'HS512', kid: 'r' }), 400, 'bad_request', 'Unknown kid');
  assertError(await present({ alg: 'none' }), 400, 'bad_request', 'Invalid alg header parameter');
  assertError(await present({ alg: 'HS512' }, { iss: 'us' }), 400, 'bad_request', 'Invalid iss claim');
  assertError(await present({ alg: 'HS512' }, { exp: undefined }), 400, 'bad_request', 'Missing exp claim');
  assertError(await present({ alg: 'HS512' }, { exp: now - 1 }), 401, 'unauthorized', 'exp not in future');
  assertError(await present({ alg: 'HS512' }, { nbf: now + 600 }), 401, 'unauthorized', 'nbf not in past');
  assertError(await present({ alg: 'HS512' }, { sub: undefined }), 401, 'unauthorized');
});

test('CORS is off until configured, and then open only to the listed origins', async () => {
  /** @param {string} origin */
  const preflight = (origin, wanted = 'Content-Type, authorization') =>
    server.as().request('OPTIONS', '/db/doc', {
      headers: { origin, 'access-control-request-method': 'PUT', 'access-control-request-headers': wanted },
    });
  const allowed = 'access-control-allow-origin';
  const app = 'https://app.invalid';
  assert.equal((await preflight(app)).headers[allowed], undefined);
  for (const [key, value] of [
    ['chttpd/enable_cors', 'true'],
    ['cors/origins', app],
    ['cors/credentials', 'true'],
  ]) {
    await expectOk(server.put(`/_node/_local/_config/${key}`, value));
  }
  const { status, headers } = await preflight(app);
  assert.deepEqual(
    [status, headers[allowed], headers['access-control-allow-credentials']],
    [204, app, 'true'],
  );
  assert.equal((await preflight(`${app}.other.invalid`)).headers[allowed], undefined);
  assert.equal((await preflight(app, 'x-unlisted')).headers[allowed], undefined);
  const refusal = await server.as().get('/_all_dbs', { headers: { origin: app } });
  assert.deepEqual([refusal.status, refusal.headers[allowed]], [401, app]);
});

test("each user gets a private database, which stays closed after the user's removal", async () => {
  const own = await startServer({ config: `${quickHashes}[couch_peruser]\nenable = true\n` });
  const [owner, other] = [await addUser(own), await addUser(own)];
  const path = `/userdb-${Buffer.from(owner).toString('hex')}`;
  await eventually(() => expectOk(own.as(owner, 'pw').put(`${path}/note`, {})));
  assert.equal((await own.as(other, 'pw').get(path)).status, 403);
  await expectOk(own.delete(`${userPath(owner)}?rev=${(await own.get(userPath(owner))).json._rev}`));
  await eventually(async () => (await own.get(`${path}/_security`)).json.members.names.length === 0);
  assert.equal((await own.as().get(path)).status, 401);
});
