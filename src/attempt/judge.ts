import * as z from "zod";
import type { Subject } from "../model/asked.ts";
import { UserError } from "../model/errors.ts";
import { parse, strict } from "../model/parse.ts";
import { callName, type Finding, written } from "../scoring/finding.ts";
import { asText } from "../scoring/judge/images.ts";
import { conversationSubject, turnSubject, valueSubject } from "../scoring/judge/material.ts";
import { type JudgeSettings, judgeFields } from "../scoring/judge/settings.ts";
import { requireAwaited } from "../scoring/matcher.ts";
import { lastMessage, type Scope } from "../scoring/scope.ts";
import { transcriptless } from "./arguments.ts";
import type { Assertions, JudgeHandle } from "./assertions.ts";
import { noteJudging } from "./completion.ts";
import { judgeIo } from "./judge-io.ts";
import { SandboxFile } from "./sandbox.ts";

export interface JudgeOptions extends JudgeSettings {
  /** What to judge instead of the turn or the conversation: text, an image, `t.sandbox.file(path)` or any JSON value. */
  on?: unknown;
}

/** Asks a model. Each call records a score, and counts toward the verdict only with `.gate()` or `.atLeast()`. */
export interface Judge {
  readonly autoevals: {
    /**
     * Scores 1 for yes and 0 for no.
     *
     * @example turn.judge.autoevals.closedQA("Is the reply polite?").gate();
     */
    closedQA(question: string, options?: JudgeOptions): JudgeHandle;
    /**
     * Scores 1 for the facts of `reference`, 0.6 for a consistent superset, 0.4 for a subset and 0 for a contradiction.
     *
     * @example turn.judge.autoevals.factuality("Returns are accepted for 30 days.").atLeast(0.6);
     */
    factuality(reference: unknown, options?: JudgeOptions): JudgeHandle;
    /**
     * Scores 1 for a summary of `source` that has its main points and invents nothing, else 0.
     *
     * @example turn.judge.autoevals.summarizes(article).gate();
     */
    summarizes(source: unknown, options?: JudgeOptions): JudgeHandle;
  };
  /**
   * Scores the share of the answer's claims that `context` supports.
   *
   * @example turn.judge.faithfulness(retrievedPassages).gate(0.9);
   */
  faithfulness(context: unknown, options?: JudgeOptions): JudgeHandle;
  /**
   * Scores on your own scale: the judge picks one of `choices`, each worth from 0 to 1.
   *
   * @example t.judge.rubric("How is the tone?", { choices: { warm: 1, curt: 0.5, rude: 0 } });
   */
  rubric(text: string, options: JudgeOptions & { choices: Record<string, number> }): JudgeHandle;
  /**
   * Scores how near the reply's meaning is to `reference`, as the cosine of their embeddings.
   *
   * @example turn.judge.similarity("Returns are accepted for 30 days.").gate(0.8);
   */
  similarity(reference: string, options?: JudgeOptions): JudgeHandle;
}

type Method = Exclude<keyof Judge, "autoevals"> | keyof Judge["autoevals"];

const optionFields = () => ({ ...judgeFields(), on: z.unknown().optional() });
const Options = z.lazy(() => strict(optionFields()));
const RubricOptions = z.lazy(() =>
  strict({
    ...optionFields(),
    choices: z
      .record(z.string(), z.number().min(0).max(1), "expected labels and their scores, such as { good: 1, bad: 0 }")
      .refine((choices) => Object.keys(choices).length > 1, "expected at least two labels"),
  }),
);

/** `scopeNow` gives what a call without `on` reads: one turn, or a conversation up to the call. */
export function judgeFor(assertions: Assertions, scopeNow: () => Scope, isTurn: boolean): Judge {
  const { attempt } = assertions;

  const method =
    (kind: Method) =>
    (argument: unknown, options: JudgeOptions = {}): JudgeHandle => {
      const text = textOf(`${kind}()`, argument);
      const takesOnlyText = kind === "closedQA" || kind === "rubric" || kind === "similarity";
      if (!text.trim() || argument === null || (takesOnlyText && typeof argument !== "string")) {
        throw new UserError(`${kind}() needs some text, and was given ${written(argument)}.`, {
          code: "no-expectation",
        });
      }
      const checked: JudgeOptions & { choices?: Record<string, number> } = parse(
        kind === "rubric" ? RubricOptions : Options,
        options,
        `${kind}()`,
        { code: "bad-argument" },
      );
      const { on, choices, ...settings } = checked;
      const name = callName(kind, argument);

      async function ask(handle: JudgeHandle, subject: Subject): Promise<Finding> {
        noteJudging(assertions, handle, subject.received);
        const { judge } = await import("../scoring/judge/judge.ts");
        const { model, temperature } = settings;
        let judgeCall: number | undefined;
        const io = await judgeIo(attempt, (index) => {
          judgeCall = index;
        });
        const asked = { kind, argument: text, choices, subject, model, temperature };
        return { ...(await judge(asked, [settings, ...attempt.plan.judge], io)), judgeCall };
      }

      if (on instanceof SandboxFile) {
        const read = async (): Promise<Finding> => {
          const content = await on.bytes();
          return content === undefined ? on.missing() : ask(ofFile, valueSubject(asText(content)));
        };
        const ofFile = assertions.judged(name, read);
        return ofFile;
      }
      const scope = scopeNow();
      const subjectOf = (turns: Scope): Subject => {
        const last = turns.at(-1);
        if (last && kind === "similarity") return valueSubject(lastMessage(last) ?? "");
        return last && isTurn ? turnSubject(last) : conversationSubject(turns);
      };
      const handle: JudgeHandle = assertions.judged(name, () => {
        if ("on" in options) return ask(handle, valueSubject(textOf(`${kind}(): \`on\``, on)));
        return transcriptless(attempt, name, scope) ?? ask(handle, subjectOf(scope));
      });
      if (!("on" in options)) handle.kind = "activity";
      handle.start();
      return handle;
    };

  return {
    autoevals: { closedQA: method("closedQA"), factuality: method("factuality"), summarizes: method("summarizes") },
    faithfulness: method("faithfulness"),
    rubric: method("rubric"),
    similarity: method("similarity"),
  };
}

/** A value as the judge reads it. It is taken at the call, so that a later change to an object does not count. */
function textOf(what: string, value: unknown): string {
  requireAwaited(what, value);
  if (value === undefined || typeof value === "function") {
    throw new UserError(`${what} was given ${written(value)}.`, { fix: "Check the name of the field or the column." });
  }
  return asText(value);
}
