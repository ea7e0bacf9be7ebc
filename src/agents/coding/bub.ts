import { UserError } from "../../model/errors.ts";
import { contentHash } from "../../model/hash.ts";
import { shareFromHost } from "../../sandbox/tools.ts";
import { readFrames } from "../streams/drive.ts";
import { fromBubTape } from "./bub-tape.ts";
import type { Cli, InstallContext } from "./cli.ts";
import { providerApi } from "./credentials.ts";
import { installedOnce, notInstalled } from "./installs.ts";
import { shareProgram } from "./npm.ts";
import { missingProgram } from "./platform.ts";
import { readJsonLines, unseen } from "./reading.ts";

/** PYTHONPATH would do the same, but would also reach the Python that the agent runs. */
const START = "import runpy, sys; sys.path.insert(0, sys.argv.pop(1)); runpy.run_module('bub', run_name='__main__')";

/**
 * bub's prompt says that a direct reply is ignored, and that a channel's skill must send it. The `cli` channel has no
 * such skill, and `bub run` prints the direct reply. A plugin says so, or a model that obeys would leave no reply.
 */
const PLUGIN = {
  "niceeval_bub-1.dist-info/METADATA": "Metadata-Version: 2.1\nName: niceeval-bub\nVersion: 1\n",
  "niceeval_bub-1.dist-info/entry_points.txt": "[bub]\nniceeval = niceeval_bub\n",
  "niceeval_bub.py": `from pathlib import Path
from bub import hookimpl

@hookimpl
def system_prompt(prompt, state):
    instructions = Path(__file__).parent.parent / "instructions.md"
    note = "The $cli channel is the exception: it has no skill, and your direct reply is what the user receives."
    return note + ("\\n\\n" + instructions.read_text("utf-8") if instructions.exists() else "")
`,
};

const providerOf = (model = ""): string => /^([^:]+):/.exec(model)?.[1] ?? "openai";

export const cli: Cli = {
  title: "bub",
  testedVersion: "0.5.1",
  instructionsFile: ".niceeval/instructions.md",
  mcpTransports: [],
  takesReasoningEffort: false,

  keySource: (model) => ({
    pairs: [["BUB_API_KEY", "BUB_API_BASE"]],
    ownKeys: new RegExp(`^(BUB|(BUB_)?${RegExp.escape(providerOf(model).toUpperCase())})_API_KEY$`),
    api: providerApi(providerOf(model)),
  }),

  async install(context) {
    const { sandbox, platform, options, files } = context;
    if (files.executable) {
      if (!options.pythonPlugins?.length && !options.instructions)
        return [await shareProgram(sandbox, files.executable)];
      throw new UserError("bubAgent cannot add pythonPlugins or instructions to an executable.", {
        fix: "Leave out one of the two.",
      });
    }
    if (platform.missing.includes("python3")) throw missingProgram("Python 3.12 or later", "bub");
    return ["python3", "-I", "-c", START, await installPackages(context)];
  },

  launch({ ctx, prompt, apiKey, baseUrl, home, folder, options }) {
    // Left to choose, bub would send the key to OpenRouter.
    if (!ctx.model) {
      const fix = 'Give the experiment a model such as "openai:gpt-5.5".';
      throw new UserError("bub needs to be told a provider and a model.", { code: "missing-prerequisite", fix });
    }
    ctx.session.capture(ctx.session.id ?? crypto.randomUUID());
    return {
      args: [
        `--workspace=${ctx.sandbox.workdir}`,
        "run",
        `--session-id=${ctx.session.id}`,
        ...(options.args ?? []),
        "--",
        prompt,
      ],
      env: {
        BUB_HOME: `${home}/.bub`,
        BUB_MODEL: ctx.model.includes(":") ? ctx.model : `openai:${ctx.model}`,
        BUB_API_KEY: apiKey,
        BUB_API_BASE: baseUrl,
      },
      files: Object.fromEntries(Object.entries(PLUGIN).map(([path, text]) => [`${folder}/bub/${path}`, text])),
    };
  },

  reducer: fromBubTape,

  async read(_, send) {
    // A tape's name ends with a hash of its session's id.
    const ending = Bun.CryptoHasher.hash("md5", send.ctx.session.id ?? "", "hex").slice(0, 16);
    const tape = await readJsonLines(send, 'cat "$1"/*__"$2".jsonl', `${send.home}/.bub/tapes`, ending);
    const entries = unseen(send, tape, ({ id, date }) => `${id} ${date}`);
    return readFrames(entries, fromBubTape(), send.ctx);
  },
};

function withoutKeys(env: Record<string, string> = {}): Record<string, string> {
  return Object.fromEntries(Object.entries(env).filter(([name]) => !name.endsWith("_API_KEY")));
}

/** pip runs in the first sandbox, since it must fit that Python. The host keeps the result, unopened, for the others. */
async function installPackages({ sandbox, platform, ctx, options, version }: InstallContext): Promise<string> {
  const release = version === "latest" ? "" : `==${version}`;
  const packages = [`bub[trace]${release}`, ...(options.pythonPlugins ?? [])];
  const what = packages.join(", ");
  const { stdout: python } = await sandbox.runCommand("python3", ["-VV"], { check: true });
  // What is latest today must not be taken from the cache tomorrow.
  const key = JSON.stringify([packages, release || new Date().toDateString(), python, platform.cpu, platform.musl]);
  const target = `${platform.home}/.niceeval/bub`;
  const folder = await installedOnce(`bub-${contentHash(key)}`, what, ctx, async (draft) => {
    const args = ["-m", "pip", "install", "--quiet", "--target", target, ...packages];
    const { exitCode, stderr } = await sandbox.runCommand("python3", args, {
      env: withoutKeys(options.env),
      check: false,
    });
    const fix = "Use an image with Python 3.12 or later and pip, such as python:3.13-slim, and let it reach PyPI.";
    if (exitCode !== 0) throw notInstalled(what, stderr, fix);
    await sandbox.runCommand("tar", ["-cf", `${target}.tar`, "-C", target, "."], { check: true });
    await sandbox.downloadFile(`${target}.tar`, `${draft}/packages.tar`);
  });
  const archive = await shareFromHost(sandbox, `${folder}/packages.tar`);
  const unpack = '[ -d "$1" ] || { mkdir -p "$1" && tar -xf "$2" -C "$1"; }';
  await sandbox.runCommand("sh", ["-c", unpack, "sh", target, archive], { check: true });
  return target;
}
