// Three devices edit one shopping list while offline, and a merge rule puts their edits together.
//
//   scripts/build && node examples/shopping_list.js
import assert from 'node:assert/strict';

import { startReplica, sync } from './replicas.js';

const [phone, tablet, laptop] = await Promise.all([startReplica(), startReplica(), startReplica()]);

await phone.save([
  {
    _id: '_design/merge',
    merge: [
      {
        selector: { type: 'list' },
        fields: { items: { by: 'name' }, 'items.quantity': 'counter', shops: 'set', notes: 'text' },
      },
    ],
  },
  {
    _id: 'groceries',
    type: 'list',
    items: [
      { name: 'milk', quantity: 1 },
      { name: 'bread', quantity: 1 },
    ],
    shops: ['market'],
    notes: 'Go on Friday.\n\nTake bags.',
  },
]);
await sync(phone, tablet);
await sync(phone, laptop);

/** @param {typeof phone} device @param {(list: any) => void} change */
async function edit(device, change) {
  const list = await device.read('/groceries');
  change(list);
  await device.save([list]);
}

// Offline. Two of them each want one more bottle of milk.
await edit(phone, (list) => {
  list.items[0].quantity += 1;
  list.notes = list.notes.replace('Friday', 'Saturday');
});
await edit(tablet, (list) => {
  list.items[0].quantity += 1;
  list.items.push({ name: 'eggs', quantity: 6 });
  list.shops.push('bakery');
});
await edit(laptop, (list) => {
  list.items.splice(1, 1);
  list.shops.push('dairy');
  list.notes += '\nReturn the bottles.';
});

// There is no server in charge: whichever device sees two versions merges them.
await sync(phone, tablet);
await sync(tablet, laptop);
await sync(laptop, phone);

const list = await phone.read('/groceries');
for (const device of [phone, tablet, laptop]) {
  assert.deepEqual(await device.read('/groceries'), list);
  assert.equal((await device.read('/_conflicts')).total_rows, 0);
}
console.log('All three devices have this list, and no conflict:');
for (const { name, quantity } of list.items) console.log(`  ${quantity} ${name}`);
console.log(`  Shops: ${list.shops.sort().join(', ')}`);
console.log(`  Notes: ${list.notes.replace(/\n+/g, ' ')}`);
