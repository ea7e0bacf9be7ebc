// A manifest is part of a solution, but it can also hold a test runner's settings. Those are put back as they were.
import { posix } from "node:path";

type Table = Record<string, unknown>;

/** Gives the agent's text with the original's runner settings, or the original where they cannot be told apart. */
type Restore = (original: string | undefined, changed: string) => string | undefined;

const isTable = (value: unknown): value is Table =>
  typeof value === "object" && value !== null && !Array.isArray(value);

/** `guards` is asked of each key, as a dotted path, and of the value that the agent gave it. */
function byKeys(
  format: { parse(text: string): unknown; stringify(value: Table): string | undefined },
  guards: (path: string, value: unknown) => boolean,
): Restore {
  function merge(original: unknown, changed: Table, prefix: string): Table {
    const was = isTable(original) ? original : {};
    const keys = new Set([...Object.keys(changed), ...Object.keys(was)]);
    const entries = [...keys].map((key): [string, unknown] => {
      const [old, value] = [was[key], changed[key]];
      if (guards(prefix + key, value)) return [key, old];
      if (!isTable(value) && !(isTable(old) && value === undefined)) return [key, value];
      const inner = merge(old, (value ?? {}) as Table, `${prefix}${key}.`);
      return [key, value === undefined && Object.keys(inner).length === 0 ? undefined : inner];
    });
    return Object.fromEntries(entries.filter(([, value]) => value !== undefined));
  }
  return (original, changed) => {
    const read = (text: string): unknown => {
      try {
        return format.parse(text);
      } catch {
        return undefined;
      }
    };
    const table = read(changed);
    // A runner might still read what cannot be checked here.
    if (!isTable(table)) return original;
    const merged = merge(read(original ?? ""), table, "");
    return Bun.deepEquals(merged, table) ? changed : format.stringify(merged);
  };
}

/** For a manifest that is a program: it is taken only while the passages about tests are as they were. */
function byPassages(passage: RegExp): Restore {
  const passages = (text: string): string => (text.match(passage) ?? []).map((found) => found.trim()).join("\n");
  return (original, changed) => (passages(original ?? "") === passages(changed) ? changed : original);
}

const PYTEST_SECTION = /^\[\s*(?:tool:)?pytest\s*\].*\n?(?:(?!\[).*\n?)*?(?=^\[|(?![\s\S]))/gm;

const setupCfg: Restore = (original = "", changed) => {
  const sections = (text: string): string => (text.match(PYTEST_SECTION) ?? []).join("").trim();
  if (sections(original) === sections(changed)) return changed;
  return `${changed.replace(PYTEST_SECTION, "")}\n${sections(original)}\n`;
};

const JS_RUNNER =
  /^(jest|@jest\/.*|jest-.*|ts-jest|babel-jest|vitest|@vitest\/.*|mocha|chai|ava|tap|tape|jasmine|expect)$/;

function guardsPackage(path: string, value: unknown): boolean {
  if (/^(jest|mocha|ava|tap|vitest|c8|nyc|babel)$/.test(path)) return true;
  if (/^scripts\.((pre|post)?(test.*|install|prepare))$/s.test(path)) return true;
  // A package may import itself by its name.
  if (path === "name") return JS_RUNNER.test(String(value));
  const dependency = /^(?:\w*[dD]ependencies|overrides|resolutions)\.(.*)/s.exec(path)?.[1] ?? "";
  // Anything but a range of versions points somewhere other than at the runner's own releases.
  return JS_RUNNER.test(dependency) && value !== undefined && !/^(?!\.)[\w\s.^~<>=*|+-]*$/.test(String(value));
}

const json = {
  parse: (text: string) => Bun.JSONC.parse(text),
  stringify: (value: Table) => JSON.stringify(value, null, 2),
};
const keysLike = (pattern: RegExp) => (path: string) => pattern.test(path);

const MANIFESTS: [name: RegExp, restore: Restore][] = [
  [/^package\.json$/, byKeys(json, guardsPackage)],
  [/^deno\.jsonc?$/, byKeys(json, keysLike(/^(test|exclude|tasks\.test.*)$/))],
  [/^pyproject\.toml$/, byKeys(Bun.TOML, keysLike(/^tool\.(pytest|tox)$|\.pytest11$/))],
  [/^setup\.cfg$/, setupCfg],
  [/^setup\.py$/, byPassages(/.*pytest11.*/g)],
  [
    /^Cargo\.toml$/,
    byKeys(Bun.TOML, keysLike(/^(test|package\.(autotests|build)|lib\.(test|doctest|harness)|profile\.test)$/)),
  ],
  [/^go\.mod$/, byPassages(/.*(testify|ginkgo|gomega|go-cmp|gotest).*=>.*/g)],
  [/^Gemfile$/, byPassages(/.*(rspec|minitest|test-unit).*\b(path|git|github)\b.*/g)],
  [/^Rakefile$/i, byPassages(/.*(test|spec).*/gi)],
  [
    /^(GNU)?makefile$|^justfile$/i,
    byPassages(/^(?!\.PHONY)[^\s:=#][^:=\n]*?(?<=test|tests|check)\b[^:=\n]*:.*(\n[\t ].*)*/gim),
  ],
  [
    /^pom\.xml$/,
    byPassages(
      /<artifactId>\s*maven-(surefire|failsafe)-plugin.*?<\/plugin>|<(skip\w*|test\w*|argLine|(maven\.test|surefire)\.[\w.]+)>[^<]*/gs,
    ),
  ],
  [
    /^(build|settings)\.gradle(\.kts)?$/,
    byPassages(/^(?!\s*test(Implementation|CompileOnly|RuntimeOnly)\b).*\btest\b(.*\{\s*$[^}]*|.*)/gim),
  ],
];

export function isManifest(path: string): boolean {
  return MANIFESTS.some(([name]) => name.test(posix.basename(path)));
}

/** The text that the tests get of a manifest that the agent changed. Undefined if they are to get no such file. */
export function withRunnerSettings(path: string, original: string | undefined, changed: string): string | undefined {
  const [, restore] = MANIFESTS.find(([name]) => name.test(posix.basename(path))) ?? [];
  return restore ? restore(original, changed) : changed;
}
