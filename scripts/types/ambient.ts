import { type Declarations, resolveIn } from "./reachable.ts";

const SPECIFIER = /(from |import\(|^import )"([^"]+)"/gm;
const COMMENT = /\/\*[\s\S]*?\*\//g;

const inner = (file: string): string => `niceeval/internal/${file}`;

/**
 * One file of `declare module` blocks, with all that `entries` import. Unlike `paths`, which Bun follows too, these
 * mean nothing at run time. `packages` gives the file of each package that the declarations import.
 */
export function ambient(files: Declarations, entries: string[], packages: Record<string, string>): string {
  const wanted = new Set(entries);
  const blocks: string[] = [];
  for (const file of wanted) {
    const text = files.get(file);
    if (text === undefined) throw new Error(`The public types import ${file}, which is not shipped with them.`);
    const targets = new Map<string, string>();
    for (const [, , specifier = ""] of text.replace(COMMENT, "").matchAll(SPECIFIER)) {
      const target = specifier.startsWith(".") ? resolveIn(file, specifier) : (packages[specifier] ?? specifier);
      targets.set(specifier, inner(target));
      wanted.add(target);
    }
    const body = text
      .replace(SPECIFIER, (_, lead, specifier) => `${lead}"${targets.get(specifier) ?? specifier}"`)
      .replace(/^(export )?declare /gm, "$1");
    blocks.push(`declare module "${inner(file)}" {\n${body}}\n`);
  }
  return blocks.join("");
}

/** Gives each file of `ambient` the name that users import. */
export function aliases(modules: Record<string, string>, files: Declarations): string {
  const blocks = Object.entries(modules).map(([name, file]) => {
    const byDefault = /^export default | as default\b/m.test(files.get(file) ?? "");
    const exports = ["*", ...(byDefault ? ["{ default }"] : [])].map((what) => `export ${what} from "${inner(file)}";`);
    return `declare module "${name}" { ${exports.join(" ")} }\n`;
  });
  return blocks.join("");
}
