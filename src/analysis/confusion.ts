// What `t.classify` recorded over a run, as a confusion matrix with precision, recall and F1.
import type { AttemptResult } from "../model/attempt.ts";
import { meanOf, sum } from "./statistics/rates.ts";

export interface ClassFigures {
  label: string;
  /** The number of cases that wanted it. */
  cases: number;
  /** Null where the agent never gave it. */
  precision: number | null;
  recall: number;
  f1: number;
}

export interface Confusion {
  name: string;
  cases: number;
  accuracy: number;
  /** Means over the classes that some case wanted. One that the agent never gave has a precision of 0 here. */
  precision: number;
  recall: number;
  f1: number;
  /** The commonest first. */
  classes: ClassFigures[];
  /** A row for each class as wanted, and a column for each as given. The last column is any other answer, or none. */
  matrix: number[][];
}

/** By name, then by the class that was wanted, then by the class that was given. */
export type CaseCounts = Map<string, Map<string, Map<string | null, number>>>;

export function addCases(counts: CaseCounts, { classes }: AttemptResult): void {
  for (const [name, cases] of classes ? Object.entries(classes) : []) {
    for (const { got, want } of cases) {
      const row = counts.getOrInsertComputed(name, () => new Map()).getOrInsertComputed(want, () => new Map());
      row.set(got, (row.get(got) ?? 0) + 1);
    }
  }
}

/** The matrix grows with the square of this. The means still cover every class. */
const MOST_CLASSES = 50;

function confusionOf(name: string, rows: Map<string, Map<string | null, number>>): Confusion {
  const given = new Map<string | null, number>();
  for (const row of rows.values()) for (const [got, count] of row) given.set(got, (given.get(got) ?? 0) + count);
  const right = (label: string): number => rows.get(label)?.get(label) ?? 0;
  const all = [...rows]
    .map(([label, row]): ClassFigures => {
      const [cases, said] = [sum([...row.values()]), given.get(label) ?? 0];
      const precision = said > 0 ? right(label) / said : null;
      return { label, cases, precision, recall: right(label) / cases, f1: (2 * right(label)) / (cases + said) };
    })
    .sort((a, b) => b.cases - a.cases || (a.label < b.label ? -1 : 1));
  const mean = (figure: "precision" | "recall" | "f1"): number => meanOf(all.map((each) => each[figure] ?? 0)) ?? 0;
  const cases = sum(all.map((each) => each.cases));
  const classes = all.slice(0, MOST_CLASSES);
  const matrix = classes.map((wanted) => {
    const cells = classes.map(({ label }) => rows.get(wanted.label)?.get(label) ?? 0);
    return [...cells, wanted.cases - sum(cells)];
  });
  const accuracy = sum([...rows.keys()].map(right)) / cases;
  return {
    name,
    cases,
    accuracy,
    precision: mean("precision"),
    recall: mean("recall"),
    f1: mean("f1"),
    classes,
    matrix,
  };
}

export function confusions(counts: CaseCounts): Confusion[] {
  return [...counts].sort(([a], [b]) => (a < b ? -1 : 1)).map(([name, rows]) => confusionOf(name, rows));
}
