import { expect, test } from "bun:test";
import { echo, evalOf, project } from "../support/project.ts";

const env = {
  DB_PASS: "48151623",
  DB_PASSWORD: "sunshine",
  CACHE_URL: "redis://:moonbeam@cache",
  SHOP_TOKEN: "k3y9z1x",
  ADMIN_PASSWORD: "test",
  POSTGRES_PASSWORD: "bookshop",
  POSTGRES_USER: "bookshop",
  PASSWORD_POLICY: "strict",
  OPENAI_API_KEY: "ollama",
  ALERT_WEBHOOK_URL: "https://chat.example.test/api/webhooks/1/a1B2c3D4e5F6g7H8i9",
  APP_CREDENTIALS: JSON.stringify({ client_id: "shop-client-name", client_secret: "zyxwvutsrqponm" }),
};

const MASKED = [
  ["sunshine", "[secret:DB_PASSWORD]"],
  ["I used sunshine, then 48151623.", "I used [secret:DB_PASSWORD], then [secret:DB_PASS]."],
  ["first line\nsunshine", "first line\n[secret:DB_PASSWORD]"],
  ["mysql -psunshine", "mysql -p[secret:DB_PASSWORD]"],
  ["AUTH moonbeam k3y9z1x", "AUTH [secret:CACHE_URL.password] [secret:SHOP_TOKEN]"],
  ['a test of {"password": "test"}', 'a test of {"password": "[secret:ADMIN_PASSWORD]"}'],
  ["The bookshop's password is bookshop.", "The bookshop's password is [secret:POSTGRES_PASSWORD]."],
  ["a1B2c3D4e5F6g7H8i9", "[secret:ALERT_WEBHOOK_URL.token]"],
  ["shop-client-name zyxwvutsrqponm", "shop-client-name [secret:APP_CREDENTIALS.client_secret]"],
];
const KEPT = "sunshines in src/sunshine/a.ts, order 1481516230, 0.48151623 of a strict test with ollama";

test("short passwords reach no export, and ids and ordinary text stay as they are", async () => {
  const sends = [...MASKED.map(([text]) => text), KEPT];
  const app = project({
    ...echo,
    "evals/sunshine.eval.ts": evalOf(`for (const text of JSON.parse(process.env.SENDS)) await t.send(text);
      await t.send({ text: "a number", data: { pin: Number(process.env.DB_PASS) } });
      t.succeeded();`),
  });
  const options = { env: { ...env, SENDS: JSON.stringify(sends) } };
  expect((await app.exp([], options)).code).toBe(0);
  await app.run(["export", "--out", "all.jsonl"]);
  const lines = app.read("all.jsonl").trim().split("\n");
  const { evalId, evidence } = lines.map((line) => JSON.parse(line)).find(({ type }) => type === "attempt");
  expect(evalId).toBe("sunshine");
  expect(evidence.turns.map(({ events }) => events[0].text)).toEqual([
    ...MASKED.map(([, masked]) => masked),
    KEPT,
    "a number",
  ]);
  expect(evidence.turns.at(-1).input.data).toEqual({ pin: "[secret:DB_PASS]" });
  expect((await app.exp(["--replay"], options)).receipt.passed).toBe(1);
});
