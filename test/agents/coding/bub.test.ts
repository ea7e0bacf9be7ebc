import { expect, test } from "bun:test";
import { existsSync, readFileSync } from "node:fs";
import { join } from "node:path";
import { agentProject } from "./rig.ts";

function wheel(name, version, files) {
  const info = `${name}-${version}.dist-info`;
  const all = {
    ...files,
    [`${info}/METADATA`]: `Metadata-Version: 2.1\nName: ${name}\nVersion: ${version}\nProvides-Extra: trace\n`,
    [`${info}/WHEEL`]: "Wheel-Version: 1.0\nRoot-Is-Purelib: true\nTag: py3-none-any\n",
    [`${info}/RECORD`]: "",
  };
  return Object.fromEntries(Object.entries(all).map(([path, text]) => [`wheels/${name}-${version}/${path}`, text]));
}

test.skipIf(!existsSync("/usr/bin/pip3") || !Bun.which("bwrap"))(
  "bub is installed once with its plugins, and each turn reads its own part of the tape (coding-agents)",
  async () => {
    const body = `const turns = [await t.send("--one"), await t.send("two"), await t.newSession().send("three")];
for (const turn of turns) {
  turn.loadedSkill("arithmetic");
  turn.calledTool("shell", { input: { cmd: "exit 3" }, status: "failed", count: 1 });
}
await report(turns.map(({ message, usage }) => ({ message, usage })));
if (process.env.REFUSE) await t.send("refuse");`;
    const made = agentProject({ factory: "bubAgent", model: "openai:gpt-5.5" }, undefined, body, {
      options: { pythonPlugins: ["bub_plugin"], env: { PIP_NO_INDEX: "1", PIP_FIND_LINKS: "/tmp/wheels" } },
      sandbox: `localSandbox({ network: false }).setup(async (sandbox) => {
        if (process.env.REFUSE) return;
        await sandbox.uploadDirectory("wheels", "/tmp/wheels");
        await sandbox.runShell('cd /tmp/wheels; for w in *; do (cd $w; python3 -m zipfile -c ../$w-py3-none-any.whl *); done');
      })`,
      files: {
        "niceeval.config.ts": "export default { telemetry: { flushMs: 0 } };",
        ...wheel("bub", "0.5.1", {
          "bub/__init__.py": "",
          "bub/__main__.py": readFileSync(join(import.meta.dir, "bub-stand-in.py"), "utf8"),
        }),
        ...wheel("bub_plugin", "1.0", { "bub_plugin.py": 'NAME = "plugin"' }),
      },
    });
    expect((await made.exp()).problems).toEqual([]);
    const usage = {
      inputTokens: 200,
      outputTokens: 40,
      cacheReadTokens: 2000,
      requests: 2,
      costUSD: expect.closeTo(0.0032, 9),
    };
    expect(made.report()).toMatchObject(
      ["--one", "two", "three"].map((text) => ({ message: `${text} plugin cdef`, usage })),
    );

    // This sandbox has no wheels to install from.
    const { problems } = await made.exp([], { REFUSE: "1" });
    expect(problems).toMatchObject([
      { event: "error", message: expect.stringContaining("bub stopped: Error code: 401") },
    ]);
  },
  120_000,
);
