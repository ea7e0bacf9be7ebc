import { UserError } from "../../model/errors.ts";
import { contentHash } from "../../model/hash.ts";
import { shareFromHost } from "../../sandbox/tools.ts";
import { driveFrameStream } from "../streams/drive.ts";
import { fromBubTape } from "./bub-tape.ts";
import type { Cli, Place } from "./cli.ts";
import { installedOnce, notInstalled } from "./installs.ts";
import { missingProgram } from "./machine.ts";
import { shareProgram } from "./npm.ts";
import { recorded, unseen } from "./reading.ts";

/** PYTHONPATH would do the same, but would also reach the Python that the agent runs. */
const START = "import runpy, sys; sys.path.insert(0, sys.argv.pop(1)); runpy.run_module('bub', run_name='__main__')";

export const cli: Cli = {
  title: "bub",
  testedVersion: "0.5.1",
  takesReasoningEffort: false,

  keySource: () => ({ pairs: [["BUB_API_KEY", "BUB_API_BASE"]], ownSignIn: /_API_KEY$/ }),

  async install(place) {
    const { sandbox, machine, options, files } = place;
    if (files.executable) {
      if (!options.pythonPlugins?.length) return [await shareProgram(sandbox, files.executable)];
      throw new UserError("bubAgent cannot add pythonPlugins to an executable.", { fix: "Leave out one of the two." });
    }
    if (machine.missing.includes("python3")) throw missingProgram("Python 3.12 or later", "bub");
    return ["python3", "-I", "-c", START, await installPackages(place)];
  },

  launch({ ctx, prompt, apiKey, baseUrl, home }) {
    // Left to choose, bub would send the key to OpenRouter.
    if (!ctx.model) {
      const fix = 'Give the experiment a model such as "openai:gpt-5.5".';
      throw new UserError("bub needs to be told a provider and a model.", { code: "missing-prerequisite", fix });
    }
    ctx.session.capture(ctx.session.id ?? crypto.randomUUID());
    return {
      args: [`--workspace=${ctx.sandbox.workdir}`, "run", `--session-id=${ctx.session.id}`, "--", prompt],
      env: {
        BUB_HOME: `${home}/.bub`,
        BUB_MODEL: ctx.model.includes(":") ? ctx.model : `openai:${ctx.model}`,
        BUB_API_KEY: apiKey,
        BUB_API_BASE: baseUrl,
      },
    };
  },

  reducer: fromBubTape,

  async read(_, send) {
    // A tape's name ends with a hash of its session's id.
    const ending = Bun.CryptoHasher.hash("md5", send.ctx.session.id ?? "", "hex").slice(0, 16);
    const tape = await recorded(send, 'cat "$1"/*__"$2".jsonl', `${send.home}/.bub/tapes`, ending);
    const entries = unseen(send, tape, ({ id, date }) => `${id} ${date}`);
    return driveFrameStream(entries, fromBubTape(), send.ctx);
  },
};

/** pip runs in the first sandbox, since it must fit that Python. The host keeps the result, unopened, for the others. */
async function installPackages({ sandbox, machine, ctx, options, version }: Place): Promise<string> {
  const release = version === "latest" ? "" : `==${version}`;
  const packages = [`bub[trace]${release}`, ...(options.pythonPlugins ?? [])];
  const what = packages.join(", ");
  const { stdout: python } = await sandbox.runCommand("python3", ["-VV"], { check: true });
  // What is latest today must not be taken from the cache tomorrow.
  const key = JSON.stringify([packages, release || new Date().toDateString(), python, machine.cpu, machine.musl]);
  const target = `${machine.home}/.niceeval/bub`;
  const folder = await installedOnce(`bub-${contentHash(key)}`, what, ctx, async (draft) => {
    const args = ["-m", "pip", "install", "--quiet", "--target", target, ...packages];
    const { exitCode, stderr } = await sandbox.runCommand("python3", args, { env: options.env, check: false });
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
