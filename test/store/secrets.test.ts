import { Database } from "bun:sqlite";
import { expect, test } from "bun:test";
import { readdirSync, readFileSync, statSync } from "node:fs";
import { join } from "node:path";
import * as fc from "fast-check";
import { maskContent, maskedJson } from "../../src/secrets/content.ts";
import { isCredential } from "../../src/secrets/credentials.ts";
import { clip, mask, registerSecret, unmask } from "../../src/secrets/mask.ts";
import { agentServer, experimentOn } from "../support/agent-server.ts";
import { echo, evalOf, project } from "../support/project.ts";

/** Made here, so that this file holds nothing that a scanner would take for a real token. */
const random = (length, seed = "") =>
  Bun.CryptoHasher.hash("sha512", `${length}${seed}`, "base64").replace(/\W/g, "x").repeat(2).slice(0, length);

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
    "experiments/local.ts": `import { defineAgent, defineExperiment } from "niceeval";
const say = (text) => ({ type: "message", role: "assistant", text });
export default defineExperiment({
  setup() {
    process.env.SESSION_TOKEN = ${JSON.stringify([...login])}.join("");
    console.log("signed in with", process.env.SESSION_TOKEN);
    for (const piece of process.env.SPLIT_KEY.match(/.{1,8}/g)) process.stdout.write(piece);
    process.stdout.write("\\n");
  },
  agent: defineAgent({ name: "leaky", send({ text }) {
    const { DB_PASS, ORDERS_DB, SLASHED_KEY, SPLIT_KEY, SESSION_TOKEN } = process.env;
    const pieces = SPLIT_KEY.match(/.{1,8}/g);
    if (text === "throw") throw new Error("login failed for " + DB_PASS + " at " + ORDERS_DB);
    for (const piece of pieces) process.stdout.write(piece);
    const output = {
      [SESSION_TOKEN]: ORDERS_DB.split(/Password=|;/)[3],
      php: JSON.stringify({ SLASHED_KEY }).replaceAll("/", "\\\\/"),
      frames: pieces.map((content) => "data: " + JSON.stringify({ choices: [{ delta: { content } }] })).join("\\n\\n"),
      headers: { authorization: "Basic " + btoa("shop:" + ${JSON.stringify([...basic])}.join("")) },
      found: "x".repeat(3000) + "\\nghp_" + ${JSON.stringify([...shaped])}.join("") + "0123456789ab",
    };
    return { status: "completed", events: [
      { type: "action.called", callId: "c", name: "read", input: { password: DB_PASS } },
      { type: "action.result", callId: "c", status: "completed", output },
      ...pieces.map(say),
      say("done with " + DB_PASS),
    ] };
  } }),
});`,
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

test.each([
  ["DB_PASS", "abc", true],
  ["MYSQL_PWD", "abc", true],
  ["PGPASSWORD", "abc", true],
  ["GITHUB_PAT", "abc", true],
  ["OPENAI_API_KEY_2", "abc", true],
  ["DETA_PROJECT_KEY", "a0b1c2_d3e4", true],
  ["JIRA_PROJECT_KEY", "customer-support", false],
  ["PWD", "/home/someone/project", false],
  ["OLDPWD", "/home/someone", false],
  ["SSH_AUTH_SOCK", "/run/agent.sock", false],
  ["MAX_TOKENS", "100000", false],
  ["MIN_PASS_RATE", "0.9", false],
  ["BYPASS_CACHE", "always", false],
  ["API_KEY_FILE", "/run/secrets/key", false],
  ["TOKENIZERS_PARALLELISM", "false", false],
])("whether %s=%s is a credential: %p", (name, value, expected) => {
  expect(isCredential(name, value)).toBe(expected);
});

