// Asks the project's judge about stored material, for `judge check` and `compare --judge`.
import { appendFileSync, existsSync, mkdirSync, readFileSync } from "node:fs";
import { dirname } from "node:path";
import { isWithin } from "../model/selector.ts";
import { addCosts } from "../model/usage.ts";
import { projectRoot } from "../project/call-site.ts";
import { type Discovered, discoverEvals, discoverExperiments } from "../project/load/discovery.ts";
import { importWithin, loadConfig, loadEvals, loadExperiments } from "../project/load/modules.ts";
import type { JudgeReply, JudgeRequest } from "../protocol/calls/judge.ts";
import { judge } from "../scoring/judge/judge.ts";
import { type JudgeSettings, resolveJudge } from "../scoring/judge/settings.ts";
import { mask } from "../secrets/mask.ts";

const HOPELESS = new Set(["auth", "quota", "unreachable", "missing-env"]);
const load = importWithin(60_000, () => {});

/** Finds a definition's judge settings by its id. One that is gone since has none. */
function settingsById(
  files: Discovered[],
  definitionsIn: (file: Discovered) => Promise<{ id: string; definition?: { judge?: unknown } }[]>,
): (id: string) => Promise<JudgeSettings | undefined> {
  const loaded = new Map<Discovered, Promise<Map<string, unknown>>>();
  const index = async (file: Discovered): Promise<Map<string, unknown>> =>
    new Map((await definitionsIn(file)).map(({ id, definition }) => [id, definition?.judge]));
  return async (id) => {
    for (const file of files.filter((each) => isWithin(id, each.id))) {
      const settings = (await loaded.getOrInsertComputed(file, index)).get(id);
      if (typeof settings === "object") return settings as JudgeSettings;
    }
    return undefined;
  };
}

const config = loadConfig();
const ofExperiment = settingsById(discoverExperiments(projectRoot), (file) => loadExperiments(file, load));
const ofEval = settingsById(discoverEvals(projectRoot), async (file) => (await loadEvals(file, load)).evals);

const answersByFile = new Map<string, Map<string, string>>();

/** A crash may have cut a line short, and that answer is asked for again. */
function readAnswers(file: string): Map<string, string> {
  mkdirSync(dirname(file), { recursive: true });
  const lines = existsSync(file) ? readFileSync(file, "utf8").split("\n") : [];
  return new Map(lines.flatMap((line) => Bun.JSONL.parseChunk(`${line}\n`).values as [string, string][]));
}

export async function judgeStored({
  asked,
  experimentId,
  evalId,
  model,
  answersFile,
}: JudgeRequest): Promise<JudgeReply> {
  const { pricing, judge: general } = await config;
  const layers = [await ofEval(evalId), await ofExperiment(experimentId), general];
  const question = { ...asked, model: model ?? asked.model };
  const answers = answersByFile.getOrInsertComputed(answersFile, readAnswers);
  const name = resolveJudge([{ model: question.model }, ...layers]).model;
  let costUSD: number | null = 0;
  const { score, reason, fix, code } = await judge(question, layers, {
    signal: new AbortController().signal,
    pricing,
    recorded: (request) => answers.get(request),
    answered({ request, answer, usage, reused }) {
      costUSD = addCosts(costUSD, usage?.costUSD ?? null);
      if (answer !== undefined && !reused) appendFileSync(answersFile, `\n${JSON.stringify([request, mask(answer)])}`);
    },
  });
  return { model: name, score, reason, fix, hopeless: HOPELESS.has(code ?? ""), costUSD };
}
