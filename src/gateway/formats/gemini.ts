import { fromGeminiContent } from "../../providers/formats/gemini.ts";
import { type Loose, listOf, sinceLast, type WireFormat } from "./format.ts";

const partsOf = (frame: Loose): Loose[] => listOf(frame.candidates?.[0]?.content?.parts);

export const gemini: WireFormat = {
  name: "gemini",

  assemble(frames) {
    const finishReason = frames.findLast((frame) => frame.candidates?.[0]?.finishReason)?.candidates[0].finishReason;
    const result: Loose = {};
    for (const frame of frames) Object.assign(result, frame);
    result.candidates = [{ content: { parts: frames.flatMap(partsOf) }, finishReason }];
    return { result, finished: Boolean(finishReason ?? result.promptFeedback?.blockReason) };
  },

  hasToken: (frame) => partsOf(frame).length > 0,

  // Without `alt=sse`, a stream is one JSON list of its frames.
  read: (result) => fromGeminiContent(Array.isArray(result) ? gemini.assemble(listOf(result)).result : result),

  toolResults: ({ contents }) =>
    sinceLast("model", contents)
      .flatMap(({ parts }) => listOf(parts))
      .map((part) => part.functionResponse ?? part.function_response)
      .filter(Boolean)
      .map(({ id, name, response }) => ({
        callId: id ?? name,
        name,
        output: response?.output ?? response?.error ?? response,
        failed: response?.error !== undefined,
      })),
};
