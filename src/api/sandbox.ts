export { checkSandbox } from "../sandbox/check.ts";
export { defineSandbox, type SandboxDefinition } from "../sandbox/define.ts";
export type { CreateRequest, ExecRequest, SandboxHandle } from "../sandbox/driver.ts";
export {
  type E2bSandboxOptions,
  e2bSandbox,
  type VercelSandboxOptions,
  vercelSandbox,
} from "../sandbox/hosted/providers.ts";
export type { NetworkSetting } from "../sandbox/network/setting.ts";
export type { SandboxHook, SandboxProvider } from "../sandbox/provider.ts";
export {
  type DockerSandboxOptions,
  type DockerSource,
  dockerSandbox,
  type LocalSandboxOptions,
  localSandbox,
} from "../sandbox/providers.ts";
export type { CommandOptions, CommandResult, FileOptions, Sandbox, UploadOptions } from "../sandbox/sandbox.ts";
