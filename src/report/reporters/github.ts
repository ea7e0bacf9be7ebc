import { isAbsolute, relative, resolve, sep } from "node:path";
import { harmless } from "../text.ts";
import { problemsOf, type Reported } from "./cases.ts";

/** GitHub shows this many error annotations for a step, and drops the rest. */
const MOST_ANNOTATIONS = 10;

function escaped(text: string, special: RegExp): string {
  return harmless(text).replace(special, encodeURIComponent);
}

/** Workflow commands that mark the failing source lines. GitHub wants paths from the root of the `workspace`. */
export function annotations(reported: Reported, root: string, workspace = root): string[] {
  return problemsOf(reported, MOST_ANNOTATIONS).map(({ experimentId, title, summary, explain }) => {
    const { text, file, line } = explain();
    const path = relative(workspace, resolve(root, file));
    const inside = !path.startsWith("..") && !isAbsolute(path);
    const properties = Object.entries({
      file: inside ? path.replaceAll(sep, "/") : file,
      line,
      title: `${title} ${summary?.verdict} in ${experimentId}`,
    }).flatMap(([name, value]) => (value ? `${name}=${escaped(String(value), /[%\n:,]/g)}` : []));
    return `::error ${properties.join(",")}::${escaped(text, /[%\n]/g)}`;
  });
}
