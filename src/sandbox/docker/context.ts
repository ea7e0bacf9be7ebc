import { existsSync, lstatSync, readFileSync } from "node:fs";
import { basename, join, posix, relative } from "node:path";
import { type Entry, hostEntries } from "../transfer.ts";

interface Rule {
  ignores: boolean;
  /** The pattern's own text before its first wildcard. */
  stem: string;
  matches(path: string): boolean;
}

/** What a build is sent: the context, less what its `.dockerignore` leaves out. Both paths are absolute. */
export function contextEntries(context: string, dockerfile: string): Entry[] {
  const file = [`${dockerfile}.dockerignore`, join(context, ".dockerignore")].find(existsSync);
  const rules = readRules(file ? readFileSync(file, "utf8") : "");
  // The engine needs the Dockerfile, whatever is ignored.
  const needed = relative(context, dockerfile);
  rules.push({ ignores: false, stem: needed, matches: (path) => path === needed });
  // The last pattern that matches a path, or a folder above it, decides.
  const ignored = (path: string): boolean => rules.findLast((rule) => rule.matches(path))?.ignores ?? false;
  const mayHoldException = (folder: string): boolean =>
    rules.some(({ ignores, stem }) => !ignores && (stem.startsWith(folder) || folder.startsWith(stem)));
  // An ignored folder may be huge, or another user's, so it is entered only for an exception.
  const skip = (source: string): boolean => {
    const path = relative(context, source);
    if (basename(path) === ".niceeval") return true;
    return ignored(path) && !(mayHoldException(`${path}/`) && lstatSync(source).isDirectory());
  };
  return hostEntries(context, "/", skip).filter(({ path }) => !ignored(path.slice(1)));
}

function readRules(text: string): Rule[] {
  const lines = text.split(/[\r\n]/).map((line) => line.trim());
  return lines
    .filter((line) => line && !line.startsWith("#"))
    .map((line) => {
      const pattern = posix.normalize(line.replace(/^!\s*/, "")).replace(/^\/|\/$/g, "");
      // To Docker, braces and `!` are ordinary characters, and `**.log` reaches any depth.
      const glob = pattern
        .replace(/\\.|[{}!]/g, (text) => (text.length > 1 ? text : `\\${text}`))
        .replace(/(?<=^|\/)\*\*(?=[^/])/g, "**/*");
      const globs = [new Bun.Glob(glob), new Bun.Glob(`${glob}/**`)];
      return {
        ignores: !line.startsWith("!"),
        stem: pattern.replace(/[*?[\\].*/s, ""),
        matches: (path) => globs.some((each) => each.match(path)),
      };
    });
}
