import type { Label } from "./label.ts";

const targetOf = ({ locator, assertion }: Label): string => JSON.stringify([locator, assertion]);

/** Each person's latest label of each attempt or assertion. A merge may have put lines in any order. */
export function currentLabels(labels: readonly Label[]): Label[] {
  const oldestFirst = labels.toSorted((a, b) => Date.parse(a.at) - Date.parse(b.at));
  return [...new Map(oldestFirst.map((label) => [targetOf(label) + label.by.toLowerCase(), label])).values()];
}

/** One label for each attempt or assertion, with the opinion of most people. `split` holds those where they are tied. */
export function consensusOf(labels: readonly Label[]): { agreed: Label[]; split: Label[] } {
  const agreed: Label[] = [];
  const split: Label[] = [];
  for (const same of Map.groupBy(currentLabels(labels), targetOf).values()) {
    const { pass = [], fail = [] } = Object.groupBy(same, ({ opinion }) => opinion);
    (pass.length === fail.length ? split : agreed).push((pass.length > fail.length ? pass : fail).at(-1) as Label);
  }
  return { agreed, split };
}
