import type { Store } from "./connection.ts";

export type Value = string | number | null;

/** One statement for so many rows is quicker than one for each. */
const AT_ONCE = 32;

/** Gives a function that inserts a row for each item. `insert` ends in `VALUES`, and `addValues` fills the places of `row`. */
export function manyRows<Item>(
  insert: string,
  row: string,
): (store: Store, items: readonly Item[], addValues: (values: Value[], item: Item) => void) => void {
  const one = `${insert} ${row}`;
  const many = one + `, ${row}`.repeat(AT_ONCE - 1);
  return (store, items, addValues) => {
    for (let next = 0; next < items.length; ) {
      const count = items.length - next >= AT_ONCE ? AT_ONCE : 1;
      const values: Value[] = [];
      for (const end = next + count; next < end; next++) addValues(values, items[next] as Item);
      store.query(count === 1 ? one : many).run(...values);
    }
  };
}
