import { formatCount } from "../text/format.ts";
import type { InvocationEvent, Listener, RecordedSlot } from "./events.ts";
import { asideLines, closingLines, explainer, isProblem, slotLine, startLine } from "./run-text.ts";
import { oneLine } from "./text.ts";

const WIDTH = 100;
const HEARTBEAT_MS = 30_000;
/** In a larger run, only what did not pass gets a line, and only so many of those. */
const MOST_LISTED = 200;

/** The output of `exp` where there is no terminal: lines that are only ever appended. */
export function plainOutput(command: string): Listener {
  let start: Extract<InvocationEvent, { type: "start" }>;
  let explain: (slot: RecordedSlot) => string[];
  let firstProblem: RecordedSlot | undefined;
  let heartbeat: Timer | undefined;
  let lastLine = "";
  let standing = "";
  let done = 0;
  let problems = 0;

  function print(lines: string[]): void {
    if (lines.length === 0) return;
    console.log(lines.join("\n"));
    lastLine = lines.at(-1) ?? "";
    heartbeat?.refresh();
  }

  return (event) => {
    if (event.type === "start") {
      start = event;
      explain = explainer(event, WIDTH);
      print([startLine(event)]);
      heartbeat = setTimeout(
        () => print([`… ${formatCount(done)} of ${formatCount(start.total)} done${standing}`]),
        HEARTBEAT_MS,
      );
    } else if (event.type === "recorded") {
      if (!event.overturned) done++;
      if (isProblem(event.slot)) {
        firstProblem ??= event.slot;
        if (++problems <= MOST_LISTED) print(explain(event.slot));
      } else if (start.total <= MOST_LISTED) print([slotLine(event.slot, start)]);
    } else if (event.type === "rehearsed") print(event.lines(WIDTH));
    else if (event.type === "status") standing = `. ${oneLine(event.text, WIDTH)}`;
    else if (event.type === "progress") {
      if (event.locator === undefined) console.error(oneLine(event.message, WIDTH));
    } else if (event.type === "warning" || event.type === "stopped" || event.type === "print") {
      console.error(asideLines(event, WIDTH).join("\n"));
    } else if (event.type === "end") {
      clearTimeout(heartbeat);
      heartbeat = undefined;
      if (problems > MOST_LISTED)
        print([`… and ${formatCount(problems - MOST_LISTED)} more: niceeval show --run latest --failed`]);
      print([
        ...(lastLine === "" || event.runs.length === 0 ? [] : [""]),
        ...closingLines(event, firstProblem, command, WIDTH),
      ]);
    }
  };
}
