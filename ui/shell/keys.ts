// Keys act on the markup, so that no page needs code for them: `data-key` is clicked, `data-row` is stepped through.

export const KEYS: [keys: string[], action: string][] = [
  [["1", "2", "3", "4", "5"], "Experiments, Runs, Compare, Traces, Evals"],
  [["/"], "Search this page"],
  [["j", "k"], "Next and previous row"],
  [["h", "l"], "Left and right in a row"],
  [["Enter"], "Open"],
  [["[", "]"], "Previous and next tab"],
  [["c"], "Copy the fix prompt"],
  [["r"], "Markdown or raw text"],
  [["p", "f"], "In a review: pass or fail, and go on"],
  [["n", "b"], "In a review: next and back"],
  [["a"], "In a review: write a note"],
  [["v"], "In a review: hide the verdicts"],
  [["t"], "Light or dark"],
  [["Esc"], "Leave the search, or close this"],
  [["?"], "These keys"],
];

const ARROWS: Record<string, string> = { ArrowDown: "j", ArrowUp: "k", ArrowLeft: "h", ArrowRight: "l" };

const all = (selector: string, within: ParentNode = document): HTMLElement[] => [
  ...within.querySelectorAll<HTMLElement>(selector),
];

/** A row with no link or button takes the focus itself. */
function stopsOf(row: HTMLElement): HTMLElement[] {
  const stops = all("a, button", row);
  return stops.length > 0 || !row.hasAttribute("tabindex") ? stops : [row];
}

function move(rowStep: number, stopStep: number): void {
  const rows = all("[data-row]").filter((row) => stopsOf(row).length > 0);
  const focused = document.activeElement as HTMLElement;
  const current = focused.closest<HTMLElement>("[data-row]");
  const within = focused.closest(".virtual") ?? document.body;
  const isInView = (candidate: HTMLElement): boolean =>
    within.contains(candidate) &&
    candidate.getBoundingClientRect().top >=
      Math.max(0, candidate.closest(".virtual")?.getBoundingClientRect().top ?? 0);
  const row = current ? rows[rows.indexOf(current) + rowStep] : rows.find(isInView);
  if (!row) return;
  const stops = stopsOf(row);
  const column = current ? stopsOf(current).indexOf(focused) + stopStep : 0;
  stops[Math.max(0, Math.min(column, stops.length - 1))]?.focus({ preventScroll: true });
  document.activeElement?.scrollIntoView({ block: "nearest", inline: "nearest" });
}

function switchTab(step: number): void {
  const tabs = all(".tabs a");
  tabs.at((tabs.findIndex((tab) => tab.ariaCurrent === "page") + step) % tabs.length)?.click();
}

const ACTIONS: Record<string, () => void> = {
  j: () => move(1, 0),
  k: () => move(-1, 0),
  h: () => move(0, -1),
  l: () => move(0, 1),
  "[": () => switchTab(-1),
  "]": () => switchTab(1),
  "/": () => all("input[type=search]")[0]?.focus(),
};

export function onKey(event: KeyboardEvent): void {
  const target = event.target as HTMLElement;
  if ((event.ctrlKey || event.metaKey || event.altKey) && !event.getModifierState("AltGraph")) return;
  if (target.matches("input, select, textarea")) {
    if (event.key === "Escape") target.blur();
    if (event.key === "Enter" && target.matches("input")) {
      event.preventDefault();
      const first = target.closest("section")?.querySelector<HTMLElement>("[data-row]");
      if (first) stopsOf(first)[0]?.focus();
    }
    return;
  }
  const key = (target.closest("[data-row]") && ARROWS[event.key]) || event.key;
  const keyed = all("[data-key]").find((element) => element.dataset.key === key);
  const action = ACTIONS[key] ?? keyed?.click.bind(keyed);
  if (!action) return;
  event.preventDefault();
  action();
}
