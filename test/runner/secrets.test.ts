import { Database } from "bun:sqlite";
import { expect, test } from "bun:test";
import { readdirSync, readFileSync } from "node:fs";
import { join } from "node:path";
import * as fc from "fast-check";
import { clip, mask, maskJson, registerSecret, unmask } from "../../src/secrets/mask.ts";
import { agentServer, experimentOn } from "../support/agent-server.ts";
import { evalOf, project } from "../support/project.ts";

const KEY = 'sk-live-51Hx"9Qw/ZZtop';
const HEADER = "hdr-0123456789abcdef";

function everyStoredByte({ root }) {
  const folder = join(root, ".niceeval");
  const raw = readdirSync(folder).map((name) => readFileSync(join(folder, name), "latin1"));
  using store = new Database(join(folder, "results.db"), { readonly: true });
  return (
    raw.join() +
    store
      .query("SELECT data FROM blobs")
      .values()
      .map(([data]) => Bun.zstdDecompressSync(data))
  );
}

test("a key that the agent echoes is in no byte of the store or of any output, yet assertions see it", async () => {
  using server = agentServer(() => `${"x".repeat(3000)} ${KEY} ${JSON.stringify({ KEY })} ${HEADER}`);
  const app = project({
    ".env": `SHOP_API_KEY='${KEY}'`,
    "experiments/local.ts": experimentOn(server.url, { agent: `headers: { authorization: "Bearer ${HEADER}" },` }),
    "evals/leak.eval.ts": `console.log(process.env.SHOP_API_KEY);${evalOf(`await t.send(process.env.SHOP_API_KEY); console.log(t.reply);
      t.diagnostic({ code: "c", level: "info", message: "postgres://app:" + "hunter" + "2@db/shop" });
      for (let n = 60; n < 85; n++) t.check("", m.includes("y".repeat(n) + process.env.SHOP_API_KEY)).soft();
      t.check(t.reply, m.excludes(process.env.SHOP_API_KEY));`)}`,
  });
  const outputs = [];
  for (const args of [
    ["exp", "--junit", "junit.xml"],
    ["exp", "--json"],
    ["exp", "--replay"],
  ]) {
    const { code, stdout, stderr } = await app.run(args);
    expect([code, (await app.attempts()).leak.verdict]).toEqual([1, "failed"]);
    outputs.push(stdout, stderr);
  }
  const { locator } = (await app.attempts()).leak;
  for (const form of [[], ["--execution"], ["--source"]])
    outputs.push((await app.run(["show", locator, ...form, "--json"])).stdout);
  await app.run(["export", "--out", "all.jsonl"]);
  const everything = [...outputs, app.read("junit.xml"), app.read("all.jsonl"), everyStoredByte(app)].join();
  expect(everything).toContain("[secret:SHOP_API_KEY]");
  for (const part of ["sk-live", "ZZtop", HEADER, "hunter2"]) expect(everything).not.toContain(part);

  app.write({
    ".env": "",
    "evals/leak.eval.ts": evalOf('await t.send("[secret:SHOP_API_KEY]"); t.check(t.reply, m.excludes("sk-"));'),
  });
  expect((await app.exp(["--replay"])).events[1].message).toContain("held the secret SHOP_API_KEY");
});

test("masking survives any surroundings, any cut and JSON, and can be undone", async () => {
  const [secret, digits] = ["pa$$\\word-é-0123", "170000000000"];
  registerSecret("P", secret);
  registerSecret("D", digits);
  expect(JSON.parse(maskJson(`{"at":${digits}1,"text":"${digits}"}`))).toEqual({
    at: 1700000000001,
    text: "[secret:D]",
  });
  await fc.assert(
    fc.property(fc.string(), fc.string(), fc.nat(40), (before, after, cut) => {
      const text = before + secret + after;
      expect(JSON.parse(maskJson(JSON.stringify({ [text]: [text] })))).toEqual({
        [mask(text)]: [`${before}[secret:P]${after}`],
      });
      expect(mask(clip(text, cut))).not.toContain(secret.slice(0, 5));
      expect(unmask(mask(text), () => {})).toBe(text);
    }),
    { seed: 3 },
  );
});
