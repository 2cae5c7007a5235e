// The conflict inbox, and merge rules on one server.
import assert from 'node:assert/strict';
import { test } from 'node:test';

import { assertError, expectOk, startServer } from './harness.js';

const server = await startServer({ config: '[chttpd_auth]\niterations = 10\n' });

const RULE = { _id: '_design/merge', merge: [{ selector: { type: 'cart' }, fields: { visits: 'counter' } }] };

/** Writes 1-a, then 2-b and the winner 2-c below it. A `null` base is left out. */
function fork(db, _id, base, loser, winner) {
  const revision = (body, ...ids) => ({ _id, ...body, _revisions: { start: ids.length, ids } });
  const docs = [base && revision(base, 'a'), revision(loser, 'b', 'a'), revision(winner, 'c', 'a')];
  return db.save(docs.filter(Boolean), { new_edits: false });
}

const cart = (fields) => ({ type: 'cart', ...fields });
const files = (texts) => ({
  _attachments: Object.fromEntries(
    Object.entries(texts).map(([name, text]) => [name, { content_type: 'text/plain', data: btoa(text) }]),
  ),
});

async function attachmentTexts(db, id) {
  const { _attachments } = await db.read(`/${id}`, { attachments: true });
  return Object.fromEntries(Object.entries(_attachments).map(([name, { data }]) => [name, atob(data)]));
}

test('a new rule merges every document, though the merges fill several commits', async () => {
  const db = await server.createDatabase();
  const ids = Array.from({ length: 12 }, (_, n) => `cart-${n}`);
  const text = 'x'.repeat(1_000_000);
  for (const id of ids) await fork(db, id, cart({}), cart({ visits: 1 }), cart({ visits: 2, text }));
  await db.save([RULE]);
  assert.equal((await db.read('/_conflicts')).total_rows, 0);
  for (const id of ids) assert.equal((await db.read(`/${id}`)).visits, 3);
});

test('the inbox says why each conflict stands, in pages', async () => {
  const db = await server.createDatabase();
  const validate_doc_update = 'function (doc) { if (doc.visits > 9) throw { forbidden: "too many" }; }';
  await db.save([{ ...RULE, validate_doc_update }]);
  await fork(db, 'a/clash', cart({}), cart({ owner: 1, at: { x: 1 } }), cart({ owner: 2, at: { x: 2 } }));
  await fork(db, 'b', {}, { x: 1 }, { y: 1 });
  await fork(db, 'c', null, cart({ x: 1 }), cart({ y: 1 }));
  await fork(db, 'd', cart({}), cart({ visits: 5 }), cart({ visits: 5 }));
  await fork(db, 'merged', cart({}), cart({ visits: 1 }), cart({ visits: 1 }));
  await fork(db, 'deleted', cart({}), cart({ visits: 1 }), { _deleted: true });

  const revs = ['2-c', '2-b'];
  assert.deepEqual(await db.read('/_conflicts', { limit: 3 }), {
    total_rows: 4,
    rows: [
      { id: 'a/clash', revs, reason: 'clash', fields: ['owner', 'at.x'] },
      { id: 'b', revs, reason: 'no_rule' },
      { id: 'c', revs, reason: 'missing_base', missing: ['1-a'] },
    ],
    next: 'd',
  });
  assert.deepEqual(await db.read('/_conflicts', { start_key: '"d"' }), {
    total_rows: 4,
    rows: [{ id: 'd', revs, reason: 'refused', message: 'forbidden: too many' }],
  });
  assert.equal((await db.read('/_conflicts/a%2Fclash')).reason, 'clash');
  assertError(await db.get('/_conflicts/merged'), 404, 'not_found', 'no_conflict');
  assertError(await db.get('/_conflicts/unknown'), 404, 'not_found', 'missing');
  assertError(await db.get('/_conflicts?limit=-1'), 400, 'query_parse_error');
  assertError(await db.get('/_conflicts?limit=1001'), 400, 'bad_request');
  assertError(await db.get('/_conflicts?start_key=d'), 400, 'query_parse_error');
  assertError(await db.as().get('/_conflicts'), 401, 'unauthorized');
});

