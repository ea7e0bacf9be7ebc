import { dirname, join } from "node:path";
import { contentHash, type Ingredients } from "../../model/hash.ts";
import { toJson } from "../../text/json.ts";
import { projectPath, projectRoot } from "../call-site.ts";
import { dataLoads } from "../files.ts";
import { isFixture, walk } from "../load/discovery.ts";
import type { EvalFile } from "../load/modules.ts";
import { importClosure, type SourceFile } from "./closure.ts";
import { hashPath } from "./hash-path.ts";

/** What a module's files and top-level loads come to. `rows` are left out of the data, since each has its own hash. */
export function codeIngredients(closure: SourceFile[], rows?: readonly unknown[]): Ingredients {
  const ingredients: Ingredients = {};
  for (const { name, hash } of closure) ingredients[`file ${name}`] = hash;
  for (const module of [projectRoot, ...closure.map(({ path }) => path)]) {
    for (const { path, hash, value } of dataLoads.get(module) ?? []) {
      const name = `data ${projectPath(path)}`;
      // A file that is also loaded for something other than its rows counts whole.
      if (ingredients[name] !== hash) ingredients[name] = (rows && hashWithout(rows, value)) ?? hash;
    }
  }
  return ingredients;
}

/** The eval's side of the fingerprint, which all evals of one file share. */
export async function evalIngredients({
  file,
  rows: given,
}: EvalFile): Promise<{ ingredients: Ingredients; closure: SourceFile[] }> {
  const closure = importClosure(join(projectRoot, file));
  const rows = looksAtOtherRows(closure[0]?.text ?? "") ? undefined : given;
  const ingredients = codeIngredients(closure, rows);
  for (const { path, name } of rows ? closure.filter(({ path }) => /\.(json[lc5]?|ya?ml|toml)$/.test(path)) : []) {
    const rest = hashWithout(rows ?? [], (await import(path).catch(() => undefined))?.default);
    if (rest === undefined) continue;
    delete ingredients[`file ${name}`];
    ingredients[`data ${name}`] = rest;
  }
  if (isFixture(file)) {
    walk(projectRoot, dirname(file), (folder, names) => {
      for (const name of names.map((name) => `${folder}/${name}`)) {
        if (!ingredients[`file ${name}`]) ingredients[`data ${name}`] ??= hashPath(join(projectRoot, name));
      }
      return true;
    });
  }
  return { ingredients, closure };
}

/** Whether the list that `defineEvals` is given is also picked from, as for worked examples. It then counts whole. */
function looksAtOtherRows(source: string): boolean {
  const [call = "", list] = /\bdefineEvals(?:<.*?>)?\(\s*([\w$]+(?:\.[\w$]+\b(?!\())*)/.exec(source) ?? [];
  if (!list) return false;
  const name = `(?<![\\w$/-])${RegExp.escape(list)}`;
  const picks = "\\[|\\.(?:at|slice|find|findLast|filter|map|flatMap|forEach|reduce|toSorted)\\(";
  return new RegExp(`${name}(?:${picks})|(?:\\(.* of |\\.\\.\\.|\\]\\s*=\\s*)${name}\\b`).test(
    source.replace(call, ""),
  );
}

export function rowHash(row: unknown): string {
  return Bun.hash(toJson(row)).toString(36);
}

/** What else a list holds, if it has all of the rows. They are told apart by `key`. */
function without(rows: readonly unknown[], list: unknown[], key: (row: unknown) => unknown): unknown[] | undefined {
  const [taken, keys] = [new Set(rows.map(key)), list.map(key)];
  return taken.isSubsetOf(new Set(keys)) ? list.filter((_, index) => !taken.has(keys[index])) : undefined;
}

/** The hash of what else a dataset holds, if it or one of its keys has all of the rows, or copies of them. */
function hashWithout(rows: readonly unknown[], dataset: unknown): string | undefined {
  const rest = (list: unknown): unknown[] | undefined =>
    Array.isArray(list) ? (without(rows, list, (row) => row) ?? without(rows, list, rowHash)) : undefined;
  if (typeof dataset !== "object" || dataset === null) return undefined;
  for (const [key, list] of Array.isArray(dataset) ? [["", dataset] as const] : Object.entries(dataset)) {
    const others = rest(list);
    if (others) return contentHash(toJson(list === dataset ? others : { ...dataset, [key]: others }));
  }
  return undefined;
}