const SHAPED = [
  [`https://${random(30)}@github.com/a/b.git`, random(30)],
  [`https://${random(30)}:x-oauth-basic@github.com`, random(30)],
  ["redis://:s3cret@cache:6379", "s3cret"],
  [`https://a.blob.core.windows.net/c?sv=2024&sig=${random(20)}%2B%3D&se=1`, `${random(20)}%2B%3D`],
  [`https://b.s3.amazonaws.com/f?X-Amz-Signature=${random(64)}`, random(64)],
  [`https://fn.azurewebsites.net/api?code=${random(40)}==`, random(40)],
  [`DefaultEndpointsProtocol=https;AccountName=a;AccountKey=${random(86)}==;EndpointSuffix=x`, random(86)],
  ["Password=s3cret;User Id=app", "s3cret"],
  ["host=db user=app password=s3cret sslmode=require", "s3cret"],
  ["jdbc:postgresql://db/shop?user=app&password=s3cret", "s3cret"],
  [`Authorization: Bearer ${random(32)}`, random(32)],
  [`Authorization: Basic ${btoa("app:s3cret")}`, btoa("app:s3cret")],
  [`ghp_${random(36)}`, random(36)],
  [`sk-ant-api03-${random(93)}AA`, random(93)],
  [`sk-proj-${random(74)}T3BlbkFJ${random(74, "b")}`, random(74)],
  [`sk-or-v1-${"0a1b2c3d".repeat(8)}`, "0a1b2c3d"],
  [`AIza${random(35)}`, random(35)],
  [`xoxb-123456789012-123456789012-${random(24)}`, random(24)],
  [`sk_live_${random(24)}`, random(24)],
  [`npm_${random(36)}`, random(36)],
  [`aws_secret_access_key = ${random(40)}`, random(40).slice(-12)],
  [`eyJ${random(20)}.eyJ${random(60)}.${random(43)}`, random(43)],
  [`-----BEGIN PRIVATE KEY-----\nMI${random(62)}\n${random(64)}\n-----END PRIVATE KEY-----`, random(64)],
];

test.each(SHAPED)("%s is known by its shape or place, in text and inside JSON", (text, secret) => {
  for (const around of [text, `first line\n${text}\nlast line`, JSON.stringify({ said: `"so"\t${text}` })]) {
    const masked = mask(around);
    expect(masked).not.toContain(secret);
    expect(mask(masked)).toBe(masked);
    expect(maskContent({ text: around })).toEqual({ text: masked });
  }
});

test.each([
  "connect(host=host, password=password)",
  "postgres://app:${PASSWORD}@db, Server=db;Password=<yours>; https://x.test/?token=value",
  "git clone ssh://git@github.com/a/b.git; mail someone@example.com; https://x.test/search?key=color&page_token=a1b2c3",
  "Basic understanding. Bearer of news. The risk-assessment-of-the-year-2024-for-all-of-us",
  `call_${random(24)} toolu_${random(24)} ${crypto.randomUUID()} sha512-${random(86)}==`,
])("%s is left as it is", (text) => {
  expect(mask(text)).toBe(text);
});

test("a known secret is masked in any surroundings, spelling, cut and split, and can be put back", () => {
  const [secret, digits] = ["pa$$\\word/é 0123", "170000000000"];
  registerSecret("P", secret);
  registerSecret("D", digits);
  expect(maskedJson({ at: 1700000000001, text: digits })).toBe('{"at":1700000000001,"text":"[secret:D]"}');
  const inJson = (text) => JSON.stringify(text).slice(1, -1);
  const python = inJson(secret).replace("é", "\\u00e9");
  const form = new URLSearchParams({ a: secret }).toString().slice(2);
  for (const spelling of [
    inJson(inJson(secret)),
    inJson(secret).replace("/", "\\/"),
    python,
    form,
    encodeURIComponent(secret),
  ]) {
    expect(maskContent({ text: `a ${spelling} b` })).toEqual({ text: "a [secret:P] b" });
  }
  const property = fc.property(fc.string(), fc.string(), fc.array(fc.nat(60)), (before, after, cuts) => {
    const [text, masked] = [before + secret + after, `${before}[secret:P]${after}`];
    expect(maskContent({ data: { [text]: [text] } })).toEqual({ data: { [masked]: [masked] } });
    expect(mask(clip(text, cuts[0] ?? 0))).not.toContain(secret.slice(0, 5));
    expect(unmask(mask(text), () => {})).toBe(text);
    const ends = [0, ...cuts.sort((a, b) => a - b)];
    const logs = ends.map((start, index) => ({ stream: "stdout", text: text.slice(start, ends[index + 1]) }));
    expect(
      maskContent({ logs })
        .logs.map((line) => line.text)
        .join(""),
    ).toBe(masked);
  });
  fc.assert(property, { seed: 3 });
});

test("a secret among bytes is masked, and the other bytes stay", () => {
  registerSecret("B", "binary-0123456789");
  const bytes = (text) => Buffer.from(`\xff\x00${text}\xfe`, "latin1").toString("base64");
  expect(maskContent({ dataBase64: bytes("binary-0123456789") })).toEqual({ dataBase64: bytes("[secret:B]") });
});

test.each([
  "a",
  "://a:",
  "\\",
  "?sig=",
  "Bearer a",
  "aB3 ",
  "aB3",
  '"delta":"',
  "Password=",
  "-----BEGIN PRIVATE KEY-----",
])("1 MB of %s takes no more than linear time", (unit) => {
  const before = process.cpuUsage();
  maskedJson({ text: `@ ${random(30)} ${unit.repeat(1e6 / unit.length)}` });
  expect(process.cpuUsage(before).user).toBeLessThan(3e6);
});
