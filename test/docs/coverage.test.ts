import { expect, test } from "bun:test";
import { readdirSync, readFileSync } from "node:fs";
import { dirname, join } from "node:path";
import { pages, pageText } from "../support/docs.ts";
import { project, repository } from "../support/project.ts";

const mentions = (text, word) => new RegExp(`(?<![\\w-])${word}(?![\\w-])`).test(text);

/** A command's flags and subcommands, as its help lists them. */
async function helpOf(...words) {
  const { stdout } = await project().run([...words, "--help"]);
  const listed = (text, pattern) =>
    Array.from(text.matchAll(pattern), ([, name]) => name).filter((name) => !/help$/.test(name));
  return {
    flags: listed(stdout, /^ {2}(?:-\w, )?(--[\w-]+)/gm),
    commands: listed(stdout.split("\nCommands:")[1] ?? "", /^ {2}([a-z][\w-]*)/gm),
  };
}

const { commands } = await helpOf();

test("the help lists the commands", () => expect(commands).toContain("exp"));

test.each(commands)(
  "%s, its subcommands and their flags are on the page that the command list links to",
  async (name) => {
    const [, target] = new RegExp(`\\[\`${name}\`\\]\\(([^)#]*)`).exec(pageText("reference/cli.md"));
    const page = pageText(join("reference", target || "cli.md"));
    const own = await helpOf(name);
    const below = await Promise.all(own.commands.map((subcommand) => helpOf(name, subcommand)));
    const words = [...own.commands, ...[own, ...below].flatMap(({ flags }) => flags)];
    expect(words.filter((word) => !mentions(page, word))).toEqual([]);
  },
);

/** Values and types alike. */
function exportsOf(file) {
  const source = readFileSync(file, "utf8");
  const all = (pattern) => Array.from(source.matchAll(pattern), ([, found]) => found);
  return [
    ...all(/^export (?:type )?\{(.*?)\}/gms).flatMap((list) => list.match(/\w+(?=\s*(?:,|$))/g)),
    ...all(/^export (?:async )?(?:function|const|class|interface|type) (\w+)/gm),
    ...all(/^export \* as (\w+)/gm),
    ...all(/^export \* from "(.+)"/gm).flatMap((path) => exportsOf(join(dirname(file), path))),
  ];
}

const reference = pages
  .filter((page) => page.startsWith("reference/"))
  .map(pageText)
  .join("\n");
const code = (reference.replace(/^```.*?^```/gms, "").match(/`[^`]+`/g) ?? []).join(" ");

test.each(readdirSync(join(repository, "src/api")))("every export of %s is in the reference", (file) => {
  const names = exportsOf(join(repository, "src/api", file));
  expect(names.length).toBeGreaterThan(0);
  expect(names.filter((name) => !mentions(code, name))).toEqual([]);
});
