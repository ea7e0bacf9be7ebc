// The sandbox that a task's environment asks for.
import { existsSync } from "node:fs";
import { join } from "node:path";
import { isLoopback } from "../sandbox/network/setting.ts";
import { partsOf, providerOf, type SandboxProvider } from "../sandbox/provider.ts";
import { type DockerSandboxOptions, dockerSandbox } from "../sandbox/providers.ts";
import type { NetworkKeys } from "./config.ts";
import { COMPOSE_FILE, type Environment, type Task } from "./task.ts";
import { resolveVariables } from "./variables.ts";

/** Older compose files mount the log folders themselves. Here each is a volume, which services can share. */
const LOG_VOLUMES = {
  HOST_VERIFIER_LOGS_PATH: "verifier-logs",
  ENV_VERIFIER_LOGS_PATH: "/logs/verifier",
  HOST_AGENT_LOGS_PATH: "agent-logs",
  ENV_AGENT_LOGS_PATH: "/logs/agent",
  HOST_ARTIFACTS_PATH: "artifacts",
  ENV_ARTIFACTS_PATH: "/logs/artifacts",
};

/** Undefined where the keys say nothing. */
export function networkOf({
  network_mode,
  allowed_hosts = [],
  allow_internet,
}: NetworkKeys): DockerSandboxOptions["network"] {
  if (network_mode === undefined) return allow_internet === false ? false : undefined;
  if (network_mode === "public") return true;
  // A task's loopback is its own, and the word "public" would open the whole internet.
  const allow = allowed_hosts
    .map((host) => host.toLowerCase().replace(/\.$/, ""))
    .filter((host) => host !== "public" && !isLoopback(host));
  return allow.length > 0 && { allow };
}

export function providerFor({ config, folder }: Environment, { hostVariables }: Task): SandboxProvider {
  const { docker_image: image, cpus, workdir } = config;
  const memoryMb = config.memory_mb ?? config.memory;
  const env = resolveVariables(config.env, hostVariables);
  const file = join(folder, COMPOSE_FILE);
  const variables = {
    ...env,
    ...LOG_VOLUMES,
    CONTEXT_DIR: folder,
    MAIN_IMAGE_NAME: "main",
    ...(image && { PREBUILT_IMAGE_NAME: image }),
    ...(cpus && { CPUS: String(cpus) }),
    ...(memoryMb && { MEMORY: `${memoryMb}M` }),
  };
  const docker = dockerSandbox({
    source: image
      ? { type: "image", image }
      : { type: "dockerfile", context: folder, timeoutMs: config.build_timeout_sec * 1000 },
    compose: existsSync(file) ? { file, variables } : undefined,
    user: "image",
    entrypoint: true,
    network: networkOf(config),
    workdir,
    env,
    cpus,
    memoryMb,
  });
  // Anyone may have written a task, so its list opens nothing beyond the public internet unless the experiment's does.
  const parts = partsOf(docker);
  return providerOf({ ...parts, networks: { ...parts.networks, experiment: { allow: ["public"] } } });
}
