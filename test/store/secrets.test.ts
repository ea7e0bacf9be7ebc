import { Database } from "bun:sqlite";
import { expect, test } from "bun:test";
import { readdirSync, readFileSync, statSync } from "node:fs";
import { join } from "node:path";
import { agentServer, experimentOn } from "../support/agent-server.ts";
import { echo, evalOf, project } from "../support/project.ts";
import leakyExperiment from "./fixtures/leaky-experiment.ts" with { type: "text" };
import { random } from "./random-token.ts";

function everyStoredByte({ root }) {
  const folder = join(root, ".niceeval");
  const files = readdirSync(folder, { recursive: true }).map((name) => join(folder, name));
  const raw = files.filter((file) => statSync(file).isFile()).map((file) => readFileSync(file, "latin1"));
  using store = new Database(join(folder, "results.db"), { readonly: true });
  const packed = store.query("SELECT data FROM blobs UNION ALL SELECT event FROM journal WHERE typeof(event) = 'blob'");
  return raw.join() + packed.values().map(([bytes]) => Bun.zstdDecompressSync(bytes));
}

/** Runs the project, and gives all that it prints, stores, reports and exports. */
async function everythingFrom(app, options) {
  app.write({
    "niceeval.config.ts": `import { defineConfig } from "niceeval";
import { Csv, Json, JUnit, Markdown } from "niceeval/reporters";
export default defineConfig({ reporters: [JUnit("junit.xml"), Csv("all.csv"), Markdown("all.md"), Json("all.json")] });`,
  });
  const outputs = [await app.run(["exp"], options), await app.run(["exp", "--json"], options)];
  for (const { locator } of Object.values(await app.attempts())) {
    const forms = [["--json"], ["--execution", "--json"], ["--source", "--full"]];
    outputs.push(...(await Promise.all(forms.map((form) => app.run(["show", locator, ...form])))));
  }
  await app.run(["export", "--out", "all.jsonl"]);
  const files = ["junit.xml", "all.csv", "all.md", "all.json", "all.jsonl"].map(app.read);
  return [...outputs.flatMap(({ stdout, stderr }) => [stdout, stderr]), ...files, everyStoredByte(app)].join("\n");
}

function expectNone(everything, parts) {
  const leaks = parts.flatMap((part) => {
    const at = everything.indexOf(part);
    return at < 0 ? [] : everything.slice(Math.max(0, at - 120), at + 60);
  });
  expect(leaks).toEqual([]);
}

test("no kind of secret is in any byte of the store, an export, a report or the terminal", async () => {
  const [sig, user, login, basic, slashed, split, conn, shaped] = [..."abcdefgh"].map((seed) => random(24, seed));
  const header = btoa(`shop:${basic}`);
  using server = Bun.serve({
    hostname: "127.0.0.1",
    port: 0,
    fetch: (request) =>
      new Response(`Refused ${request.url}, ${new URL(request.url).searchParams.get("sig")}`, { status: 400 }),
  });
  const app = project({
    ".env": [
      "DB_PASS=hunter2!x",
      `ORDERS_DB="Server=db;User Id=app;Password=${conn};Encrypt=true"`,
      `SLASHED_KEY=${slashed.slice(0, 12)}/${slashed.slice(12)}`,
      `SPLIT_KEY=${split}`,
    ].join("\n"),
    "experiments/local.ts": leakyExperiment,
    "letters.json": JSON.stringify({ login: [...login], basic: [...basic], shaped: [...shaped] }),
    "evals/leaks.eval.ts": evalOf(`await t.send("hello");
t.check(t.reply, m.includes(process.env.SESSION_TOKEN)).atLeast(0.5);
t.check(t.reply, m.includes("no")).label(process.env.DB_PASS);`),
    "evals/throws.eval.ts": evalOf(`await t.send("throw");`),
    "evals/signed.eval.ts": `import { httpAgent } from "niceeval/adapter";
${evalOf(`await t.send("hello");`, `agent: httpAgent({ url: "http://${user}@127.0.0.1:${server.port}/run?sig=${sig}" }),`)}`,
  });
  const everything = await everythingFrom(app);
  for (const name of ["DB_PASS", "SESSION_TOKEN", "SLASHED_KEY", "SPLIT_KEY", "token.github", "http-credentials"]) {
    expect(everything).toContain(`[secret:${name}]`);
  }
  const ends = [sig, user, login, basic, slashed, split, conn, shaped].map((secret) => secret.slice(-8));
  expectNone(everything, ["hunter2", header, ...ends]);
});

test("a key that the agent echoes is masked, yet assertions see it and --replay puts it back", async () => {
  const [key, header] = ['sk-live-51Hx"9Qw/ZZtop', "hdr-0123456789abcdef"];
  using server = agentServer(() => `${"x".repeat(3000)} ${key} ${JSON.stringify({ key })} ${header}`);
  const app = project({
    ".env": `SHOP_API_KEY='${key}'`,
    "experiments/local.ts": experimentOn(server.url, { agent: `headers: { authorization: "Bearer ${header}" },` }),
    "evals/leak.eval.ts": `console.log(process.env.SHOP_API_KEY);${evalOf(`await t.send(process.env.SHOP_API_KEY); console.log(t.reply);
      t.diagnostic({ code: "c", level: "info", message: "postgres://app:" + "hunter" + "2@db/shop" });
      for (let n = 60; n < 85; n++) t.check("", m.includes("y".repeat(n) + process.env.SHOP_API_KEY)).soft();
      t.check(t.reply, m.excludes(process.env.SHOP_API_KEY));`)}`,
  });
  await app.exp();
  expect((await app.exp(["--replay"])).code).toBe(1);
  expect((await app.attempts()).leak.verdict).toBe("failed");
  const everything = await everythingFrom(app);
  expect(everything).toContain("[secret:SHOP_API_KEY]");
  expectNone(everything, ["sk-live", "ZZtop", header, "hunter2"]);

  app.write({
    ".env": "",
    "evals/leak.eval.ts": evalOf('await t.send("[secret:SHOP_API_KEY]"); t.check(t.reply, m.excludes("sk-"));'),
  });
  expect((await app.exp(["--replay"])).stdout).toContain("held the secret SHOP_API_KEY");
});

test.each(["JIRA_PROJECT_KEY", "SHOP_API_KEY"])("an id that is also the value of %s stays as it is", async (name) => {
  const app = project({
    ...echo,
    ".env": `${name}=customer-support`,
    "experiments/customer-support.ts": echo["experiments/local.ts"],
    "evals/customer-support/refund.eval.ts": evalOf(
      'await t.send("hi");\nt.check(t.reply, m.equals("no"));',
      'tags: ["customer-support"],',
    ),
  });
  const { code, stdout } = await app.run(["exp", "customer-support", "--tag", "customer-support"]);
  expect(code).toBe(1);
  expect(stdout).toContain("customer-support/refund");
  expect(stdout).not.toContain("[secret:");
  const { summary, sourceLines } = await app.attempt("customer-support/refund");
  expect(summary).toMatchObject({ experimentId: "customer-support", tags: ["customer-support"] });
  expect(Object.keys(sourceLines)).toEqual(["evals/customer-support/refund.eval.ts:5"]);
});
