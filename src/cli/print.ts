import { isatty } from "node:tty";
import { showDocument } from "../analysis/overview.ts";
import { shellWord } from "../analysis/shell-word.ts";
import { CUT, name, type Page } from "../report/layout.ts";

export interface PrintFlags {
  json?: true;
  full?: true;
}

/** A document and the way to draw it as text. */
export interface Printable {
  view: string;
  data: unknown;
  draw(page: Page): string[];
}

export function printable<Data>(view: string, data: Data, draw: (data: Data, page: Page) => string[]): Printable {
  return { view, data, draw: (page) => draw(data, page) };
}

// JSON escapes the controls below space by itself. These steer a terminal too, and mean the same when escaped.
const UNESCAPED_CONTROLS = /[\u007f-\u009f\u202a-\u202e\u2066-\u2069]/g;

export function terminalSafeJson(json: string): string {
  return json.replace(UNESCAPED_CONTROLS, (control) => `\\u${control.charCodeAt(0).toString(16).padStart(4, "0")}`);
}

/** Prints a document. Text that had to be cut ends with the command for the whole of it. */
export function print({ view, data, draw }: Printable, { json, full }: PrintFlags): void {
  if (json) {
    const text = JSON.stringify(showDocument(view, data), null, isatty(1) ? 2 : undefined);
    console.log(terminalSafeJson(text));
    return;
  }
  const lines = draw({ width: pageWidth(), full: full === true });
  if (!full && lines.some((line) => line.includes(CUT))) {
    lines.push("", `Uncut: niceeval ${name(process.argv.slice(2).map(shellWord).join(" "))} --full`);
  }
  console.log(lines.join("\n"));
}

export function pageWidth(): number {
  return Math.min((isatty(1) && process.stdout.columns) || 80, 140);
}
