import { posix } from "node:path";

/** Declaration files by path, as tsc writes them: each top-level statement starts a line. */
export type Declarations = Map<string, string>;

interface Statement {
  text: string;
  /** The names that it declares, imports or passes on. */
  names: string[];
  /** Of an import or a re-export: what each name is called in the other module, and that module. */
  from?: { specifier: string; originals: Map<string, string>; keyword: string };
}

const STATEMENT = /^(?:\/\*\*[\s\S]*?\*\/\n)?[a-z].*\n(?:[^a-z/\n].*\n)*/gm;
const NAMED = /^(import|export)( type)? \{(.*)\} from "(.+)";/m;
const DECLARED =
  /^(?:export |declare |abstract )*(?:import (?:type )?\* as|const|function|class|interface|type) ([\w$]+)/m;
const EVERYTHING = /^export \* (?:as [\w$]+ )?from "(.+)";/m;
// Words in comments, strings and property names refer to nothing.
const WORD = /\/\*[\s\S]*?\*\/|import\("(\.[^"]+)"\)\.([\w$]+)|"[^"\n]*"|\.?[\w$]+\??[:(]|([\w$]+)/g;

export const resolveIn = (file: string, specifier: string): string =>
  posix.join(posix.dirname(file), specifier).replace(/\.c?[jt]s$/, "");

function parseStatement(text: string): Statement {
  const [, keyword, type = "", list, specifier] = text.match(NAMED) ?? [];
  if (!specifier || !list) return { text, names: text.match(DECLARED)?.slice(1) ?? [] };
  const entries = list.split(",").map((entry) => entry.trim());
  const originals = new Map(entries.filter(Boolean).map((entry) => [entry.replace(/.* /, ""), entry]));
  return { text, names: [...originals.keys()], from: { specifier, originals, keyword: `${keyword}${type}` } };
}

/** Keeps only the statements that the exports of `entries` refer to, however indirectly. */
export function reachable(all: Declarations, entries: string[]): Declarations {
  const kept = new Map<string, { statements: Statement[]; needed: Set<string>; whole?: true }>();

  function open(file: string): NonNullable<ReturnType<typeof kept.get>> {
    const text = all.get(file);
    if (text === undefined) throw new Error(`tsc wrote no declarations for ${file}`);
    if (!kept.has(file)) {
      kept.set(file, { statements: (text.match(STATEMENT) ?? []).map(parseStatement), needed: new Set() });
    }
    return kept.get(file) as ReturnType<typeof open>;
  }

  function need(file: string, name: string): void {
    const { statements, needed } = open(file);
    if (needed.has(name)) return;
    needed.add(name);
    for (const { text, from } of statements.filter(({ names }) => names.includes(name))) {
      if (from) {
        const original = from.originals.get(name)?.replace(/^type | as .*/g, "") ?? name;
        if (from.specifier.startsWith(".")) need(resolveIn(file, from.specifier), original);
        continue;
      }
      for (const [, specifier, member, word] of text.matchAll(WORD)) {
        if (specifier && member) need(resolveIn(file, specifier), member);
        else if (word) need(file, word);
      }
    }
  }

  function needExports(file: string): void {
    open(file).whole = true;
    for (const { text, names } of open(file).statements.filter(({ text }) => /^export /m.test(text))) {
      const everything = text.match(EVERYTHING)?.[1];
      if (everything) needExports(resolveIn(file, everything));
      for (const name of names) need(file, name);
    }
  }

  for (const entry of entries) needExports(entry);
  return new Map(
    [...kept].map(([file, { statements, needed, whole }]) => {
      const texts = statements.map(({ text, names, from }) => {
        const used = names.filter((name) => needed.has(name));
        if (used.length === 0) return whole && EVERYTHING.test(text) ? text : "";
        if (!from) return text;
        return `${from.keyword} { ${used.map((name) => from.originals.get(name)).join(", ")} } from "${from.specifier}";\n`;
      });
      return [file, `${texts.join("")}export {};\n`];
    }),
  );
}
