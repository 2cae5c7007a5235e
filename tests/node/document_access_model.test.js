// Random members, roles, hand-overs, conflicts, deletions and functions, and then every route as every member.
import assert from 'node:assert/strict';
import { test } from 'node:test';

import { FUNCTIONS, Model, replicated } from './document_access/model.js';
import { CHECKS, DESIGNS, INDEXES } from './document_access/routes.js';
import { expectOk, startServer } from './harness.js';
import { Random } from './harness/random.js';
import { routes } from './harness/routes.js';

/** @typedef {import('./document_access/model.js').Member} Member */
/** @typedef {import('./harness.js').Database} Database */

const SEEDS = (process.env.ACCESS_SEEDS ?? '1,2').split(',').map(Number);
const ROUTES = routes();
const WRITES = 90;
const CLINICS = ['north', 'south', 'west'];
const PARAMETERS = {
  node: '_local',
  partition: 'a',
  view: 'sums',
  view_ddoc: 'global',
  function: 'f',
  'name...': 'note.txt',
};
/** What tells the two databases apart, whatever they hold. */
const OWN_FIELDS = new Set(
  `seq last_seq update_seq purge_seq _local_seq db_name dbname instance_start_time sizes execution_time_ms
   updates_pending updater_running`.split(/\s+/),
);

const server = await startServer({ config: '[chttpd_auth]\niterations = 10\n' });
const routeName = (/** @type {{method: string, pattern: string}} */ { method, pattern }) =>
  `${method} ${pattern}`;

test('every route is classified', () => {
  assert.deepEqual(Object.keys(CHECKS).sort(), ROUTES.map(routeName).sort());
});

/** @param {string | undefined} [document_access] */
async function createDatabase(document_access) {
  const db = await server.createDatabase(undefined, { partitioned: true });
  await expectOk(db.put('/_security', { members: { roles: ['staff'] }, document_access }));
  await db.save(DESIGNS);
  for (const index of INDEXES) await expectOk(db.post('/_index', index));
  return db;
}

/** @param {Random} random @param {string} name @returns {Promise<Member>} */
async function createMember(random, name) {
  const roles = ['staff', ...[...CLINICS, 'supervisor'].filter(() => random.chance(0.35))];
  const account = { name, roles, type: 'user', password: 'pw' };
  await expectOk(server.put(`/_users/org.couchdb.user:${name}`, account));
  return { name, roles };
}

/** @param {Random} random @param {Model} model @param {Member[]} members @param {Record<string, any>} before */
function randomFields(random, model, members, before = {}) {
  const secret = `secret-${random.hex()}`;
  const keeps = before.owner && random.chance(0.6);
  const [id, revisions] = random.pick([...model.documents]) ?? ['a:none', []];
  return {
    clinic: keeps ? before.clinic : random.pick(CLINICS),
    owner: keeps ? before.owner : random.pick(members).name,
    guests: keeps
      ? before.guests
      : random.several(0, 2, () => random.pick(['*', ...members.map(({ name }) => `user:${name}`)])),
    broken: random.chance(0.04),
    amount: random.below(60),
    secret,
    link: { _id: id, _rev: random.chance(0.5) ? random.pick(revisions)?.rev : undefined },
    _attachments: { 'note.txt': { content_type: 'text/plain', data: btoa(secret), revpos: 1 } },
  };
}

/** One write by a member or the admin, which must be refused exactly when the model says so. @param {Random} random @param {Model} model @param {Member[]} members @param {Database} db */
async function randomWrite(random, model, members, db) {
  const id = `${random.pick(['a', 'b'])}:${random.below(9)}`;
  const allowed = members.filter((member) => model.mayWrite(member, id));
  const member = random.chance(0.2)
    ? undefined
    : random.pick(random.chance(0.8) && allowed.length > 0 ? allowed : members);
  const parent = random.pick(random.chance(0.15) ? (model.documents.get(id) ?? []) : model.leaves(id));
  const deleted = !parent?.deleted && random.chance(0.2);
  const fields = deleted
    ? { secret: `secret-${random.hex()}` }
    : randomFields(random, model, members, parent?.fields);
  const revision = model.revise(member?.name ?? 'admin', random.hex(), parent, deleted, fields);

  const body = { docs: [replicated(id, revision)], new_edits: false };
  const [refusal] = await expectOk((member ? db.as(member.name, 'pw') : db).post('/_bulk_docs', body));
  assert.equal(refusal?.error, !member || allowed.includes(member) ? undefined : 'forbidden');
  if (!refusal) model.add(id, revision);
}

