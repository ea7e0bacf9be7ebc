import { refuse, selectors } from "./options.ts";
import type { Row } from "./row.ts";
import { peers } from "./rows/peers.ts";

const GROUPS: Record<string, Row[]> = { peers };

export const rowNames = (): string =>
  Object.entries(GROUPS)
    .map(([group, rows]) => `${group}: ${rows.map(({ name }) => name).join(" ")}`)
    .join("\n");

export function chosenRows(): Row[] {
  const all = Object.values(GROUPS).flat();
  if (selectors.length === 0) return all;
  const chosen = selectors.flatMap((word) => {
    const rows = Object.hasOwn(GROUPS, word) ? GROUPS[word] : all.filter(({ name }) => name === word);
    return rows?.length ? rows : refuse(`There is no row or group named ${word}. There are:\n${rowNames()}`);
  });
  return [...new Set(chosen)];
}
