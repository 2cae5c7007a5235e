// Two desks book the hotel's last room while they cannot reach each other.
//
//   scripts/build && node examples/hotel.js
import assert from 'node:assert/strict';

import { startReplica, sync } from './replicas.js';

const [lobby, website] = await Promise.all([startReplica(), startReplica()]);

await lobby.save([{ _id: 'room-101', guest: null }]);
await sync(lobby, website);

// Apart, each sees a free room and books it. Both writes succeed.
await lobby.save([{ ...(await lobby.read('/room-101')), guest: 'walk-in' }]);
await website.save([{ ...(await website.read('/room-101')), guest: 'online' }]);

// After a sync, both pick the same winner without talking it over, and both keep the loser.
await sync(lobby, website);

/** @param {typeof lobby} desk */
async function bookings(desk) {
  const { _conflicts, ...winner } = await desk.read('/room-101', { conflicts: true });
  const loser = await desk.read('/room-101', { rev: _conflicts[0] });
  return { winner, loser };
}

const { winner, loser } = await bookings(lobby);
assert.deepEqual(await bookings(website), { winner, loser });
console.log(`Both desks: the ${winner.guest} guest has the room, and the ${loser.guest} booking conflicts.`);

// The app resolves it: the other guest goes on the waiting list, and the losing revision is deleted.
await lobby.save([
  { ...winner, waiting: [loser.guest] },
  { _id: loser._id, _rev: loser._rev, _deleted: true },
]);
await sync(lobby, website);

const resolved = await website.read('/room-101', { conflicts: true });
assert.deepEqual(resolved, await lobby.read('/room-101'));
assert.equal(resolved._conflicts, undefined);
console.log(
  `Both desks: the ${resolved.guest} guest has the room, and the ${resolved.waiting} guest is waiting.`,
);
