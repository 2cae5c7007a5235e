// What the server knows about the app: its design document, its one user, and the documents to start with.
import { expectOk } from '../../tests/node/harness.js';

const design = {
  _id: '_design/expenses',

  // Nobody stores a balance. It is the sum of the movements, in whatever order they arrived.
  views: {
    balances: {
      map: `function (doc) {
        if (doc.type !== 'movement') return;
        for (const [person, cents] of Object.entries(doc.cents)) emit(person, cents);
      }`,
      reduce: '_sum',
    },
  },

  merge: [
    {
      selector: { type: 'list' },
      fields: { items: { by: 'name' }, 'items.quantity': 'counter', 'items.bought': 'min' },
      otherwise: 'winner',
    },
    // A reversal's id is made from its movement's, so two devices that undo the same one make one document.
    { selector: { type: 'movement' }, otherwise: 'winner' },
  ],

  // Merges are an admin's writes.
  validate_doc_update: `function (doc, old, user) {
    if (user.roles.includes('_admin')) return;
    if (old && old.type === 'movement') throw { forbidden: 'A movement never changes. Reverse it instead.' };
    if (doc.type === 'list' && doc._id === 'list') return;
    if (doc.type !== 'movement') throw { forbidden: 'There are only movements and the list.' };
    const parts = Object.values(doc.cents ?? {});
    if (!parts.every(Number.isSafeInteger) || sum(parts) !== 0) {
      throw { forbidden: 'A movement is in whole cents, and adds up to zero.' };
    }
  }`,
};

const firstDocuments = () => [
  {
    _id: 'movement:campsite',
    type: 'movement',
    title: 'Campsite',
    payer: 'Guide',
    amount: 9000,
    cents: { Driver: -3000, Cook: -3000, Guide: 6000 },
    time: new Date().toISOString(),
  },
  {
    _id: 'list',
    type: 'list',
    editor: 'Server',
    items: [
      { name: 'Bread', quantity: 2, bought: false },
      { name: 'Coffee', quantity: 1, bought: false },
      { name: 'Firewood', quantity: 1, bought: false },
    ],
  },
];

/**
 * Creates the database, which only `member` and the server's admin may use.
 * @param {import('../../tests/node/harness.js').Server} server
 * @param {{name: string, password: string}} member
 */
export async function createDatabase(server, member) {
  await server
    .database('_users')
    .save([{ _id: `org.couchdb.user:${member.name}`, type: 'user', roles: [], ...member }]);
  const db = server.database('expenses');
  await expectOk(db.put());
  await expectOk(db.put('/_security', { members: { names: [member.name] } }));
  await db.save([design, ...firstDocuments()]);
  return db;
}
