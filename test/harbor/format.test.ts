import { expect, test } from "bun:test";
import { symlinkSync } from "node:fs";
import { join } from "node:path";
import * as fc from "fast-check";
import { readConfig } from "../../src/harbor/config.ts";
import { networkOf } from "../../src/harbor/provider.ts";
import { combineRewards, meetsMinimum, readRewards } from "../../src/harbor/reward.ts";
import { scriptFolder } from "../../src/harbor/script-folder.ts";
import { project } from "../support/project.ts";
import { SUITE } from "./suite.ts";

const config = (text) => readConfig(Buffer.from(text), "task.toml");

test.each([
  ["[agent]\ntimeout_secs = 5", 'agent: unknown key "timeout_secs". Did you mean "timeout_sec"?'],
  ["colour = 1", 'unknown key "colour"'],
  ['[[steps]]\nname = "a"\n[steps.verifier]\nretries = 1', 'steps[0].verifier: unknown key "retries"'],
  ["[environment]\ngpus = 1", "environment.gpus: niceeval cannot give a sandbox GPUs"],
  ['[environment.tpu]\ntype = "v4"', "environment.tpu: niceeval cannot give a sandbox TPUs"],
  ['[environment]\nos = "windows"', "Linux"],
  ['schema_version = "2.0"', "version 1"],
  ['[environment]\nallowed_hosts = ["a.example"]', 'needs network_mode = "allowlist"'],
  ['[environment]\nmemory = "1G"\nmemory_mb = 512', "differ"],
  ['[[steps]]\nname = "../x"', "steps[0].name"],
  ['artifacts = [{ source = "/a", destination = "../b" }]', "artifacts[0].destination"],
  ['[[environment.mcp_servers]]\nname = "a"\ncommand = "x"', "mcp_servers[0]"],
  ["[agent]\ntimeout_sec = inf", "agent.timeout_sec"],
  ["[agent", "task.toml is not TOML"],
])("%j is refused", (text, message) => expect(() => config(text)).toThrow(message));

test("a damaged task.toml is read or refused, and never crashes the reader", () => {
  const wholes = fc.constantFrom(...Object.values(SUITE).map(({ files }) => files["task.toml"]));
  const damage = fc.property(
    wholes,
    fc.nat(400),
    fc.nat(8),
    fc.string({ unit: "binary", maxLength: 4 }),
    (whole, at, cut, noise) => {
      try {
        return config(whole.slice(0, at) + noise + whole.slice(at + cut)).verifier.timeout_sec > 0;
      } catch (error) {
        return error.code === "unsupported-task" && !/is not (a function|an object)/.test(error.message);
      }
    },
  );
  fc.assert(damage, { seed: 17, numRuns: 500 });
});

test("older spellings and a file from Windows are read", () => {
  const { environment, metadata } = config(
    '\ufeffversion = "1.0"\r\n[metadata]\r\nmade = 2024-01-01\r\n[environment]\r\nmemory = "1.5G"\r\nstorage = "10g"',
  );
  expect([environment.memory, environment.storage, Object.keys(metadata)]).toEqual([1536, 10240, ["made"]]);
});

test("a task's hosts never become the host's loopback or the whole internet", () => {
  const allowing = (...allowed_hosts) => networkOf({ network_mode: "allowlist", allowed_hosts });
  expect(allowing("PyPI.org.", "*.example.com", "localhost", "public")).toEqual({
    allow: ["pypi.org", "*.example.com"],
  });
  expect([allowing(), networkOf({ network_mode: "no-network" }), networkOf({ allow_internet: false })]).toEqual([
    false,
    false,
    false,
  ]);
  expect(() => config('[environment]\nnetwork_mode = "allowlist"\nallowed_hosts = ["localhost:5432"]')).toThrow(
    "no port",
  );
});

const rewards = (name, text) => Object.fromEntries(readRewards(name, Buffer.from(text)));

test("any finite number is a reward", () => {
  const roundTrip = fc.property(
    fc.double({ noNaN: true, noDefaultInfinity: true }).filter((n) => !Object.is(n, -0)),
    (reward) => {
      expect(rewards("reward.txt", ` ${reward}\r\n`)).toEqual({ reward });
      expect(rewards("reward.json", JSON.stringify({ a: reward, b: true }))).toEqual({ a: reward, b: 1 });
    },
  );
  fc.assert(roundTrip, { seed: 17 });
});

test("nothing else is", () => {
  for (const text of ["", " \n", "yes", "1\n0", "0x1", "1,0", "NaN", "Infinity", "1e999", "1 point"]) {
    expect(() => rewards("reward.txt", text)).toThrow("reward.txt should hold a number");
  }
  for (const text of ["", "1", "[1]", "{}", '{"a": "1"}', '{"a": null}', '{"a": 1e999}', '{"a": 1']) {
    expect(() => rewards("reward.json", text)).toThrow("reward.json should hold an object of numbers");
  }
});

test("steps are averaged by name, and a reward that is missing meets no minimum", () => {
  const steps = [{ a: 1, b: 1 }, { a: 0.5 }].map((step) => new Map(Object.entries(step)));
  expect(Object.fromEntries(combineRewards([...steps, undefined], "mean"))).toEqual({ a: 0.75, b: 0.5 });
  expect(combineRewards([...steps, undefined], "final")).toBeUndefined();
  expect([{ a: 0.5 }, { b: 0 }, 0].map((minimum) => meetsMinimum(steps[1], minimum))).toEqual([true, false, false]);
});

test("a link in a task's tests may lead within the task, and nowhere else", () => {
  const { root } = project({ "task/tests/test.sh": "", "task/shared/a": "", secret: "" });
  const entries = () => scriptFolder(join(root, "task"), join(root, "task/tests"), "/tests", "test.sh");
  symlinkSync("../shared", join(root, "task/tests/shared"));
  expect(entries().map(({ path, type }) => `${type} ${path}`)).toEqual([
    "directory /tests/shared",
    "file /tests/shared/a",
    "file /tests/test.sh",
  ]);
  symlinkSync("../../secret", join(root, "task/tests/secret"));
  expect(entries).toThrow("is a link that does not lead to a file or folder of its task");
  symlinkSync("..", join(root, "task/solution"));
  expect(() => scriptFolder(join(root, "task"), join(root, "task/solution"), "/solution", "solve.sh")).toThrow(
    "is a link",
  );
});
