import { existsSync, readFileSync } from "node:fs";
import { join } from "node:path";
import { project, repository } from "../support/project.ts";

const harbor = join(repository, ".tools/harbor/bin/harbor");

export const hasHarbor = existsSync(harbor) && existsSync(join(repository, ".tools/docker-plugins/bin/docker-compose"));

/** The command line and the whole environment of a peer that can reach nothing but the engine's socket. */
export function offline(engine, home, argv, env = {}) {
  return {
    argv: ["unshare", "--net", "sh", "-c", 'ip link set lo up; exec "$@"', "sh", ...argv],
    env: {
      ...engine.cliEnv,
      HOME: home,
      DO_NOT_TRACK: "1",
      HARBOR_TELEMETRY: "0",
      LITELLM_LOCAL_MODEL_COST_MAP: "True",
      ...env,
    },
  };
}

/** Runs the real Harbor on a folder of tasks, and gives each task's rewards, or null where it has none. */
export async function harborRewards(engine, folder, agent, variables) {
  const { root } = project();
  const command = [
    harbor,
    "run",
    "--path",
    folder,
    "--agent",
    agent,
    "--jobs-dir",
    root,
    "--n-concurrent",
    "4",
    "--yes",
    "--quiet",
  ];
  const { argv, env } = offline(engine, root, command, variables);
  const child = Bun.spawn(argv, { env, cwd: root, stdio: ["ignore", "pipe", "pipe"] });
  const [stdout, stderr, code] = await Promise.all([child.stdout.text(), child.stderr.text(), child.exited]);
  if (code !== 0) throw new Error(`harbor exited with code ${code}:\n${stdout}${stderr}`);
  const trials = [...new Bun.Glob("*/*/result.json").scanSync(root)].map((path) =>
    JSON.parse(readFileSync(join(root, path), "utf8")),
  );
  return Object.fromEntries(
    trials.map(({ task_name, verifier_result, exception_info }) => {
      // Only tests that time out or write nothing may leave a task without a reward.
      const isExpected =
        verifier_result || /^(VerifierTimeout|RewardFileNotFound)Error$/.test(exception_info?.exception_type);
      return [
        task_name.split("/").at(-1),
        isExpected ? (verifier_result?.rewards ?? null) : exception_info?.exception_message,
      ];
    }),
  );
}
