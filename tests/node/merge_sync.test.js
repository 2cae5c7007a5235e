// Merges that travel: between Coppice replicas, through CouchDB, and to PouchDB.
import assert from 'node:assert/strict';
import { test } from 'node:test';

import { couchdb, expectOk, freshName, needsCouchdb, startServer } from './harness.js';
import { PouchDB, memoryPouch } from './harness/pouchdb.js';

const server = await startServer();

const RULE = {
  _id: '_design/merge',
  merge: [
    {
      selector: { type: 'cart' },
      fields: { visits: 'counter', tags: 'set', notes: 'text', items: { by: 'sku' }, 'items.qty': 'counter' },
    },
  ],
};
const CART = { _id: 'cart', type: 'cart', visits: 0, tags: [], notes: 'one\ntwo\nthree', items: [] };

const replicate = (source, target, options) =>
  expectOk(server.post('/_replicate', { source, target, ...options }));

async function edit(db, change = (cart) => cart.visits++) {
  const cart = await db.read('/cart');
  change(cart);
  await db.save([cart]);
}

/** The target gets both sides of a conflict, and never saw the revision at which they part. */
async function forkBehindTheBack(source, target) {
  const other = await server.createDatabase();
  await source.save([{ ...CART, visits: 10, _attachments: { file: { data: btoa('text') } } }]);
  await replicate(source.url, other.url);
  for (const db of [source, other]) await edit(db, (cart) => (cart.visits += db === source ? 1 : 2));
  const leaf = await other.read('/cart', { revs: true, attachments: true });
  await target.save([leaf], { new_edits: false });
}

test('a branch that was merged after the feed named it does not arrive as a bare tombstone', async () => {
  const db = await server.createDatabase();
  await db.save([RULE]);
  const side = (hash, visits) => ({ ...CART, visits, _revisions: { start: 2, ids: [hash, 'a'] } });
  await db.save([{ ...CART, _rev: '1-a' }], { new_edits: false });
  await db.save([side('b', 1)], { new_edits: false });
  await db.save([side('c', 2)], { new_edits: false });
  const { results } = await expectOk(
    db.post('/_bulk_get?latest=true', { docs: [{ id: 'cart', rev: '2-b' }] }),
  );
  const leaves = results[0].docs.map(({ ok }) => (ok._deleted ? 'tombstone' : ok.visits));
  assert.deepEqual(leaves.sort(), [3, 'tombstone']);
});

const ROUTES = {
  'a local replication': (source, target) => [source.name, target.name],
  'a streamed pull': (source, target) => [source.url, target.name],
  'a streamed push': (source, target) => [source.name, target.url],
  "a pull by CouchDB's protocol": (source, target) => [{ url: source.url, stream: false }, target.name],
};

for (const [name, ends] of Object.entries(ROUTES)) {
  for (const ruleComes of ['first', 'later']) {
    test(`${name} brings a missing base, where the rule comes ${ruleComes}`, async () => {
      const [source, target] = [await server.createDatabase(), await server.createDatabase()];
      if (ruleComes === 'first') await target.save([RULE]);
      await forkBehindTheBack(source, target);
      const { history } = await replicate(...ends(source, target));
      assert.deepEqual([history[0].docs_written, history[0].doc_write_failures], [1, 0]);
      if (ruleComes === 'later') {
        await target.save([RULE]);
        assert.equal((await target.read('/_conflicts/cart')).reason, 'missing_base');
        await replicate(...ends(source, target));
      }
      assert.equal((await target.read('/cart')).visits, 13);
    });
  }
}

test('a base that no peer has, or that a filter withholds, leaves the conflict standing', async () => {
  const [source, relay, target] = await Promise.all([1, 2, 3].map(() => server.createDatabase()));
  await target.save([RULE]);
  await forkBehindTheBack(source, target);
  await replicate(source.name, relay.name);
  assert.equal((await replicate(relay.url, target.name)).history[0].doc_write_failures, 0);
  await replicate(source.name, target.url, { selector: { type: 'cart' } });
  assert.equal((await target.read('/_conflicts/cart')).reason, 'missing_base');
});

test('a missing base is fetched from CouchDB', needsCouchdb, async (t) => {
  const [source, target] = [await couchdb.createDatabase(t), await server.createDatabase()];
  await target.save([RULE]);
  await forkBehindTheBack(source, target);
  await replicate(source.url, target.name);
  assert.equal((await target.read('/cart')).visits, 13);
});

async function pouchLeaves(pouch) {
  const leaves = await pouch.get('cart', { open_revs: 'all' });
  return leaves.map(({ ok }) => ok._rev).sort();
}

