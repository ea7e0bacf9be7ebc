import { existsSync } from "node:fs";
import { dirname, posix } from "node:path";
import { CONFIG_FILE } from "../../project/root.ts";
import { effectiveConfig, excluding, findHostConfigs, spelled } from "./host-config.ts";
import { type Edits, readToEdit } from "./notes.ts";
import { TYPES_ENTRY, TYPES_FOLDER } from "./types.ts";

/** How the binary runs project code. None of these changes what Bun does. */
const OPTIONS = {
  target: "ESNext",
  module: "Preserve",
  moduleResolution: "bundler",
  lib: ["ESNext", "DOM", "DOM.Iterable", "DOM.AsyncIterable"],
  allowImportingTsExtensions: true,
  noEmit: true,
  skipLibCheck: true,
};

/** An application's options that are about its build, and would be errors here. */
const BUILD_OPTIONS =
  /^(composite|incremental|tsBuildInfoFile|declaration\w*|emitDeclarationOnly|isolatedDeclarations|outDir|outFile|rewriteRelativeImportExtensions)$/;

const NESTED = "evals/tsconfig.json";

const json = (value: object): string => `${JSON.stringify(value, null, 2)}\n`;

/** Other files under evals/ may be a fixture's starting code. The ones that evals import are checked all the same. */
function included(folders: string[]): string[] {
  return [TYPES_ENTRY, CONFIG_FILE, "evals/**/*.eval.*", "evals/**/eval.*", ...folders.slice(1)];
}

/**
 * Makes an editor and tsc find the types. Where an application has a config, niceeval's folders get their own, which
 * extends it for its `paths`, and the application's no longer takes them: its module system and output stay its own.
 */
export function tsconfigs(folders: string[]): Edits {
  const hosts = findHostConfigs();
  const [host] = hosts;
  if (existsSync(NESTED) || (host && dirname(host) === "." && readToEdit(host).includes(TYPES_FOLDER))) return {};
  if (!host) {
    return { "tsconfig.json": json({ compilerOptions: { ...OPTIONS, strict: true }, include: included(folders) }) };
  }

  const inherited = Object.keys(effectiveConfig(host).compilerOptions ?? {});
  const edits: Edits = {
    [NESTED]: json({
      extends: spelled("evals", host),
      compilerOptions: {
        ...OPTIONS,
        rootDir: spelled("evals", dirname(host)),
        ...Object.fromEntries(inherited.filter((name) => BUILD_OPTIONS.test(name)).map((name) => [name, null])),
      },
      include: included(folders).map((pattern) => spelled("evals", pattern)),
      exclude: [],
    }),
  };
  for (const path of folders.slice(1).map((folder) => `${folder}/tsconfig.json`)) {
    if (!existsSync(path)) edits[path] = json({ extends: `../${NESTED}` });
  }
  // A workspace's root may compile its packages' files too.
  for (const folder of hosts.map(dirname)) {
    for (const name of new Bun.Glob("tsconfig*.json").scanSync(folder)) {
      const path = posix.join(folder, name);
      const text = excluding(path, [...folders, CONFIG_FILE]);
      if (text) edits[path] = text;
    }
  }
  return edits;
}
