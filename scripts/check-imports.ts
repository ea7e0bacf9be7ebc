// Fails when an import points up the list of folders, or when files import each other in a circle.
import { readFileSync } from "node:fs";
import { dirname, join, relative } from "node:path";

/** A folder may import from those below it, and not from its neighbours on the same line. */
const LAYERS = [
  ["cli"],
  ["viewer"],
  ["runner"],
  ["report"],
  ["labels"],
  ["analysis"],
  ["store"],
  ["executor"],
  ["api"],
  ["harbor"],
  ["attempt"],
  ["project"],
  ["gateway"],
  ["agents", "scoring", "tracing"],
  ["sandbox"],
  ["providers", "tier-sync"],
  ["protocol", "platform"],
  ["secrets"],
  ["model"],
  ["text"],
];

const src = join(import.meta.dir, "../src");
const folderOf = (file: string): string => file.split("/")[0] ?? "";
const depthOf = (file: string): number => LAYERS.findIndex((layer) => layer.includes(folderOf(file)));
const transpiler = new Bun.Transpiler({ loader: "ts" });
const problems: string[] = [];
const runtimeImports = new Map<string, string[]>();

for (const file of new Bun.Glob("**/*.ts").scanSync(src)) {
  const text = readFileSync(join(src, file), "utf8").replace(/^#!.*/, "");
  const inSource = (paths: string[]): string[] =>
    paths
      .filter((path) => path.startsWith("."))
      .map((path) => relative(src, join(src, dirname(file), path)))
      .filter((path) => !path.startsWith(".."));
  const atRuntime = inSource(transpiler.scanImports(text).map(({ path }) => path));
  const typesToo = inSource(
    [...text.matchAll(/^(?:import|export|\}).* from "(.+)";$/gm)].map(([, path]) => path ?? ""),
  );
  runtimeImports.set(file, atRuntime);

  if (depthOf(file) < 0) problems.push(`src/${file} is in a folder that has no place in LAYERS`);
  for (const target of new Set([...atRuntime, ...typesToo])) {
    if (folderOf(target) !== folderOf(file) && depthOf(target) <= depthOf(file)) {
      problems.push(`src/${file} imports src/${target}, which is not below it`);
    }
  }
}

const finished = new Set<string>();
function visit(file: string, trail: string[]): void {
  if (finished.has(file)) return;
  if (trail.includes(file)) {
    problems.push(`import circle: ${[...trail.slice(trail.indexOf(file)), file].join(" → ")}`);
    return;
  }
  for (const target of runtimeImports.get(file) ?? []) visit(target, [...trail, file]);
  finished.add(file);
}
for (const file of runtimeImports.keys()) visit(file, []);

for (const problem of problems) console.error(problem);
process.exit(problems.length > 0 ? 1 : 0);
