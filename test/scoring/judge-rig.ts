import { echo, evalOf, project } from "../support/project.ts";

export const says = (choice, reason = "Because.") => JSON.stringify({ reason, choice });
export const promptOf = (request) => request.messages[0].text;
export const settingsOf = (model) => ({ NICEEVAL_JUDGE_MODEL: "referee", NICEEVAL_JUDGE_BASE: model.baseUrl });
export const polite = 'await t.send("Hello"); t.judge.autoevals.closedQA("Polite?").gate();';

/** Runs one eval against a judge, and gives its diagnosis. */
export async function judged(body, env, { fields = "", files = {} } = {}) {
  const p = project({ ...echo, "evals/a.eval.ts": evalOf(body, fields), ...files });
  const { code } = await p.exp([], { env });
  return { code, p, ...(await p.attempt("a")) };
}
