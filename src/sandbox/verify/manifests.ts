// A manifest is part of a solution, but it can also hold a test runner's settings. Those are put back as they were.

import { posix } from "node:path";
import { isTable } from "../../text/json.ts";

type Table = Record<string, unknown>;

/** Gives the agent's text with the original's runner settings, or the original where they cannot be told apart. */
type Restore = (original: string | undefined, changed: string) => string | undefined;

interface Format {
  parse(text: string): unknown;
  stringify(value: Table): string | undefined;
}

/** `guards` is asked of each key, as a dotted path, with the value that the agent gave it and the one that it had. */
function byKeys(format: Format, guards: (path: string, value: unknown, old: unknown) => boolean): Restore {
  function merge(original: unknown, changed: Table, prefix: string): Table {
    const was = isTable(original) ? original : {};
    const keys = new Set([...Object.keys(changed), ...Object.keys(was)]);
    const entries = [...keys].map((key): [string, unknown] => {
      const [old, value] = [was[key], changed[key]];
      if (guards(prefix + key, value, old)) return [key, old];
      if (!isTable(value) && !(isTable(old) && value === undefined)) return [key, value];
      const inner = merge(old, (value ?? {}) as Table, `${prefix}${key}.`);
      return [key, value === undefined && Object.keys(inner).length === 0 ? undefined : inner];
    });
    return Object.fromEntries(entries.filter(([, value]) => value !== undefined));
  }
  return (original, changed) => {
    const read = (text: string): unknown => {
      try {
        return format.parse(text.replace(/^\ufeff/, ""));
      } catch {
        return undefined;
      }
    };
    const table = read(changed);
    // It must stay broken, and for any parser, since a more lenient one would find settings that were never checked.
    if (!isTable(table)) return `The agent left this file unreadable.\n${changed}`;
    const merged = merge(read(original ?? ""), table, "");
    return Bun.deepEquals(merged, table) ? changed : format.stringify(merged);
  };
}

/** For a manifest that is a program: it is taken only while each line about tests, and the block under it, is as it was. */
function byLines(isAboutTests: (line: string) => boolean): Restore {
  function passages(text: string): string {
    let depth = Number.POSITIVE_INFINITY;
    const lines = text.split("\n").filter((line) => {
      const indent = line.search(/\S/);
      if (indent < 0) return false;
      if (indent <= depth) depth = isAboutTests(line) ? indent : Number.POSITIVE_INFINITY;
      return indent >= depth;
    });
    return lines.map((line) => line.trim()).join("\n");
  }
  return (original, changed) => (passages(original ?? "") === passages(changed) ? changed : original);
}

const setupCfg: Restore = (original = "", changed) => {
  const sections = (text: string, arePytests: boolean): string =>
    text
      .split(/^(?=\[)/m)
      .filter((section) => /^\[\s*(tool:)?pytest\s*\]/.test(section) === arePytests)
      .join("");
  if (sections(original, true).trim() === sections(changed, true).trim()) return changed;
  return `${sections(changed, false)}\n${sections(original, true)}`;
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

function guardsPom(path: string, value: unknown, old: unknown): boolean {
  if (/^project\.(profiles|build\.test\w*|properties\.(skip|test|argLine|maven\.test|surefire).*)$/.test(path))
    return true;
  const runners = (plugins: unknown): unknown[] =>
    [plugins].flat().filter((plugin) => isTable(plugin) && /surefire|failsafe/.test(String(plugin.artifactId)));
  return path.endsWith(".plugins.plugin") && !Bun.deepEquals(runners(value), runners(old));
}

const json: Format = { parse: (text) => Bun.JSONC.parse(text), stringify: (value) => JSON.stringify(value, null, 2) };
const matching =
  (...patterns: RegExp[]) =>
  (text: string): boolean =>
    patterns.every((pattern) => pattern.test(text));

const MANIFESTS: [name: RegExp, restore: Restore][] = [
  [/^package\.json$/, byKeys(json, guardsPackage)],
  [/^deno\.jsonc?$/, byKeys(json, matching(/^(test|exclude|tasks\.test.*)$/))],
  [/^pyproject\.toml$/, byKeys(Bun.TOML, matching(/^tool\.(pytest|tox)$|\.pytest11$/))],
  [/^setup\.cfg$/, setupCfg],
  [/^setup\.py$/, byLines(matching(/pytest11/))],
  [
    /^Cargo\.toml$/,
    byKeys(Bun.TOML, matching(/^(test|package\.(autotests|build)|lib\.(test|doctest|harness)|profile\.test)$/)),
  ],
  [/^go\.mod$/, byLines(matching(/=>/, /testify|ginkgo|gomega|go-cmp|gotest/))],
  [/^Gemfile$/, byLines(matching(/rspec|minitest|test-unit/, /\b(path|git|github)\b/))],
  [/^Rakefile$/i, byLines(matching(/test|spec/i))],
  [
    /^((GNU)?makefile|justfile)$/i,
    byLines((line) => /^[^\s#.]/.test(line) && /\b(tests?|check)\b/.test(line.split(":", 1).join())),
  ],
  [/^pom\.xml$/, byKeys(Bun.XML as Format, guardsPom)],
  [
    /^(build|settings)\.gradle(\.kts)?$/,
    byLines(matching(/\btest\b|ignoreFailures/i, /^(?!\s*test(Implementation|CompileOnly|RuntimeOnly)\b)/)),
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