test('deleting or purging a side takes a document out of the inbox', async () => {
  const db = await server.createDatabase();
  for (const id of ['a', 'b']) await fork(db, id, {}, { x: 1 }, { x: 2 });
  await expectOk(db.delete('/a?rev=2-b'));
  await expectOk(db.post('/_purge', { b: ['2-c'] }));
  assert.deepEqual(await db.read('/_conflicts'), { total_rows: 0, rows: [] });
});

test('one conflict shows its sides, their ancestor and the differences', async () => {
  const db = await server.createDatabase();
  const bodies = [
    { same: 1, gone: 1, at: { x: 0, y: 0 } },
    { same: 1, gone: 1, at: { x: 1, y: 0 } },
    { same: 1, at: { x: 2, y: 0 }, added: null },
  ];
  await fork(db, 'a', ...bodies);
  assert.deepEqual(await db.read('/_conflicts/a'), {
    id: 'a',
    revs: ['2-c', '2-b'],
    reason: 'no_rule',
    sides: [
      { _id: 'a', _rev: '2-c', ...bodies[2] },
      { _id: 'a', _rev: '2-b', ...bodies[1] },
    ],
    ancestor: { _id: 'a', _rev: '1-a', ...bodies[0] },
    differences: [
      { field: 'at.x', ancestor: 0, sides: { '2-c': 2, '2-b': 1 } },
      { field: 'added', sides: { '2-c': null } },
      { field: 'gone', ancestor: 1, sides: { '2-b': 1 } },
    ],
  });
});

test('a resolution closes every side, unless a leaf has arrived or it is refused', async () => {
  const db = await server.createDatabase();
  await fork(db, 'a', {}, { x: 1 }, { x: 2 });
  const { revs: seen } = await db.read('/_conflicts/a');
  await db.save([{ _id: 'a', _rev: '1-z', x: 3 }], { new_edits: false });
  const validate_doc_update = 'function (doc) { if (doc.x < 0) throw { forbidden: "negative" }; }';
  await db.save([{ _id: '_design/check', validate_doc_update }]);
  const before = await db.leaves();

  const revs = [...seen, '1-z'];
  assertError(await db.post('/_conflicts/a', { revs: seen, pick: '2-b' }), 409, 'conflict');
  assertError(await db.post('/_conflicts/a', { revs, doc: { x: -1 } }), 403, 'forbidden');
  for (const body of [
    { revs },
    { doc: {} },
    { revs, pick: '9-q' },
    { revs, doc: 7 },
    { revs, doc: { _id: 'b' } },
  ])
    assertError(await db.post('/_conflicts/a', body), 400, 'bad_request');
  assert.deepEqual(await db.leaves(), before);

  const reply = await db.post('/_conflicts/a', { revs, doc: { x: 6 } });
  assert.equal(reply.status, 201);
  assert.deepEqual(await db.read('/a', { conflicts: true }), { _id: 'a', _rev: reply.json.rev, x: 6 });
  assertError(await db.post('/_conflicts/a', { revs, doc: { x: 6 } }), 409, 'conflict');
});

test('a resolution may delete the document, and a member may not resolve a design document', async () => {
  const db = await server.createDatabase();
  await expectOk(db.put('/_security', {}));
  for (const id of ['a', '_design/a']) await fork(db, id, {}, { x: 1 }, { x: 2 });
  const body = { revs: ['2-b', '2-c'], doc: { _deleted: true } };
  assertError(await db.as().post('/_conflicts/_design/a', body), 401, 'unauthorized');
  await expectOk(db.as().post('/_conflicts/a', body));
  assertError(await db.get('/a'), 404, 'not_found', 'deleted');
});

