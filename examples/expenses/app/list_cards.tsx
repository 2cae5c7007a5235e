import { quantityOf, withItem, type Item, type List } from './list';
import type { Merge } from './merges';
import type { Replica } from './replica';

const more = (item: Item) => ({ quantity: quantityOf(item) + 1, bought: false });
const fewer = (item: Item) => ({ quantity: Math.max(item.quantity - 1, 0) });
const toggled = (item: Item) => ({ bought: !item.bought });

export function ListCard({ replica }: { replica: Replica }) {
  const { list } = replica.state;
  const edit = (name: string, change: (item: Item) => Partial<Item>) =>
    replica.editList((items) => withItem(items, name, change));
  return (
    <section aria-labelledby="list">
      <header>
        <h2 id="list">Shopping list</h2>
        <p>One shared document</p>
      </header>
      <form
        onSubmit={(event) => {
          event.preventDefault();
          edit(String(new FormData(event.currentTarget).get('name')).trim(), more);
          event.currentTarget.reset();
        }}
      >
        <input name="name" aria-label="Item" placeholder="Item" required pattern=".*\S.*" maxLength={40} />
        <button aria-label="Add item" disabled={!list}>
          Add
        </button>
      </form>
      <ul>
        {list?.items.map((item) => (
          <li key={item.name}>
            <label class="name">
              <input type="checkbox" checked={item.bought} onChange={() => edit(item.name, toggled)} />
              <span>{item.name}</span>
            </label>
            <button
              class="step"
              aria-label={`Less ${item.name}`}
              disabled={item.quantity < 1}
              onClick={() => edit(item.name, fewer)}
            >
              −
            </button>
            <b class="quantity">{quantityOf(item)}</b>
            <button class="step" aria-label={`More ${item.name}`} onClick={() => edit(item.name, more)}>
              +
            </button>
          </li>
        ))}
      </ul>
    </section>
  );
}

function describe(list: List, name: string) {
  const item = list.items.find((each) => each.name === name);
  return item ? `${item.bought ? '✓ ' : ''}${quantityOf(item)}` : '–';
}

export function MergeCard({ merge: { base, sides, result } }: { merge: Merge }) {
  const isChanged = (list: List, name: string) => describe(list, name) !== describe(base, name);
  const names = result.items
    .map(({ name }) => name)
    .filter((name) => sides.some((side) => isChanged(side, name)));
  return (
    <section class="wide merge" aria-labelledby="merge">
      <header>
        <h2 id="merge">Conflict merged</h2>
        <p>The merge rule kept both sides' edits</p>
      </header>
      <table>
        <thead>
          <tr>
            {['Item', 'Before', ...sides.map(({ editor }) => editor), 'Merged'].map((heading) => (
              <th scope="col">{heading}</th>
            ))}
          </tr>
        </thead>
        <tbody>
          {names.map((name) => (
            <tr key={name}>
              <th scope="row">{name}</th>
              {[base, ...sides, result].map((list) => (
                <td class={isChanged(list, name) ? 'changed' : ''}>{describe(list, name)}</td>
              ))}
            </tr>
          ))}
        </tbody>
      </table>
    </section>
  );
}