test(
  'two replicas and a PouchDB editor converge through a CouchDB that never merges',
  needsCouchdb,
  async (t) => {
    const relay = await couchdb.createDatabase(t);
    const [north, south] = [await server.createDatabase(), await server.createDatabase()];
    const pouch = new PouchDB(freshName(), { adapter: 'memory', deterministic_revs: false });
    async function syncAll() {
      // Both replicas hear of every edit before either's merges go back, so those cross.
      await pouch.replicate.to(relay.url);
      for (const db of [north, south]) await replicate(db.name, relay.url);
      for (const db of [north, south]) await replicate(relay.url, db.name);
      await pouch.replicate.from(relay.url);
    }
    const change = (name, line, round) => (cart) => {
      cart.visits += 1;
      cart.tags.push(`${name}${round}`);
      cart.items[0].qty += 1;
      cart.items.push({ sku: `${name}${round}`, qty: 1 });
      if (round === 0) cart.notes = cart.notes.replace(line, name);
    };

    await north.save([RULE, { ...CART, notes: 'one\n\ntwo\n\nthree', items: [{ sku: 'milk', qty: 0 }] }]);
    await syncAll();
    for (let round = 0; round < 4; round++) {
      await edit(north, change('north', 'one', round));
      await edit(south, change('south', 'two', round));
      const cart = await pouch.get('cart');
      change('pouch', 'three', round)(cart);
      await pouch.put(cart);
      await syncAll();
    }
    await syncAll();
    await syncAll();

    const cart = await pouch.get('cart', { conflicts: true });
    assert.deepEqual(
      [cart._conflicts, cart.visits, cart.tags.length, cart.items.length, cart.items[0].qty, cart.notes],
      [undefined, 12, 12, 13, 12, 'north\n\nsouth\n\npouch'],
    );
    for (const db of [north, south, relay]) {
      assert.deepEqual(await db.read('/cart', { conflicts: true }), cart);
      assert.deepEqual((await db.leaves()).get('cart').sort(), await pouchLeaves(pouch));
    }
  },
);

/** Merges two edits of the winner, `count` times over. */
async function mergeOften(db, count) {
  for (let round = 0; round < count; round++) {
    const { _rev, ...cart } = await db.read('/cart');
    const [generation, parent] = _rev.split('-');
    const side = (digit) => ({
      ...cart,
      visits: cart.visits + 1,
      _revisions: { start: Number(generation) + 1, ids: [generation.padStart(32, digit), parent] },
    });
    await db.save([side('a'), side('b')], { new_edits: false });
  }
}

test("500 merges weigh under 250 kB in the request of PouchDB's first pull", async () => {
  const db = await server.createDatabase();
  await db.save([RULE, CART]);
  await mergeOften(db, 500);
  const docs = (await db.leaves()).get('cart').map((rev) => ({ id: 'cart', rev }));
  const { json, bytes } = await db.post('/_bulk_get?revs=true&latest=true', { docs });
  assert.equal(json.results.filter((result) => result.docs[0].ok).length, 501);
  assert.ok(bytes.length < 250_000, String(bytes.length));
});

/** Every leaf's history, by its revision. */
const histories = (leaves) => Object.fromEntries(leaves.map(({ ok }) => [ok._rev, ok._revisions]));
const ALL_HISTORIES = { open_revs: 'all', revs: true };

test('PouchDB gets a much-merged document whole, on a first pull or a later one', async () => {
  const db = await server.createDatabase();
  await db.save([RULE, CART]);
  const stale = memoryPouch();
  await mergeOften(db, 5);
  await stale.replicate.from(db.url);
  await mergeOften(db, 30);
  for (const pouch of [memoryPouch(), stale]) {
    await pouch.replicate.from(db.url);
    assert.deepEqual(await pouch.get('cart', { conflicts: true }), await db.read('/cart'));
    assert.deepEqual(
      histories(await pouch.get('cart', ALL_HISTORIES)),
      histories(await db.read('/cart', ALL_HISTORIES)),
    );
  }
});

test("CouchDB's replicator gets a much-merged document whole", needsCouchdb, async (t) => {
  const [db, copy] = [await server.createDatabase(), await couchdb.createDatabase(t)];
  await db.save([RULE, CART]);
  for (const count of [5, 30]) {
    await mergeOften(db, count);
    await expectOk(couchdb.post('/_replicate', { source: db.url, target: copy.url }));
  }
  assert.deepEqual(await copy.leaves(), await db.leaves());
  assert.deepEqual(
    histories(await copy.read('/cart', ALL_HISTORIES)),
    histories(await db.read('/cart', ALL_HISTORIES)),
  );
});
