import * as z from "zod";
import type { Image } from "../../model/asked.ts";
import type { Scope } from "../scope.ts";
import { readAnswer } from "./answer.ts";
import { withImages } from "./images.ts";
import { fenced, visibleParts } from "./material.ts";

const Says = z.object({ status: z.literal("continue"), message: z.string().trim().min(1) });
const Ends = z.object({ status: z.enum(["achieved", "gave-up"]), reason: z.string().catch("") });
const Move = z.discriminatedUnion("status", [Says, Ends]);

/** The simulated user's next message, or why it has none. */
export type Move = z.infer<typeof Move>;

export function userPrompt(
  goal: string,
  persona: string | undefined,
  conversation: Scope,
): { text: string; images?: Image[] } {
  const { parts, images } = withImages({ described: "", parts: visibleParts(conversation) });
  const says = '{ "status": "continue", "message": "<your next message to the agent>" }';
  const introduction = [
    "You play a user who is talking to an AI agent. Write as a person would: briefly, one thing at a time. Never write the agent's part, never say that you are simulated, and invent no facts beyond your goal and persona.",
    `Your goal: ${goal}`,
    ...(persona ? [`Your persona: ${persona}`] : []),
  ];
  const next =
    conversation.length === 0
      ? [`You speak first. Reply with one JSON object and nothing else:\n${says}`]
      : [
          "So far you have said what is in `user`, and the agent has said the rest.",
          fenced(parts),
          `That was all the material. Your goal is still: ${goal}\n\nReply with one of these JSON objects and nothing else:
${says}
{ "status": "achieved", "reason": "<how the agent has met your goal>" }
{ "status": "gave-up", "reason": "<why it never will>" }`,
        ];
  return { text: [...introduction, ...next].join("\n\n"), images };
}

/** A user cannot finish a conversation that has not started. */
export function readMove(answer: string, prompt: string, conversation: Scope): Move {
  return readAnswer(answer, conversation.length === 0 ? Says : Move, prompt);
}
