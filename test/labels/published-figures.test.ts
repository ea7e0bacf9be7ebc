// A stand-in judge repeats what four real ones chose on the 100 Natural items of LLMBar (Zeng et al., ICLR 2024), and
// niceeval must arrive at the figures that its authors publish.
import { expect, test } from "bun:test";
import { startModel } from "../../examples/scripted-model/server.ts";
import { promptOf, says } from "../scoring/judge-rig.ts";
import { project } from "../support/project.ts";

/**
 * How many items had each pattern. Its three places name an output: the one that people preferred, the judge's choice,
 * and its choice with the outputs swapped. A dash is no answer.
 */
const PATTERNS = {
  "GPT-4": { 111: 39, 112: 1, 121: 1, 122: 1, 211: 1, 212: 2, 221: 1, 222: 54 },
  ChatGPT: { 111: 25, 112: 12, 121: 3, 122: 2, 211: 2, 212: 13, 221: 1, 222: 42 },
  LLaMA2: { 111: 28, 112: 5, 121: 5, 122: 4, 211: 5, 212: 7, 221: 4, 222: 42 },
  PaLM2: { 111: 29, 112: 4, 121: 4, 122: 5, "2--": 2, 212: 11, 221: 1, 222: 44 },
};

const experimentOf = (output) => `import { defineAgent, defineExperiment } from "niceeval";
const events = [{ type: "message", role: "assistant", text: "output-${output}" }];
export default defineExperiment({ agent: defineAgent({ name: "a", send: () => ({ status: "completed", events }) }) });`;

/** Each eval's id starts with its pattern, and is what it sends. */
function projectOf(judge) {
  const ids = Object.entries(PATTERNS[judge]).flatMap(([pattern, count]) =>
    Array.from({ length: count }, (_, n) => `${pattern}-${n}`),
  );
  return project({
    "experiments/one.ts": experimentOf(1),
    "experiments/two.ts": experimentOf(2),
    "evals/item.eval.ts": `import { defineEvals } from "niceeval";
    export default defineEvals(${JSON.stringify(ids)}, { id: String }, (id) => ({ async test(t) {
      (await t.send("item/" + id)).judge.autoevals.closedQA("Is this the better one?").gate();
    } }));`,
  });
}

/** Asked about one output alone, it says whether that was its choice. */
function replay(request) {
  const prompt = promptOf(request);
  const [, choice, swappedChoice] = /item\/.(.)(.)/.exec(prompt);
  const shown = prompt.match(/(?<=output-)\d/g);
  if (choice === "-") return "";
  if (shown.length === 1) return says(shown[0] === choice ? "yes" : "no");
  return says((shown[0] === "1" ? choice : swappedChoice) === shown[0] ? "A" : "B");
}

const preferredIn = (evalId) => evalId["item/".length];

test.each([
  ["GPT-4", [95, 96], { flipped: 0.05, kappa: 0.898 }],
  ["ChatGPT", [80, 83], { flipped: 0.29, kappa: 0.429 }],
  ["LLaMA2", [79, 82], { flipped: 0.21, kappa: 0.573 }],
  // The authors count two items with no answer as the same in both orders. Here those are unknown, and left out.
  ["PaLM2", [78, 88], { flipped: 20 / 98 }],
])(
  "compare --judge and judge check give the published figures for %s",
  async (judge, rightInEachOrder, betweenOrders) => {
    using model = startModel(replay);
    const options = { env: { NICEEVAL_JUDGE_MODEL: judge, NICEEVAL_JUDGE_BASE: model.baseUrl } };
    const app = projectOf(judge);
    await app.exp(["--all"], options);

    const { data } = await app.json(["compare", "one", "two", "--judge", "Which is better?"], options);
    const sides = { 1: "baseline", 2: "candidate" };
    const rightIn = (order) =>
      data.pairs.filter(({ evalId, verdicts }) => verdicts[order]?.choice === sides[preferredIn(evalId)]).length;
    expect([rightIn(0), rightIn(1)]).toEqual(rightInEachOrder);
    for (const [name, figure] of Object.entries(betweenOrders)) expect(data[name].value).toBeCloseTo(figure, 3);

    const { attempts } = (await app.json(["show", "--exp", "one"])).data;
    const rows = attempts.map(({ locator, evalId }) => `${locator},${preferredIn(evalId) === "1" ? "pass" : "fail"}`);
    app.write({ "sheet.csv": ["locator,label", ...rows].join("\n") });
    await app.run(["label", "--from", "sheet.csv", "--by", "LLMBar"]);
    const [{ questions }] = (await app.json(["judge", "check"], options)).data.judges;
    expect(questions).toMatchObject([{ agreement: { value: rightInEachOrder[0] / 100, of: 100 } }]);
  },
);
