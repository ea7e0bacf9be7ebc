// The runtime keeps an environment object of its own, which cannot be replaced or watched. Its flags turn `Bun.env` and
// `import.meta.env` into `process.env`, but a module can also get it by `import { env } from "bun"` or
// `const { env } = Bun`. The runtime's own parser tells whether a module could.
import type { Script } from "./closure.ts";

const WHOLE_OBJECT = "__niceevalWholeObject";
const OF_IMPORT_META = ["dir", "dirname", "env", "file", "filename", "main", "path", "require", "resolve", "url"];

const transpilers = new Map<Bun.JavaScriptLoader, Bun.Transpiler>();

/** It leaves a mark wherever `Bun` or `import.meta` is used for anything but to name one of its members. */
function markingTranspiler(loader: Bun.JavaScriptLoader): Bun.Transpiler {
  const members = [
    ...Object.keys(Bun).map((name) => `Bun.${name}`),
    ...OF_IMPORT_META.map((name) => `import.meta.${name}`),
  ];
  const define = Object.fromEntries([
    ...["Bun", "globalThis.Bun", "import.meta"].map((name) => [name, WHOLE_OBJECT]),
    ...members.map((name) => [name, "member"]),
  ]);
  return new Bun.Transpiler({ loader, define });
}

export function canReachRuntimeEnvironment({ text, loader, specifiers }: Script): boolean {
  if (specifiers.includes("bun")) return true;
  if (!text.includes("Bun") && !text.includes("import.meta")) return false;
  try {
    return transpilers.getOrInsertComputed(loader, markingTranspiler).transformSync(text).includes(WHOLE_OBJECT);
  } catch {
    // It has a syntax error, so it never runs.
    return false;
  }
}
