import { fromResponses } from "../../providers/formats/responses.ts";
import { requireAnswer } from "../../providers/formats/result.ts";
import { toolOutput } from "../../providers/formats/wire.ts";
import { type Loose, listOf, type WireFormat } from "./format.ts";

/** The items from the last run of calls on, unless the model has already answered their outputs in words. */
function sinceLastAnswer(items: Loose[]): Loose[] {
  const lastCall = items.findLastIndex(({ type }) => /_call$/.test(type));
  const lastMessage = items.findLastIndex(({ role }, index) => role && index < lastCall);
  const answeredSince =
    items.findLastIndex(({ role }) => role === "assistant") > items.findLastIndex(({ type }) => /_output$/.test(type));
  return answeredSince ? [] : items.slice(lastMessage + 1);
}

export const responses: WireFormat = {
  name: "responses",
  hidesToolFailures: true,

  assemble(frames) {
    const last = frames.findLast(({ type }) => /^response\.(completed|incomplete|failed)$/.test(type))?.response;
    const failure = frames.find(({ type }) => type === "error");
    // Some servers leave the items out of the closing frame, having sent each as it ended.
    const items = frames.filter(({ type }) => type === "response.output_item.done").map(({ item }) => item);
    const error = last?.error ?? failure?.error ?? failure;
    return { result: { ...last, error, output: last?.output?.length ? last.output : items }, finished: Boolean(last) };
  },

  hasToken: ({ type }) => /\.delta$|^response\.output_item\.done$/.test(type),

  read(result) {
    // To the gateway, any error in place of an answer is one, whoever caused it.
    requireAnswer(Object(result).error);
    return fromResponses(result);
  },

  toolResults: ({ input }) =>
    sinceLastAnswer(listOf(input))
      .filter(({ type }) => /_call_output$/.test(type))
      .map(({ call_id, id, output, status }) => ({
        callId: call_id ?? id,
        output: toolOutput(output),
        failed: status === "failed",
      })),
};
