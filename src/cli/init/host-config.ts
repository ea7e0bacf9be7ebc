import { existsSync } from "node:fs";
import { dirname, join, posix, relative, resolve } from "node:path";
import { applyEdits, modify, type ParseError, parse as parseJsonc, printParseErrorCode } from "jsonc-parser";
import * as z from "zod";
import { UserError } from "../../model/errors.ts";
import { parse } from "../../model/parse.ts";
import { lineEndOf, readToEdit } from "./notes.ts";

const patterns = z.array(z.string()).nullish();
const TsConfig = z.object({
  extends: z.union([z.string(), z.array(z.string())]).nullish(),
  compilerOptions: z.record(z.string(), z.unknown()).nullish(),
  files: patterns,
  include: patterns,
  exclude: patterns,
});
type TsConfig = z.infer<typeof TsConfig>;

/** A path as a tsconfig.json in `folder` would spell it. */
export const spelled = (folder: string, path: string): string => relative(folder, path).replaceAll("\\", "/") || ".";

/** The configs from the working directory up to its repository's root, nearest first. The first one governs it. */
export function findHostConfigs(): string[] {
  const configs: string[] = [];
  for (let folder = process.cwd(); ; folder = dirname(folder)) {
    const found = ["tsconfig.json", "jsconfig.json"].map((name) => join(folder, name)).find(existsSync);
    if (found) configs.push(spelled(".", found));
    if (existsSync(join(folder, ".git")) || dirname(folder) === folder) return configs;
  }
}

function readConfig(path: string): TsConfig {
  const errors: ParseError[] = [];
  const text = readToEdit(path).replace(/^\uFEFF/, "");
  const value = parseJsonc(text, errors, { allowTrailingComma: true, allowEmptyContent: true });
  if (!errors[0]) return parse(TsConfig, value ?? {}, path);
  throw new UserError(`This is not valid JSON: ${printParseErrorCode(errors[0].error)}.`, {
    at: { file: path, line: text.slice(0, errors[0].offset).split("\n").length },
    fix: "Correct it, then run: niceeval init",
  });
}

/** A base that is a package may not be installed yet. Those seldom say which files to take. */
function baseFile(specifier: string, folder: string): string[] {
  for (const candidate of [specifier, `${specifier}.json`, `${specifier}/tsconfig.json`]) {
    try {
      const path = Bun.resolveSync(candidate, resolve(folder));
      if (path.endsWith(".json")) return [path];
    } catch {
      // The next spelling may be the one.
    }
  }
  return [];
}

/**
 * A config merged with those that it extends. Its patterns are spelled from its own folder. get-tsconfig, which does this
 * elsewhere, gives nothing at all when one base is not installed, and `init` must still keep what the others exclude.
 */
export function effectiveConfig(path: string, folder = dirname(path), trail: string[] = []): TsConfig {
  if (trail.includes(resolve(path))) return {};
  const { extends: bases, compilerOptions, ...lists } = readConfig(path);
  const own: TsConfig = { compilerOptions };
  for (const key of ["files", "include", "exclude"] as const) {
    const moved = (pattern: string): string =>
      pattern.replace(/^(\$\{configDir\})?(.*)/, (_, here, rest) =>
        here ? posix.join(".", rest) : spelled(folder, resolve(dirname(path), rest)),
      );
    if (key in lists) own[key] = lists[key]?.map(moved);
  }
  const inherited = [bases ?? []].flat().flatMap((specifier) => baseFile(specifier, dirname(path)));
  const merged: TsConfig = {};
  for (const layer of [...inherited.map((base) => effectiveConfig(base, folder, [...trail, resolve(path)])), own]) {
    Object.assign(merged, layer, { compilerOptions: { ...merged.compilerOptions, ...layer.compilerOptions } });
  }
  return merged;
}

const covers = (list: string[], file: string): boolean =>
  list.some((pattern) => [pattern, posix.join(pattern, "**")].some((glob) => new Bun.Glob(glob).match(file)));

/** The config's text with `paths` excluded, or nothing if it takes none of them. Comments stay. */
export function excluding(config: string, paths: string[]): string | undefined {
  const { files, include, exclude, compilerOptions } = effectiveConfig(config);
  // What tsc excludes only so long as there is no `exclude`.
  const outputs = [compilerOptions?.outDir, compilerOptions?.declarationDir].filter((dir) => typeof dir === "string");
  const taken = paths
    .map((path) => spelled(dirname(config), path))
    .filter((path) => {
      const file = path.endsWith(".ts") ? path : `${path}/any.ts`;
      return covers(include ?? (files ? [] : ["."]), file) && !covers(exclude ?? outputs, file);
    });
  if (taken.length === 0) return undefined;

  let text = readToEdit(config);
  const indent = text.match(/^[ \t]+(?=")/m)?.[0] ?? "  ";
  const formattingOptions = { insertSpaces: indent[0] === " ", tabSize: indent.length, eol: lineEndOf(text) };
  if (!readConfig(config).exclude) {
    return applyEdits(text, modify(text, ["exclude"], [...(exclude ?? outputs), ...taken], { formattingOptions }));
  }
  for (const path of taken) text = applyEdits(text, modify(text, ["exclude", -1], path, { formattingOptions }));
  return text;
}
