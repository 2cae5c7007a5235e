// Money is recorded as movements, which never change. Two devices cannot conflict over one, and a balance is their sum.

export const PEOPLE = ['Driver', 'Cook', 'Guide'] as const;
export type Person = (typeof PEOPLE)[number];
export type Balances = Record<Person, number>;

export interface Movement {
  _id: string;
  type: 'movement';
  title: string;
  payer: Person;
  /** In cents. */
  amount: number;
  /** What it adds to each balance. These add up to zero. */
  cents: Balances;
  time: string;
  /** The id of the movement that this one undoes. */
  reverses?: string;
}

export const byPerson = (centsOf: (person: Person) => number) =>
  Object.fromEntries(PEOPLE.map((person) => [person, centsOf(person)])) as Balances;

/** Shared equally. The payer bears the odd cents. */
export function expense(title: string, payer: Person, amount: number): Movement {
  const share = Math.floor(amount / PEOPLE.length);
  return {
    _id: `movement:${crypto.randomUUID()}`,
    type: 'movement',
    title,
    payer,
    amount,
    cents: byPerson((person) => (person === payer ? share * (PEOPLE.length - 1) : -share)),
    time: new Date().toISOString(),
  };
}

/** Its id is the same on every device, so that it counts once however many of them undo the movement. */
export const reversal = ({ _id, title, payer, amount, cents }: Movement): Movement => ({
  _id: `${_id}:reversal`,
  type: 'movement',
  title,
  payer,
  amount: -amount,
  cents: byPerson((person) => -cents[person]),
  time: new Date().toISOString(),
  reverses: _id,
});

export const balancesOf = (movements: Movement[]) =>
  byPerson((person) => movements.reduce((sum, { cents }) => sum + cents[person], 0));

const euros = new Intl.NumberFormat('en', { style: 'currency', currency: 'EUR' });
export const format = (cents: number) => euros.format(cents / 100).replace('-', '−');
