import { LOCATOR_SPACE } from "../../model/locator.ts";
import type { Store } from "./connection.ts";

/** The first of `count` consecutive locators that are free. It is random, so that stores can be joined. */
export function freeLocators(store: Store, count: number): number {
  for (;;) {
    const first = Math.floor(Math.random() * (LOCATOR_SPACE - count));
    if (!store.query("SELECT 1 FROM attempts WHERE locator BETWEEN ? AND ?").get(first, first + count)) return first;
  }
}
