import { readFileSync } from "node:fs";
import { join } from "node:path";
import { slug } from "github-slugger";
import { type DefaultTheme, defineConfig } from "vitepress";

const site = join(import.meta.dirname, "..");

/** The sections and links of INDEX.md. */
function sidebar(): DefaultTheme.SidebarItem[] {
  const [, ...sections] = readFileSync(join(site, "../docs-site/INDEX.md"), "utf8").split(/^## /m);
  return sections.map((section) => ({
    text: section.split("\n", 1)[0],
    items: Array.from(section.matchAll(/^- \[(.+?)\]\((.+?)\.md\)/gm), ([, text, path]) => ({
      text,
      link: `/${path}`,
    })),
  }));
}

export default defineConfig({
  title: "niceeval",
  description: "Evals for AI agents, written like unit tests",
  srcDir: "../docs-site",
  outDir: "../dist/site",
  rewrites: { "INDEX.md": "index.md" },
  // The pages are plain Markdown, with GitHub's anchors.
  markdown: { html: false, attrs: { disable: true }, anchor: { slugify: slug } },
  themeConfig: { sidebar: sidebar(), search: { provider: "local" } },
  // The pages lie outside this folder, and so would not find its packages.
  vite: { resolve: { alias: { vue: join(site, "node_modules/vue") } } },
});
