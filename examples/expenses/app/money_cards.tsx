import { balancesOf, expense, format, PEOPLE, reversal, type Movement, type Person } from './money';
import type { Replica } from './replica';

const tone = (cents: number) => (cents > 0 ? 'owed' : cents < 0 ? 'owes' : '');

export function BalancesCard({ replica }: { replica: Replica }) {
  const { movements, serverBalances } = replica.state;
  const balances = balancesOf(movements);
  const agrees = PEOPLE.every((person) => serverBalances?.[person] === balances[person]);
  return (
    <section class="wide" aria-labelledby="balances">
      <header>
        <h2 id="balances">Balances</h2>
        <p class={agrees ? 'owed' : ''}>{agrees ? '✓ The server agrees' : 'As far as this device knows'}</p>
      </header>
      <dl>
        {PEOPLE.map((person) => (
          <div key={person}>
            <dt>{person}</dt>
            <dd class={tone(balances[person])}>{format(balances[person])}</dd>
          </div>
        ))}
      </dl>
    </section>
  );
}

function MovementRow({ movement, undo }: { movement: Movement; undo?: () => void }) {
  const { title, payer, amount, reverses } = movement;
  return (
    <li>
      <span class="name">
        {reverses ? `Undone: ${title}` : title}
        <small>{reverses ? `Back to ${payer}` : `${payer} paid`}</small>
      </span>
      {undo && (
        <button class="quiet" aria-label={`Undo ${title}`} onClick={undo}>
          Undo
        </button>
      )}
      <b>{format(amount)}</b>
    </li>
  );
}

export function MovementsCard({ replica, payer }: { replica: Replica; payer?: Person }) {
  const { movements } = replica.state;
  const undone = new Set(movements.map(({ reverses }) => reverses));

  function add(form: HTMLFormElement) {
    const fields = new FormData(form);
    const cents = Math.round(Number(fields.get('amount')) * 100);
    void replica.record(expense(String(fields.get('title')).trim(), fields.get('payer') as Person, cents));
    form.reset();
  }

  return (
    <section aria-labelledby="expenses">
      <header>
        <h2 id="expenses">Expenses</h2>
        <p>Split three ways</p>
      </header>
      <form
        onSubmit={(event) => {
          event.preventDefault();
          add(event.currentTarget);
        }}
      >
        <input
          class="whole"
          name="title"
          aria-label="What for"
          placeholder="What for"
          required
          pattern=".*\S.*"
          maxLength={60}
        />
        <input
          name="amount"
          aria-label="Amount"
          placeholder="€"
          type="number"
          required
          min="0.01"
          max="100000"
          step="0.01"
        />
        <select name="payer" aria-label="Paid by">
          {[...new Set([payer ?? PEOPLE[0], ...PEOPLE])].map((person) => (
            <option key={person}>{person}</option>
          ))}
        </select>
        <button aria-label="Add expense">Add</button>
      </form>
      <ul>
        {movements.map((movement) => (
          <MovementRow
            key={movement._id}
            movement={movement}
            undo={
              movement.reverses || undone.has(movement._id)
                ? undefined
                : () => void replica.record(reversal(movement))
            }
          />
        ))}
      </ul>
    </section>
  );
}
