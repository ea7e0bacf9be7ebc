import { describe, expect, test } from "bun:test";
import { existsSync } from "node:fs";
import { join } from "node:path";
import { startModel } from "../../../examples/scripted-model/server.ts";
import { docker } from "../../support/docker.ts";
import { repository } from "../../support/project.ts";
import { agentProject, call, containerWith, expectOnlyToken, FIND_KEYS, python, replies } from "./rig.ts";

const wheels = join(repository, ".tools/bub-wheels");
const MINUTES = 300_000;
const bub = { factory: "bubAgent", model: "openai:gpt-5.5", path: "/v1" };

const PLUGIN = {
  "plugin/shop.py":
    'from bub import hookimpl\n@hookimpl\ndef system_prompt(prompt, state):\n    return "From the plugin."\n',
  "plugin/shop-1.dist-info/METADATA": "Metadata-Version: 2.1\nName: shop\nVersion: 1\n",
  "plugin/shop-1.dist-info/WHEEL": "Wheel-Version: 1.0\nRoot-Is-Purelib: true\nTag: py3-none-any\n",
  "plugin/shop-1.dist-info/entry_points.txt": "[bub]\nshop = shop\n",
  "plugin/shop-1.dist-info/RECORD": "",
};

const BODY = `const turns = [await t.send("--one"), await t.send("two")];
turns[0].calledTool("shell", { input: { command: /exit 3/ }, status: "failed", count: 1 });
turns[1].calledTool("file_write", { status: "completed", count: 1 });
turns[1].notCalledTool("shell");
t.sandbox.fileChanged("note.txt");
await report(turns.map(({ message, usage }) => ({ message, usage })));`;

async function worksOverTwoTurns(sandbox, env) {
  using model = startModel(
    replies(
      call("bash", { command: `${FIND_KEYS}; exit 3` }),
      "One.",
      call("fs_write", { path: "note.txt", content: "Hi" }),
      "Two.",
    ),
  );
  const made = agentProject(bub, model, BODY, {
    options: {
      pythonPlugins: ["shop"],
      instructions: "Answer in Norwegian.",
      env: { PIP_NO_INDEX: "1", PIP_COMPILE: "false", PIP_FIND_LINKS: "/tmp/wheels" },
    },
    sandbox: `${sandbox}.setup(async (sandbox) => {
      await sandbox.uploadDirectory(${JSON.stringify(wheels)}, "/tmp/wheels");
      await sandbox.uploadDirectory("plugin", "/tmp/plugin");
      await sandbox.runShell("cd /tmp/plugin; python3 -m zipfile -c /tmp/wheels/shop-1-py3-none-any.whl *");
    })`,
    files: PLUGIN,
  });
  expect((await made.exp([], env)).problems).toEqual([]);
  const usage = { inputTokens: 200, outputTokens: 40, cacheReadTokens: 2000, costUSD: expect.closeTo(0.0032, 9) };
  expect(made.report()).toMatchObject([
    { message: "One.", usage },
    { message: "Two.", usage },
  ]);
  const last = model.requests.at(-1);
  expectOnlyToken(last);
  for (const text of ["From the plugin.", "Answer in Norwegian.", "your direct reply is what the user receives"]) {
    expect(last.system).toContain(text);
  }
}

describe.skipIf(!existsSync(wheels) || !Bun.which("bwrap"))("the real bub (python-agents)", () => {
  test(
    "works over two turns in the local sandbox, with a plugin and without the key",
    () =>
      worksOverTwoTurns(`localSandbox({ network: false, readOnly: ["${python}"] })`, {
        PATH: `${python}/bin:${process.env.PATH}`,
      }),
    MINUTES,
  );

  test.skipIf(!docker.available)(
    "does so in a container (docker)",
    async () => {
      const { sandbox, env } = await containerWith("python");
      await worksOverTwoTurns(sandbox, env);
    },
    MINUTES,
  );
});
