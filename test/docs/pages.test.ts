import { expect, test } from "bun:test";
import { existsSync, readdirSync, readFileSync } from "node:fs";
import { dirname, join } from "node:path";
import { pages, pageText } from "../support/docs.ts";
import { niceeval, project, repository } from "../support/project.ts";

const read = (path) => readFileSync(join(repository, path), "utf8");
const find = (pattern) => [...new Bun.Glob(pattern).scanSync(repository)];
const attributes = (path, name) =>
  Array.from(
    Bun.markdown.html(read(path), { headings: { ids: true } }).matchAll(new RegExp(`<\\w+ ${name}="(.*?)"`, "g")),
    ([, value]) => value,
  );

test("every page opens with a title and a summary, and is in the index", () => {
  expect(pages.filter((page) => !/^# .+\n\n\S/.test(pageText(page)))).toEqual([]);
  expect([...attributes("docs-site/INDEX.md", "href"), "INDEX.md"].sort()).toEqual(pages);
});

test("every link, image and anchor resolves", () => {
  const files = ["README.md", "CONTRIBUTING.md", ...find("examples/**/*.md"), ...find("docs-site/**/*.md")];
  const links = files
    .filter((file) => !file.includes("node_modules"))
    .flatMap((file) => attributes(file, "(?:href|src)").map((link) => ({ file, link })))
    .filter(({ link }) => !link.startsWith("https://"));
  const broken = links.filter(({ file, link }) => {
    const [path, anchor] = link.split("#");
    const target = path ? join(dirname(file), path) : file;
    // The binary and the site hold nothing else.
    if (file.startsWith("docs-site/") && !target.startsWith("docs-site/")) return true;
    return !existsSync(join(repository, target)) || (anchor && !attributes(target, "id").includes(anchor));
  });
  expect(links.length).toBeGreaterThan(200);
  expect(broken).toEqual([]);
});

test("every `niceeval docs PAGE` in a message or a page names one", () => {
  const mentions = [...find("src/**/*.ts"), ...find("docs-site/**/*.md")].flatMap((file) =>
    Array.from(read(file).matchAll(/niceeval docs ([a-z][\w/-]*)/g), ([, name]) => name),
  );
  expect(mentions).toContain("queue");
  expect(mentions.filter((name) => !pages.some((page) => `/${page}`.endsWith(`/${name}.md`)))).toEqual([]);
});

test("the before-and-after pages are what `tier-sync diff --out docs-site/tiers` writes", () => {
  const { root } = project();
  const { exitCode } = Bun.spawnSync([...niceeval, "tier-sync", "diff", "--out", root], { cwd: repository });
  const contents = (folder) =>
    readdirSync(folder)
      .sort()
      .map((name) => [name, readFileSync(join(folder, name), "utf8")]);
  expect(exitCode).toBe(0);
  expect(contents(join(repository, "docs-site/tiers"))).toEqual(contents(root));
});
