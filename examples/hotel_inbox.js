// A merge rule cannot give one room to two guests. The conflict stands, and waits in the inbox.
//
//   scripts/build && node examples/hotel_inbox.js
import assert from 'node:assert/strict';

import { startReplica, sync } from './replicas.js';

const [lobby, website] = await Promise.all([startReplica(), startReplica()]);

// The rule says how to merge `requests`. About `guest` it rightly says nothing.
await lobby.save([
  { _id: '_design/merge', merge: [{ selector: { type: 'room' }, fields: { requests: 'set' } }] },
  { _id: 'room-101', type: 'room', guest: null, requests: [] },
]);
await sync(lobby, website);

await lobby.save([{ ...(await lobby.read('/room-101')), guest: 'walk-in', requests: ['cot'] }]);
await website.save([{ ...(await website.read('/room-101')), guest: 'online', requests: ['late arrival'] }]);
await sync(lobby, website);

const [row] = (await lobby.read('/_conflicts')).rows;
console.log(`${row.id} is in the inbox: ${row.reason} on ${row.fields}.`);

// A person looks at both sides, and keeps the guest who is already there.
const { revs, sides } = await lobby.read(`/_conflicts/${row.id}`);
const walkIn = sides.find((/** @type {any} */ side) => side.guest === 'walk-in');
await lobby.post(`/_conflicts/${row.id}`, { revs, pick: walkIn._rev });
await sync(lobby, website);

assert.equal((await website.read('/_conflicts')).total_rows, 0);
console.log(`The website agrees: the ${(await website.read('/room-101')).guest} guest has the room.`);
