export {
  type Agent,
  type AgentContext,
  type AgentDefinition,
  type AgentSession,
  type AgentVersion,
  completeEvidenceCoverage,
  defineAgent,
  defineSandboxAgent,
  requireEnv,
  type Telemetry,
} from "../agents/agent.ts";
export { type CommandAgentOptions, commandAgent } from "../agents/built-in/command.ts";
export { type HttpAgentOptions, httpAgent } from "../agents/built-in/http.ts";
export { type OpenAIChatAgentOptions, openAIChatAgent } from "../agents/built-in/openai-chat.ts";
export { type UiMessageStreamAgentOptions, uiMessageStreamAgent } from "../agents/built-in/ui-message-stream.ts";
export * from "../agents/coding/index.ts";
export { fromAiSdk } from "../agents/converters/ai-sdk.ts";
export { fromLangChain } from "../agents/converters/langchain.ts";
export { fromMastra } from "../agents/converters/mastra.ts";
export { fromOpenAIAgents } from "../agents/converters/openai-agents.ts";
export { type TaskEquipment, taskEquipment } from "../agents/equipment.ts";
export { type ClaudeSdkReducer, fromClaudeSdkMessages } from "../agents/streams/claude-sdk.ts";
export { type CodexReducer, fromCodexThreadEvents } from "../agents/streams/codex.ts";
export { driveFrameStream, type FrameDecision, type FrameSource } from "../agents/streams/drive.ts";
export { fromPiAgentEvents } from "../agents/streams/pi.ts";
export type { FrameReducer, SdkReducer } from "../agents/streams/reducer.ts";
export { type FrameCursor, sseJsonFrames } from "../agents/streams/sse.ts";
export type { Span } from "../model/attempt.ts";
export { OutsideError, RetryableError } from "../model/errors.ts";
export type { ActionStatus, AgentEvent, CanonicalTool, InputRequest } from "../model/events.ts";
export type { GatewayAccess, GatewayOptions } from "../model/gateway.ts";
export type { Coverage, EvidenceCoverage, Turn, TurnInput, TurnStatus, Usage } from "../model/turn.ts";
export { fromAnthropicMessage } from "../providers/formats/anthropic.ts";
export { fromChatCompletion } from "../providers/formats/chat-completion.ts";
export { fromResponses } from "../providers/formats/responses.ts";
