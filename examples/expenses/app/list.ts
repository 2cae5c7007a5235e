// The shopping list is one document that everybody edits, so it does conflict. The server's merge rule settles that.

export interface Item {
  name: string;
  quantity: number;
  bought: boolean;
}

export interface List {
  _id: 'list';
  type: 'list';
  /** The device that made this revision. */
  editor: string;
  items: Item[];
}

/** Two devices that each take one off the last can leave a counter below zero. */
export const quantityOf = (item: Item) => Math.max(item.quantity, 0);

/** Changes the item of that name, adding it first if it is new. */
export function withItem(items: Item[], name: string, change: (item: Item) => Partial<Item>): Item[] {
  const all = items.some((item) => item.name === name)
    ? items
    : [...items, { name, quantity: 0, bought: false }];
  return all.map((item) => (item.name === name ? { ...item, ...change(item) } : item));
}
