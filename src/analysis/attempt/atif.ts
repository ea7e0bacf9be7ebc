// An attempt in Harbor's Agent Trajectory Interchange Format, version 1.7.
import type { Usage } from "../../model/turn.ts";
import { addUsage, totalTokens } from "../../model/usage.ts";
import { type CallItem, type ExecutionTurn, isCall, pairCalls } from "./execution.ts";
import type { OpenAttempt } from "./open.ts";

type Extra = Record<string, unknown>;

interface Step {
  source: "system" | "user" | "agent";
  message: string;
  timestamp?: string;
  model_name?: string;
  reasoning_content?: string;
  tool_calls?: { tool_call_id: string; function_name: string; arguments: unknown }[];
  observation?: { results: { source_call_id?: string; content: string; extra: Extra }[] };
  metrics?: { prompt_tokens: number; completion_tokens: number; cached_tokens?: number; cost_usd?: number };
  llm_call_count?: number;
  extra?: Extra;
}

export interface Trajectory {
  schema_version: "ATIF-v1.7";
  session_id: string;
  trajectory_id: string;
  agent: { name: string; version: string; model_name?: string };
  steps: (Step & { step_id: number })[];
  final_metrics: Extra;
  extra: Extra;
}

function metricsOf(usage: Usage): NonNullable<Step["metrics"]> {
  return {
    // ATIF counts cached tokens inside the prompt.
    prompt_tokens: Math.round(totalTokens(usage) - usage.outputTokens),
    completion_tokens: Math.round(usage.outputTokens),
    cached_tokens: usage.cacheReadTokens && Math.round(usage.cacheReadTokens),
    cost_usd: usage.costUSD,
  };
}

/** ATIF wants an object, where a tool may take any value. */
function argumentsOf(input: unknown): unknown {
  if (input === undefined) return {};
  return typeof input === "object" && input !== null && !Array.isArray(input) ? input : { input };
}

function observe(step: Step, { callId, output, status }: CallItem): void {
  const content = typeof output === "string" ? output : (JSON.stringify(output) ?? "");
  const called = step.tool_calls?.some((call) => call.tool_call_id === callId);
  step.observation ??= { results: [] };
  step.observation.results.push({ source_call_id: called ? callId : undefined, content, extra: { status } });
}

/** An agent's step is what it thought and said, and then the calls that it made. `callers` has the step of each open call. */
function answerSteps({ items, data, usage, status }: ExecutionTurn, callers: Map<string, Step>): Step[] {
  const steps: Step[] = [];
  function agentStep(goesOn: (step: Step) => unknown): Step {
    const last = steps.at(-1);
    if (last?.source === "agent" && goesOn(last)) return last;
    const step: Step = { source: "agent", message: "" };
    steps.push(step);
    return step;
  }
  const isSilent = (step: Step): boolean => !step.message && !step.tool_calls;
  for (const item of items) {
    if (isCall(item)) {
      const step = (item.resumed && callers.get(item.callId)) || agentStep(() => true);
      if (!item.resumed) {
        step.tool_calls ??= [];
        step.tool_calls.push({
          tool_call_id: item.callId,
          function_name: item.name,
          arguments: argumentsOf(item.input),
        });
      }
      if (item.status === "pending") callers.set(item.callId, step);
      else observe(step, item);
    } else if (item.type === "thinking") {
      const step = agentStep(isSilent);
      step.reasoning_content = step.reasoning_content ? `${step.reasoning_content}\n${item.text}` : item.text;
    } else if (item.type !== "message") {
      steps.push({ source: "system", message: item.type === "error" ? item.message : item.type, extra: item });
    } else if (item.role === "user") steps.push({ source: "user", message: item.text });
    else agentStep(isSilent).message = item.text;
  }
  // Usage is known for the turn as a whole, so its last step has it all.
  const last = steps.findLast(({ source }) => source === "agent") ?? agentStep(() => false);
  last.extra = { status, data };
  last.model_name = usage?.model;
  last.metrics = usage && metricsOf(usage);
  last.llm_call_count = Math.round(usage?.requests ?? 0) || undefined;
  return steps;
}

function stepsOf(turns: readonly ExecutionTurn[], startedAt: number): Step[] {
  const callers = new Map<string, Step>();
  return turns.flatMap((turn): Step[] => {
    const { text, data, responses, files, history = [] } = turn.input;
    const sent = files?.map(({ filename, mimeType }) => ({ filename, mimeType }));
    return [
      ...history.map(({ role, text }): Step => ({ source: role === "assistant" ? "agent" : role, message: text })),
      {
        source: "user",
        message: text,
        timestamp: new Date(startedAt + turn.startMs).toJSON() ?? undefined,
        extra: (data ?? responses ?? sent) === undefined ? undefined : { data, responses, files: sent },
      },
      ...answerSteps(turn, callers),
    ];
  });
}

/** One for each of its sessions, since each is a conversation of its own. */
export function trajectoriesOf({ read, summary, result, run }: OpenAttempt): Trajectory[] {
  const { locator, evalId, experimentId, attempt, verdict, cause, scores, points, state } = summary;
  const sessions = Map.groupBy(pairCalls(read("turns").value ?? []), ({ session }) => session);
  return [...sessions].map(([session, turns]) => {
    const steps = stepsOf(turns, result.startedAt).map((step, index) => ({ step_id: index + 1, ...step }));
    const usages = turns.flatMap(({ usage }) => usage ?? []);
    const total = usages.length === turns.length ? metricsOf(usages.reduce(addUsage)) : undefined;
    return {
      schema_version: "ATIF-v1.7",
      session_id: locator,
      trajectory_id: `${locator.slice(1)}${session > 0 ? `-session-${session + 1}` : ""}`,
      agent: {
        name: run?.config.agent ?? experimentId,
        version: run?.config.agentVersion ?? "unknown",
        model_name: run?.config.model,
      },
      steps,
      final_metrics: {
        ...Object.fromEntries(Object.entries(total ?? {}).map(([name, value]) => [`total_${name}`, value])),
        total_steps: steps.length,
      },
      extra: { evalId, experimentId, attempt, verdict: state === "recorded" ? verdict : state, cause, scores, points },
    };
  });
}
