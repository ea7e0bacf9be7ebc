export type { SandboxHook, SandboxProvider } from "../sandbox/provider.ts";
export {
  type DockerSandboxOptions,
  type DockerSource,
  dockerSandbox,
  type LocalSandboxOptions,
  localSandbox,
} from "../sandbox/providers.ts";
export type { CommandOptions, CommandResult, Sandbox } from "../sandbox/sandbox.ts";
