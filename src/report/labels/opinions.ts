import type { Opinion } from "../../labels/label.ts";
import type { Corrected } from "../../labels/sample.ts";
import { formatPercent, plural } from "../../text/format.ts";
import { formatInterval, formatTime } from "../figures.ts";
import { hanging, limit, type Page, wrap } from "../layout.ts";

export function opinionLines(labels: readonly Opinion[], page: Page): string[] {
  const lines = labels.flatMap(({ assertion, opinion, note, by, at }) => {
    const text = `${assertion ?? "the whole attempt"} · ${by}, ${formatTime(new Date(at).toISOString())}${note ? `\n${note}` : ""}`;
    return hanging(`  ${opinion}  `, text, page.width, limit(page, 6));
  });
  return lines.length > 0 ? ["", "Labels", ...lines] : [];
}

export function correctedLines(all: readonly Corrected[], { width }: Page): string[] {
  return all.flatMap(({ experimentId, value, interval, of, attempts, sampled }) => {
    const figure = `${formatPercent(value)} (${formatInterval(interval)})`;
    const proviso = sampled ? "" : " That holds only if they were picked at random, as by: niceeval label --sample 20";
    return [
      "",
      ...wrap(
        `Corrected by ${plural(of, "label")}, the pass rate of ${experimentId} is ${figure} over ${plural(attempts, "measured attempt")}.${proviso}`,
        width,
      ),
    ];
  });
}
