// Where a project's imports need more than the runtime gives them.
import { existsSync, readFileSync } from "node:fs";
import { dirname, extname, join, sep } from "node:path";
import { projectRoot } from "../call-site.ts";

type Matcher = (specifier: string) => string[];

/** Frameworks such as Next.js supply these markers. An eval runs on the server side, where importing one does nothing. */
const MARKERS = ["server-only", "client-only"];
/** Not a path, a URL, a `node:` module or one of niceeval's. */
const BARE = /^(?!niceeval(\/|$))[^./\\:][^:]*$/;

/** Call it once, before any of the project's files is imported. */
export function prepareResolution(): void {
  const config = tsconfigOf(projectRoot);
  // The runtime follows only an `extends` that is one relative path with its ending, and knows no `${configDir}`.
  const needsHelp = config !== undefined && /extends|configDir/.test(readFileSync(config, "utf8"));
  Bun.plugin({
    name: "project",
    setup(build) {
      for (const name of MARKERS) build.module(name, () => ({ exports: {}, loader: "object" }));
      if (!needsHelp) return;
      build.onResolve({ filter: BARE }, ({ path, importer }) => {
        if (importer.includes(`${sep}node_modules${sep}`)) return undefined;
        const [found] = aliasTargets(path, importer).flatMap(fileAt);
        return found === undefined ? undefined : { path: found };
      });
    },
  });
}

const configs = new Map<string, string | undefined>();
const matchers = new Map<string, Matcher | null>();

function tsconfigOf(folder: string): string | undefined {
  return configs.getOrInsertComputed(folder, () => {
    const path = join(folder, "tsconfig.json");
    if (existsSync(path)) return path;
    return dirname(folder) === folder ? undefined : tsconfigOf(dirname(folder));
  });
}

/** Where the nearest tsconfig's `paths` send an import. `importer` is a file or a folder. */
export function aliasTargets(specifier: string, importer: string): string[] {
  const config = tsconfigOf(importer);
  return (config && matchers.getOrInsertComputed(config, matcherOf)?.(specifier)) || [];
}

function matcherOf(path: string): Matcher | null {
  const { createPathsMatcher, parseTsconfig } = require("get-tsconfig") as typeof import("get-tsconfig");
  try {
    return createPathsMatcher({ path, config: parseTsconfig(path) });
  } catch {
    // It may extend a package that is not installed, as in CI. The runtime still reads the file's own `paths`.
    return null;
  }
}

function fileAt(target: string): string[] {
  try {
    const path = Bun.resolveSync(target, "/");
    // An alias may be meant only for the type checker.
    return path.endsWith(`.d${extname(path)}`) ? [] : [path];
  } catch {
    return [];
  }
}