test("a resolution keeps any side's attachments", async () => {
  const db = await server.createDatabase();
  for (const id of ['picked', 'mixed'])
    await fork(db, id, {}, files({ both: 'loser', b: 'B' }), files({ both: 'winner', c: 'C' }));
  const { revs, sides, differences } = await db.read('/_conflicts/mixed');
  assert.deepEqual(
    differences.map(({ field }) => field),
    ['_attachments.both', '_attachments.c', '_attachments.b'],
  );
  await expectOk(db.post('/_conflicts/picked', { revs, pick: '2-b' }));
  assert.deepEqual(await attachmentTexts(db, 'picked'), { both: 'loser', b: 'B' });

  const _attachments = {
    both: sides[1]._attachments.both,
    c: { stub: true },
    ...files({ d: 'D' })._attachments,
  };
  const unknown = { _attachments: { e: { stub: true } } };
  assertError(await db.post('/_conflicts/mixed', { revs, doc: unknown }), 412, 'missing_stub');
  await expectOk(db.post('/_conflicts/mixed', { revs, doc: { _attachments } }));
  assert.deepEqual(await attachmentTexts(db, 'mixed'), { both: 'loser', c: 'C', d: 'D' });
});

test('attachments merge by name', async () => {
  const db = await server.createDatabase();
  await db.save([RULE]);
  const large = 'x'.repeat(100_000);
  const base = cart(files({ kept: 'k', changed: 'old', removed: 'r' }));
  const loser = cart(files({ kept: 'k', changed: 'new', large }));
  await fork(db, 'a', base, loser, cart(files({ kept: 'k', changed: 'old', removed: 'r', added: 'a' })));
  assert.deepEqual(await attachmentTexts(db, 'a'), { added: 'a', changed: 'new', kept: 'k', large });
  // A peer that holds the winner must be sent what came from the loser.
  const { _attachments: sent } = await db.read('/a', { atts_since: ['2-c'] });
  assert.deepEqual([sent.changed.data, sent.large.data], [btoa('new'), btoa(large)]);

  await fork(db, 'b', base, loser, cart(files({ kept: 'k', changed: 'other' })));
  assert.deepEqual((await db.read('/_conflicts/b')).fields, ['_attachments.changed']);
});

test('a rule settles what already stands, and single writes merge before they are answered', async () => {
  const db = await server.createDatabase();
  await fork(db, 'a', cart({ visits: 1 }), cart({ visits: 2 }), cart({ visits: 3 }));
  const malformed = { merge: [{ selector: {}, fields: { visits: 'sum' } }] };
  assertError(
    await db.put('/_design/merge', malformed),
    400,
    'invalid_design_doc',
    /merge\[0\]\.fields\.visits/,
  );
  await expectOk(db.put('/_design/merge', RULE));
  assert.equal((await db.read('/a')).visits, 4);

  await expectOk(
    db.put('/a?new_edits=false', cart({ visits: 11, _revisions: { start: 2, ids: ['d', 'a'] } })),
  );
  assert.equal((await db.read('/a')).visits, 14);

  await fork(db, 'b', cart({}), cart({ visits: 1, owner: 1 }), cart({ visits: 1, owner: 2 }));
  await expectOk(db.put('/b', cart({ _rev: '2-c', visits: 1, owner: 1 })));
  assert.equal((await db.read('/b')).visits, 2);
});

test('the first rule that matches both leaves applies, and a tombstone passes the same filters', async () => {
  const db = await server.createDatabase();
  const merge = [
    { selector: { open: true }, fields: { visits: 'min' } },
    { selector: { type: 'cart' }, fields: { visits: 'max' } },
  ];
  await db.save([{ _id: '_design/merge', merge }]);
  await fork(db, 'a', cart({ open: true }), cart({ open: true, visits: 1 }), cart({ visits: 2 }));
  assert.equal((await db.read('/a')).visits, 2);
  const { results } = await expectOk(
    db.post('/_changes?filter=_selector&style=all_docs', { selector: cart({}) }),
  );
  assert.equal(results[0].changes.length, 2);
});
