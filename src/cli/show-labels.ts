// Adds people's labels to what `show` prints.
import type { Results } from "../analysis/results.ts";
import { currentLabels } from "../labels/consensus.ts";
import { readLabels } from "../labels/files.ts";
import { correctedFor } from "../labels/sample.ts";
import { resultsRoot } from "../project/root.ts";
import { correctedLines, opinionLines } from "../report/labels/opinions.ts";
import type { Page } from "../report/layout.ts";
import type { Printable } from "./print.ts";

/** `subject` is an attempt's locator, or the results that are shown. */
export function withLabels(shown: Printable, subject: string | readonly Results[]): Printable {
  const all = readLabels(resultsRoot());
  if (all.length === 0) return shown;
  const beside = (fields: object, lines: (page: Page) => string[]): Printable => ({
    view: shown.view,
    data: { ...(shown.data as object), ...fields },
    draw: (page) => [...shown.draw(page), ...lines(page)],
  });
  if (typeof subject !== "string") {
    const corrected = subject.flatMap((results) => correctedFor(results, all) ?? []);
    return beside({ corrected }, (page) => correctedLines(corrected, page));
  }
  const labels = currentLabels(all.filter(({ locator }) => locator === subject)).map(
    ({ assertion, opinion, note, by, at }) => ({ assertion, opinion, note, by, at }),
  );
  return beside({ labels }, (page) => opinionLines(labels, page));
}
