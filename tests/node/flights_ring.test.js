import assert from 'node:assert/strict';
import { test } from 'node:test';

import { expectOk, startServer } from './harness.js';
import { dataset } from './harness/datasets.js';

const MILES = {
  _id: '_design/miles',
  views: {
    net: {
      map: 'function (doc) { emit(doc.destination, doc.distance); emit(doc.origin, -doc.distance); }',
      reduce: '_sum',
    },
  },
};

/** Generation as a number, then the hash as text. */
const byRank = (a, b) => parseInt(a._rev) - parseInt(b._rev) || (a._rev < b._rev ? -1 : 1);

function netMiles(flights) {
  const net = new Map();
  for (const { origin, destination, distance } of flights) {
    net.set(destination, (net.get(destination) ?? 0) + distance);
    net.set(origin, (net.get(origin) ?? 0) - distance);
  }
  return net;
}

test('20,000 flights, split over three servers and edited on each, converge in a ring', async () => {
  const flights = dataset('flights-20k.json').map((flight, n) => ({ _id: `flight-${n}`, ...flight }));
  assert.equal(flights.length, 20_000);
  const servers = await Promise.all([startServer(), startServer(), startServer()]);
  const replicas = await Promise.all(servers.map((server) => server.createDatabase()));

  // The leaves that the writes imply, by id, kept without asking any server.
  const leaves = new Map(flights.map(({ _id }) => [_id, []]));
  async function write(db, docs) {
    const rows = await db.save(docs);
    return docs.map((doc, n) => {
      const saved = { ...doc, _rev: rows[n].rev };
      leaves.set(doc._id, [...leaves.get(doc._id).filter(({ _rev }) => _rev !== doc._rev), saved]);
      return saved;
    });
  }
  async function goRoundTwice() {
    for (const from of [0, 1, 2, 0, 1, 2]) {
      const job = { source: replicas[from].url, target: replicas[(from + 1) % 3].url };
      await expectOk(servers[from].post('/_replicate', job));
    }
  }
  const every = (step, docs) => docs.filter((_, n) => n % step === 0);

  await replicas[0].save([MILES]);
  for (const [part, db] of replicas.entries()) {
    const own = await write(db, every(3, flights.slice(part)));
    await write(
      db,
      every(10, own).map((flight) => ({ ...flight, distance: flight.distance + 7 })),
    );
  }
  await goRoundTwice();

  // Now each edits flights that the others edit too: two divert them, and the third cancels them.
  const shared = [...leaves.values()].map(([flight]) => flight);
  await write(
    replicas[0],
    every(20, shared).map((flight) => ({ ...flight, destination: 'ORD' })),
  );
  await write(
    replicas[1],
    every(30, shared).map((flight) => ({ ...flight, origin: 'ATL' })),
  );
  await write(
    replicas[2],
    every(50, shared).map(({ _id, _rev }) => ({ _id, _rev, _deleted: true })),
  );
  await goRoundTwice();

  const winners = [...leaves.values()].flatMap((all) =>
    all
      .filter((leaf) => !leaf._deleted)
      .sort(byRank)
      .slice(-1),
  );
  assert.equal(winners.length, 20_000 - 133, 'only cancellations that met no edit remove a flight');
  const first = await replicas[0].leaves();
  for (const [id, all] of leaves)
    assert.deepEqual([...first.get(id)].sort(), all.map(({ _rev }) => _rev).sort());
  for (const db of replicas) {
    assert.deepEqual(await db.leaves(), first);
    const { rows } = await db.read('/_design/miles/_view/net', { group: true });
    assert.deepEqual(new Map(rows.map(({ key, value }) => [key, value])), netMiles(winners));
  }
});
