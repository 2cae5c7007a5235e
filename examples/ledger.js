// A ledger never stores a balance. Each movement is one document that is never edited, so a sync delivers
// both sides of a transfer or neither, and a view adds them up.
export const ledgerDesign = {
  _id: '_design/ledger',
  views: {
    balances: {
      map: `function (doc) {
        if (doc.type === 'opening') emit(doc.account, doc.amount);
        if (doc.type === 'transfer') {
          emit(doc.from, -doc.amount);
          emit(doc.to, doc.amount);
        }
      }`,
      reduce: '_sum',
    },
  },
};

const VIEW = '/_design/ledger/_view/balances';

/** @typedef {import('../tests/node/harness.js').Database} Database */

/** @param {Database} db @returns {Promise<Record<string, number>>} */
export async function balances(db) {
  /** @type {{rows: {key: string, value: number}[]}} */
  const { rows } = await db.read(VIEW, { group: true });
  return Object.fromEntries(rows.map(({ key, value }) => [key, value]));
}

/** @param {Database} db @returns {Promise<number>} */
export async function total(db) {
  const { rows } = await db.read(VIEW);
  return rows[0].value;
}
