// Writes the public types twice: dist/types/ for the npm package, and dist/types.tar.gz for `niceeval init`.
import { mkdtempSync, readFileSync, renameSync, rmSync } from "node:fs";
import { tmpdir } from "node:os";
import { dirname, join, posix } from "node:path";
import { $ } from "bun";
import { aliases, ambient } from "./ambient.ts";
import { type Declarations, reachable } from "./reachable.ts";

const root = join(import.meta.dir, "../..");
const folderOf = (name: string): string => dirname(Bun.resolveSync(`${name}/package.json`, root));

/** What the binary serves in a project that has no zod of its own. */
const ZOD = {
  zod: "zod/index",
  "zod/v4": "zod/v4/index",
  "zod/v4/core": "zod/v4/core/index",
  "zod/v4/mini": "zod/v4/mini/index",
  "zod/mini": "zod/mini/index",
};

function filesIn(folder: string, pattern: string, under = ""): [path: string, text: string][] {
  const paths = [...new Bun.Glob(pattern).scanSync(folder)].sort();
  return paths.map((path) => [under + path.replaceAll("\\", "/"), readFileSync(join(folder, path), "utf8")]);
}

const declarationsIn = (folder: string, under = ""): Declarations =>
  new Map(filesIn(folder, "**/*.d.ts", under).map(([path, text]) => [path.slice(0, -".d.ts".length), text]));

async function emit(): Promise<Declarations> {
  const folder = mkdtempSync(join(tmpdir(), "niceeval-types-"));
  try {
    await $`${process.execPath} ${folderOf("typescript")}/bin/tsc -p ${import.meta.dir} --outDir ${folder}`;
    return declarationsIn(folder);
  } finally {
    rmSync(folder, { recursive: true });
  }
}

export async function generateTypes(): Promise<void> {
  const emitted = await emit();
  const entries = [...emitted.keys()].filter((file) => posix.dirname(file) === "api");
  const own = reachable(emitted, entries);
  for (const [file, text] of own) {
    await Bun.write(join(root, `dist/types/${file}.d.ts`), text.replace(/("\.[^"]+)\.ts"/g, '$1.js"'));
  }

  const standardSchema = join(root, "node_modules/@standard-schema/spec");
  const all = new Map([
    ...own,
    ...declarationsIn(folderOf("zod"), "zod/"),
    ...declarationsIn(join(standardSchema, "dist"), "standard-schema/"),
  ]);
  const modules = Object.fromEntries(entries.map((file) => [file.replace(/^api(\/index$)?/, "niceeval"), file]));
  const packages = { ...ZOD, "@standard-schema/spec": "standard-schema/index" };
  const files = Object.fromEntries([
    ["niceeval.d.ts", aliases(modules, all) + ambient(all, [...entries, ...Object.values(ZOD)], packages)],
    ["zod.d.ts", aliases(ZOD, all)],
    ...filesIn(folderOf("zod"), "LICENSE", "zod-"),
    ...filesIn(standardSchema, "LICENSE", "standard-schema-"),
    // For `process` and `node:fs`. tsc looks here only after the project's own @types.
    ...filesIn(folderOf("@types/node"), "**/{*.d.ts,LICENSE}", "node_modules/@types/node/"),
    ...filesIn(folderOf("undici-types"), "**/{*.d.ts,LICENSE}", "node_modules/undici-types/"),
  ]);
  // Another build may be reading the last one.
  const draft = join(root, `dist/types.${process.pid}.tmp`);
  await Bun.write(draft, await new Bun.Archive(files, { compress: "gzip" }).bytes());
  renameSync(draft, join(root, "dist/types.tar.gz"));
}

if (import.meta.main) await generateTypes();
