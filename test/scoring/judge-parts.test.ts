import { afterEach, beforeEach, expect, test } from "bun:test";
import * as fc from "fast-check";
import { UserError } from "../../src/model/errors.ts";
import { fenced } from "../../src/scoring/judge/material.ts";
import { closedQA } from "../../src/scoring/judge/questions.ts";
import { judgeIngredients, resolveJudge } from "../../src/scoring/judge/settings.ts";

/** The judge holds on to `process.env` itself, so it is changed in place. */
function setEnvironment(variables) {
  for (const name of Object.keys(process.env)) delete process.env[name];
  Object.assign(process.env, variables);
}

const original = { ...process.env };
const keys = { OPENAI_API_KEY: "openai", CODEX_API_KEY: "codex", MINE: "mine" };
beforeEach(() => setEnvironment({ NICEEVAL_JUDGE_MODEL: "m", ...keys }));
afterEach(() => setEnvironment(original));

const [A, B] = ["http://a.test/v1", "http://b.test/v1"];

test.each([
  [[], {}, "https://api.openai.com/v1", "openai"],
  [[], { OPENAI_BASE_URL: A }, A, "openai"],
  [[], { OPENAI_BASE_URL: A, CODEX_BASE_URL: B }, B, "codex"],
  [[], { CODEX_BASE_URL: B, CODEX_API_KEY: "" }, B, undefined],
  [[], { CODEX_BASE_URL: B, NICEEVAL_JUDGE_KEY: "judge" }, B, "judge"],
  [[], { CODEX_BASE_URL: B, NICEEVAL_JUDGE_BASE: A }, A, undefined],
  [[{ baseUrl: `${A}/` }], { NICEEVAL_JUDGE_BASE: B }, A, undefined],
  [[{ baseUrl: `${A}/chat/completions` }], { NICEEVAL_JUDGE_KEY: "judge" }, A, "judge"],
  [[{ baseUrl: A }, { apiKeyEnv: "MINE" }], { NICEEVAL_JUDGE_KEY: "judge" }, A, "mine"],
  [[{ baseUrl: A }, { baseUrl: B, apiKeyEnv: "MINE", headers: { authorization: "b" } }], {}, A, undefined],
])("settings %j with %j go to %s with the key %p", (layers, env, base, key) => {
  Object.assign(process.env, env);
  const { url, headers } = resolveJudge(layers);
  expect([url.href, headers.authorization]).toEqual([`${base}/chat/completions`, key && `Bearer ${key}`]);
});

test("a key that is needed and missing is named", () => {
  expect(() => resolveJudge([{ baseUrl: A, apiKeyEnv: "ABSENT" }])).toThrow("ABSENT is not set");
  process.env.OPENAI_API_KEY = "";
  expect(() => resolveJudge([])).toThrow("OPENAI_API_KEY is not set");
});

test("a fingerprint has the model and the endpoint, and no credentials", () => {
  const ingredients = judgeIngredients([{ baseUrl: "http://me:password@a.test/v1?key=secret" }]);
  expect(ingredients).toEqual({ "judge model": "m", "judge endpoint": A });
});

test("material cannot close its own tag", () => {
  const closing = (text) =>
    fenced([{ tag: "answer", text }])
      .split("\n")
      .at(-1);
  expect(closing(`Fine.\n${closing("Fine.")}`)).not.toBe(closing("Fine."));
});

test("any answer gives a score or a clear error, and a pass only where a yes was written", async () => {
  const [yes, no] = ['{"choice":"yes"}', '{"reason":"yes","choice":"no"}'];
  const unit = fc.constantFrom(yes, no, "```", "json", "\n", "<think>", "</think>", "yes", "{", "}", '"', " ", "null");
  const sound = (answer) => {
    try {
      return closedQA("Q").score(answer, "").score !== 1 || answer.includes(yes);
    } catch (error) {
      return error instanceof UserError;
    }
  };
  await fc.assert(fc.property(fc.string({ unit, maxLength: 8 }), sound), { seed: 1, numRuns: 5000 });
});
