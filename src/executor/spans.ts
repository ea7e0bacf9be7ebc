import type { Agent } from "../agents/agent.ts";
import type { Handlers } from "../protocol/caller.ts";
import type { SpanCalls } from "../protocol/calls/tracing.ts";

export function spanCalls(agentOf: (experimentId: string, evalId: string) => Agent): Handlers<SpanCalls> {
  return {
    async mapSpans({ experimentId, evalId, spans }) {
      const { applyMapper } = await import("../tracing/span-mapper.ts");
      const agent = agentOf(experimentId, evalId);
      return applyMapper(spans, (span) => agent.spanMapper?.(span));
    },
  };
}
