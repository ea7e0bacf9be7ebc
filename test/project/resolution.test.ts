import { expect, test } from "bun:test";
import { echo, evalOf, project } from "../support/project.ts";

const paths = (top) => ({ "@lib/*": [`${top}/lib/*`], "~/*": [`\${configDir}/src/*`], zod: [`${top}/types/zod.d.ts`] });
const workspace = (base, imports) =>
  project({
    "tsconfig.base.json": JSON.stringify({ compilerOptions: { paths: paths(".") } }),
    "node_modules/@acme/config/package.json": '{ "name": "@acme/config" }',
    "node_modules/@acme/config/tsconfig.json": JSON.stringify({ compilerOptions: { paths: paths("../../..") } }),
    "node_modules/plain/index.js": "module.exports = 3;",
    "types/zod.d.ts": "",
    "lib/one/index.ts": 'import "server-only"; export default 1;',
    "apps/shop/tsconfig.json": `// A comment\n${JSON.stringify({ extends: base })}`,
    "apps/shop/src/two.ts": "export default 2;",
    "apps/shop/agents/echo.ts": echo["agents/echo.ts"].replace("name:", 'version: "1", name:'),
    "apps/shop/experiments/local.ts": echo["experiments/local.ts"],
    "apps/shop/evals/a.eval.ts": `${imports}\n${evalOf("t.check([one, two, three], m.equals([1, 2, 3]));")}`,
  });
const imports =
  'import one from "@lib/one"; import two from "~/two"; import three from "plain"; import { z } from "zod"; import "path"; z.string();';
const cwd = "apps/shop";

test.each([["../../tsconfig.base"], [["../../tsconfig.base.json"]], ["@acme/config"]])(
  "the paths of a tsconfig that extends %p are followed, and what they import counts",
  async (base) => {
    const app = workspace(base, imports);
    expect((await app.exp([], { cwd })).receipt).toMatchObject({ passed: 1 });
    app.write({ "lib/one/index.ts": "export default 0;" });
    expect((await app.exp([], { cwd })).receipt).toMatchObject({ failed: 1 });
  },
);

test.each([
  ["../../tsconfig.base", "@lib/none", "lead to ../../lib/none, which is not there"],
  ["@acme/absent", "~/two", "that what it `extends` is installed"],
  ["../../tsconfig.base", "absent", "npm install absent"],
])("with %s, importing %s says what to do", async (base, specifier, fix) => {
  const { stdout, stderr } = await workspace(base, `import "${specifier}";`).run(["exp"], { cwd });
  expect((stdout + stderr).replace(/\s+/g, " ")).toContain(fix);
});
