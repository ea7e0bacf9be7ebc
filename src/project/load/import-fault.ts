// The runtime gives no line for an import that fails, and for a missing export not even a file.
import { isAbsolute, join, sep } from "node:path";
import type { Fault } from "../../model/catalog.ts";
import { didYouMean, nearName } from "../../text/nearest.ts";
import { projectPath, projectRoot } from "../call-site.ts";
import { importClosure } from "../fingerprint/closure.ts";
import { aliasTargets } from "./resolution.ts";

export const PUBLIC_MODULES = [
  "niceeval",
  "niceeval/expect",
  "niceeval/adapter",
  "niceeval/sandbox",
  "niceeval/loaders",
  "niceeval/reporters",
] as const;

export function missingModule({ specifier, referrer }: ResolveMessage): Fault {
  const quoted = new RegExp(`(?:from|import|require)[\\s(]*["'\`]${RegExp.escape(specifier)}["'\`]`);
  const fault = { code: "missing-module", ...placeOf(quoted, referrer) };
  if (specifier.startsWith(".") || isAbsolute(specifier)) {
    return { ...fault, message: `Cannot find the file "${specifier}".`, fix: "Correct the import's path." };
  }
  // A bare `baseUrl` offers every package's name as a path, which does not make it an alias.
  const target = aliasTargets(specifier, referrer).find((path) => !path.endsWith(`${sep}${specifier}`));
  if (target || /^(@\/|[~#$])/.test(specifier)) {
    const fix = target
      ? `The \`paths\` of tsconfig.json lead to ${projectPath(target)}, which is not there.`
      : "Check the `paths` of the nearest tsconfig.json, and that what it `extends` is installed.";
    return { ...fault, message: `Cannot find the file for the alias "${specifier}".`, fix };
  }
  const name = specifier.split("/", specifier.startsWith("@") ? 2 : 1).join("/");
  const fix =
    name === "niceeval"
      ? didYouMean(specifier, PUBLIC_MODULES)
      : `Install it in the project, as with: npm install ${name}`;
  return { ...fault, message: `Cannot find the package "${specifier}".`, fix };
}

/** Undefined unless loading `file` failed on a name that one of the public modules does not export. */
export function missingExport(error: unknown, file: string): Fault | undefined {
  const message = error instanceof SyntaxError ? error.message : "";
  const [, name, module] = /^Export named '(\w+)' not found in module '(niceeval(?:\/\w+)?)'/.exec(message) ?? [];
  if (!name || !module) return undefined;
  const homes = new Map(
    [...PUBLIC_MODULES, module].flatMap((home) => Object.keys(require(home)).map((key) => [key, home] as const)),
  );
  const meant = nearName(name, homes.keys());
  return {
    code: "missing-export",
    message: `"${module}" has no export named ${name}.`,
    fix: meant
      ? `Did you mean: import { ${meant} } from "${homes.get(meant)}"`
      : `It exports: ${Object.keys(require(module)).join(", ")}.`,
    ...placeOf(new RegExp(`\\b${name}\\b[^{}]*}\\s*from\\s*["']${module}["']`), join(projectRoot, file)),
  };
}

/** The first line that matches, in `entry` or in what it imports. */
function placeOf(pattern: RegExp, entry: string): Pick<Fault, "file" | "line"> {
  try {
    const closure = importClosure(entry);
    for (const { name, text = "" } of closure) {
      const index = text.search(pattern);
      if (index >= 0) return { file: name, line: text.slice(0, index).split("\n").length };
    }
    return { file: closure[0]?.name };
  } catch {
    // A referrer may be a folder, or no file on disk.
    return {};
  }
}
