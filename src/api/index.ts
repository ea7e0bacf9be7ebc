export {
  type Agent,
  type AgentContext,
  type AgentDefinition,
  defineAgent,
  defineSandboxAgent,
  requireEnv,
} from "../agents/agent.ts";
export type { AssertionHandle, JudgeHandle, JudgeResult } from "../attempt/assertions.ts";
export { defineEval, defineEvals, defineScoreEval, type EvalDefinition } from "../attempt/define.ts";
export type { Answer, InputRequestFilter } from "../attempt/input-requests.ts";
export type { Judge, JudgeOptions } from "../attempt/judge.ts";
export type { MetricOptions } from "../attempt/measures.ts";
export type { RecordedOptions } from "../attempt/recorded.ts";
export type { Verification, VerifyOptions } from "../attempt/sandbox/verification.ts";
export type { SandboxFile, TestSandbox } from "../attempt/sandbox.ts";
export type { ScopedAssertions } from "../attempt/scoped.ts";
export type { Session } from "../attempt/session.ts";
export type { SimulatedConversation, SimulatedUser } from "../attempt/simulate-user.ts";
export type { TestContext } from "../attempt/test-context.ts";
export type { TurnResult } from "../attempt/turn-result.ts";
export type { AgentEvent, InputRequest } from "../model/events.ts";
export type { AttemptContext, HookContext } from "../model/hooks.ts";
export type { ToolCall } from "../model/tool-calls.ts";
export type { Usage } from "../model/turn.ts";
export { type Config, defineConfig } from "../project/define/config.ts";
export { defineExperiment, type EvalInfo, type Experiment } from "../project/define/experiment.ts";
export type { Pattern } from "../scoring/difference.ts";
export type { JudgeSettings } from "../scoring/judge/settings.ts";
export type { ToolFilter } from "../scoring/tool-checks.ts";
