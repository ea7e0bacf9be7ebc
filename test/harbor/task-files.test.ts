// A task's own files, with any values in them and with a slip anywhere.
import { expect, test } from "bun:test";
import { join } from "node:path";
import * as fc from "fast-check";
import { readConfig } from "../../src/harbor/config.ts";
import { readTask } from "../../src/harbor/task.ts";
import { holds, identifier, partsOf, pick, readOrRefuse, withPart, words } from "../support/fuzz.ts";
import { project } from "../support/project.ts";
import { SUITE } from "./suite.ts";

/** TOML with each table on one line. JSON's strings and numbers are TOML's too. */
const inline = (value) => {
  if (Array.isArray(value)) return `[${value.map(inline).join(", ")}]`;
  return typeof value === "object" ? `{ ${pairs(value).join(", ")} }` : JSON.stringify(value);
};
const pairs = (table) => Object.entries(table).map(([key, value]) => `${JSON.stringify(key)} = ${inline(value)}`);
const toml = (table) => pairs(table).join("\n");
const configOf = (table) => readConfig(Buffer.from(toml(table)), "task.toml");

const samples = fc.constantFrom(...Object.values(SUITE).map(({ files }) => Bun.TOML.parse(files["task.toml"])));
const isTable = (value) => typeof value === "object" && !Array.isArray(value);

test("a key that is unknown is refused by name, wherever the task does not choose the keys", () =>
  holds(
    fc.property(samples, fc.nat(), identifier, (sample, at, name) => {
      const tables = partsOf({ sample }).filter(
        ({ path, part }) => isTable(part) && !/^(metadata|env|headers|min_reward)$/.test(path.at(-1)),
      );
      const odd = withPart({ sample }, [...pick(tables, at).path, `x_${name}`], 1).sample;
      expect(readOrRefuse(() => configOf(odd)).refusal?.message).toContain(`"x_${name}"`);
    }),
    200,
  ));

test("a value of another kind is refused, and the error names its place", () =>
  holds(
    fc.property(samples, fc.nat(), fc.constantFrom([[1]], { a: [] }, -1.5), (sample, at, other) => {
      const settings = partsOf(sample).filter(({ path }) => path[0] !== "metadata" && !path.includes("min_reward"));
      const { path } = pick(settings, at);
      const { refusal } = readOrRefuse(() => configOf(withPart(sample, path, other)));
      expect(refusal?.message, path.join(".")).toContain(`task.toml: ${path[0]}`);
    }),
    200,
  ));

const seconds = fc.integer({ min: 1, max: 86_400 });
const variables = fc.dictionary(identifier, words, { maxKeys: 3, noNullPrototype: true });
const settings = fc.record({
  agent: fc.record({ timeout_sec: seconds, user: identifier }, { requiredKeys: [] }),
  verifier: fc.record({ timeout_sec: seconds, user: identifier, env: variables }, { requiredKeys: ["timeout_sec"] }),
});
const steps = fc.array(fc.record({ own: settings, instruction: words, marked: fc.boolean() }), {
  minLength: 1,
  maxLength: 3,
});
const app = project({ "task/environment/Dockerfile": "", "task/tests/test.sh": "" });

test("each step has its instruction without the canary, and its own settings over the task's, also from Windows", () =>
  holds(
    fc.property(settings, steps, fc.boolean(), (shared, given, onWindows) => {
      const saved = (text) => (onWindows ? `\ufeff${text.replace(/\r?\n/g, "\r\n")}` : text);
      app.write({
        "task/task.toml": saved(toml({ ...shared, steps: given.map(({ own }, n) => ({ ...own, name: `s${n}` })) })),
      });
      for (const [n, { instruction, marked }] of given.entries()) {
        const mark = marked ? "<!-- a canary GUID -->\n# the Canary again\n\n" : "";
        app.write({ [`task/steps/s${n}/instruction.md`]: saved(mark + instruction) });
      }
      const read = readTask(join(app.root, "task")).steps.map(({ instruction, agent, verifier }) => [
        instruction,
        [agent.timeoutMs, agent.user],
        [verifier.timeoutMs, verifier.user, verifier.env],
      ]);
      const wanted = given.map(({ own, instruction }) => {
        const [agent, verifier] = ["agent", "verifier"].map((role) => ({ ...shared[role], ...own[role] }));
        return [
          instruction.replaceAll("\r\n", "\n"),
          [agent.timeout_sec && agent.timeout_sec * 1000, agent.user],
          [verifier.timeout_sec * 1000, verifier.user, { ...shared.verifier.env, ...own.verifier.env }],
        ];
      });
      expect(read).toEqual(wanted);
    }),
  ));
