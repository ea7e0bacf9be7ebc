import { projectRoot } from "../project/call-site.ts";
import type { PUBLIC_MODULES } from "../project/load/import-fault.ts";

// `require`, because a module that the binary serves must be ready synchronously, and only once it is asked for.
const OWN: Record<(typeof PUBLIC_MODULES)[number], () => object> = {
  niceeval: () => require("../api/index.ts"),
  "niceeval/expect": () => require("../api/expect.ts"),
  "niceeval/adapter": () => require("../api/adapter.ts"),
  "niceeval/sandbox": () => require("../api/sandbox.ts"),
  "niceeval/loaders": () => require("../api/loaders.ts"),
  "niceeval/reporters": () => require("../api/reporters.ts"),
};

const ZOD: Record<string, () => object> = {
  zod: () => require("./project-zod.ts").zod,
  "zod/v4": () => require("./project-zod.ts").zod,
  "zod/v4/core": () => require("./project-zod.ts").zod.core,
  "zod/v4/mini": () => require("./project-zod-mini.ts"),
  "zod/mini": () => require("./project-zod-mini.ts"),
};

export function hasOwnZod(root: string): boolean {
  try {
    return Boolean(Bun.resolveSync("zod", root));
  } catch {
    return false;
  }
}

/** Lets project code import the public modules with no `node_modules`. */
export function serveModules(): void {
  const modules = { ...OWN, ...(hasOwnZod(projectRoot) ? {} : ZOD) };
  Bun.plugin({
    name: "niceeval",
    setup(build) {
      for (const [name, load] of Object.entries(modules))
        build.module(name, () => ({ exports: { ...load() }, loader: "object" }));
    },
  });
}