/** @param {string} text */
function comparable(text) {
  try {
    return JSON.parse(text, (name, value) => (OWN_FIELDS.has(name) ? undefined : value));
  } catch {
    return text;
  }
}

/** @param {Database} db @param {string} path @param {import('./harness/client.js').RequestOptions} [options] */
async function firstEvent(db, path, options) {
  const feed = await db.stream('GET', path, { query: { ...options?.query, feed: 'eventsource' } });
  let line = await feed.line();
  while (line !== undefined && !line.startsWith('data: {')) line = await feed.line();
  feed.close();
  assert.ok(line, path);
  return line;
}

/** @param {Model} model @param {Member} member @param {Database} real */
async function checkEveryRoute(model, member, real) {
  const ids = [...model.documents.keys()];
  const visible = ids.flatMap((id) => model.visible(member, id).map((revision) => ({ id, revision })));
  const whole = await createDatabase();
  await whole.save(
    visible.map(({ id, revision }) => replicated(id, revision)),
    { new_edits: false },
  );
  const [db, twin] = [real, whole].map((each) => /** @type {Database} */ (each.as(member.name, 'pw')));
  for (const each of [db, twin]) await expectOk(each.put('/_local/mine', { of: member.name }));

  const secrets = new Set(visible.map(({ revision }) => revision.fields.secret));
  /** @param {import('./harness.js').Client} client @returns {import('./document_access/routes.js').Probe['send']} */
  const sender = (client) => async (method, path, options) => {
    const reply = await client.request(method, path, options);
    assert.notEqual(reply.status, 500, reply.text);
    for (const [secret] of reply.text.matchAll(/secret-[0-9a-f]{32}/g))
      assert.ok(secrets.has(secret), `${method} ${path} leaks`);
    return reply;
  };
  const documents = ids.map((id) => ({ id, revs: (model.documents.get(id) ?? []).map(({ rev }) => rev) }));
  const locked = documents.filter(({ id }) => !model.mayWrite(member, id));

  for (const route of ROUTES) {
    const method = route.method === '*' ? 'POST' : route.method;
    const ddoc = route.pattern.includes('_partition') ? 'local' : 'global';
    const path = route.pattern
      .replace('/{db}', '')
      .replace(
        /\{([^}]+)\}/g,
        (all, name) => /** @type {Record<string, string>} */ ({ ...PARAMETERS, ddoc })[name] ?? all,
      );
    const send = sender(route.pattern.startsWith('/{db}') ? db : server.as(member.name, 'pw'));
    await CHECKS[routeName(route)]({
      ...{ method, path, db, twin, documents, locked, send, admin: server },
      async same(path, options) {
        const replies = await Promise.all([send(method, path, options), twin.request(method, path, options)]);
        const [ours, theirs] = replies.map(({ status, text }) => [
          member.name,
          method,
          path,
          options,
          status,
          comparable(text),
        ]);
        assert.deepEqual(ours, theirs);
      },
      async sameFirstEvent(path, options) {
        assert.equal(await firstEvent(db, path, options), await firstEvent(twin, path, options));
      },
    });
  }
}

for (const seed of SEEDS) {
  test(`every route gives each member their share and nothing else, from seed ${seed}`, async () => {
    const random = new Random(seed);
    const model = new Model();
    const members = [];
    for (const name of ['nurse', 'clerk', 'driver'])
      members.push(await createMember(random, `${name}${seed}`));
    const db = await createDatabase(model.source);

    const changesAt = [random.below(WRITES), WRITES - 1].slice(0, 1 + (seed % 2));
    for (let write = 0; write < WRITES; write++) {
      await randomWrite(random, model, members, db);
      // So that what the server remembers of a member's share has to keep up.
      if (random.chance(0.2)) await db.as(random.pick(members).name, 'pw').get();
      if (!changesAt.includes(write)) continue;
      model.setFunction(FUNCTIONS[1 - FUNCTIONS.indexOf(model.source)]);
      await expectOk(db.put('/_security', { members: { roles: ['staff'] }, document_access: model.source }));
    }
    const before = await db.leaves();
    for (const member of members) await checkEveryRoute(model, member, db);
    assert.deepEqual(await db.leaves(), before);
    assert.deepEqual((await expectOk(db.post('/_check', {}))).faults, []);
  });
}
