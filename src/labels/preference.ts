// `compare --judge`: which of two stored answers a judge prefers. Judges favour a position, so each pair is shown in both orders.
import { countedOf, isMeasured, outcomeOf } from "../analysis/outcome.ts";
import { type Results, type RunInfo, runInfo } from "../analysis/results.ts";
import { clusteredRate, type Interval, meanOf } from "../analysis/statistics/rates.ts";
import { isSample } from "../analysis/tally.ts";
import type { Asked } from "../model/asked.ts";
import type { TurnRecord } from "../model/attempt.ts";
import { formatLocator } from "../model/locator.ts";
import { attemptsOf } from "../model/slot-count.ts";
import { addCosts } from "../model/usage.ts";
import type { JudgeReply } from "../protocol/calls/judge.ts";
import { readEvidence } from "../store/read/evidence.ts";
import { toJson } from "../text/json.ts";
import { kappaOf, type Share, shareOf } from "./agreement.ts";

export type Choice = "baseline" | "candidate" | "tie";

export interface AnswerPair {
  evalId: string;
  /** The attempts' locators. The candidate's is null where its slot is empty. */
  baseline: string;
  candidate: string | null;
  /** With the baseline's answer first, then the candidate's. Empty when there is nothing to ask. */
  questions: Asked[];
  /** What is plain without asking: the answers are the same, or one side gave none. */
  evident?: Choice;
}

export interface JudgedPair extends Omit<AnswerPair, "questions" | "evident"> {
  /** Null when it is unknown: the candidate's slot is, or the judge did not answer. */
  winner: Choice | null;
  /** In each of the two orders. */
  verdicts: { choice: Choice | null; reason: string | undefined }[];
}

export interface Preference {
  question: string;
  baseline: RunInfo;
  candidate: RunInfo;
  wins: number;
  losses: number;
  ties: number;
  unknown: number;
  /** The candidate's, with a tie as half a win. `value` counts unknown pairs as losses, and `atMost` as wins. */
  winRate: { value: number; atMost: number; interval: Interval } | null;
  conclusion: "better" | "worse" | "inconclusive";
  /** Of the pairs that were judged in both orders, the share whose verdict changed with the order. */
  flipped: Share | null;
  /** Between the two orders. */
  kappa: Share | null;
  costUSD: number | null;
  pairs: JudgedPair[];
}

/** What a person would have read of a conversation. */
export function transcriptOf(turns: readonly TurnRecord[]): { text: string; answered: boolean } {
  let answered = false;
  const lines = turns.flatMap(({ input, events, data }) => {
    const said = events.flatMap((event) => (event.type === "message" && event.role === "assistant" ? event.text : []));
    if (data !== undefined) said.push(toJson(data));
    answered ||= said.some((text) => text.trim());
    return [
      `User: ${input.text}${input.data === undefined ? "" : `\n${toJson(input.data)}`}`,
      ...said.map((text) => `Agent: ${text}`),
    ];
  });
  return { text: lines.join("\n\n"), answered };
}

function questionOf(question: string, first: string, second: string): Asked {
  return {
    kind: "rubric",
    argument: `${question}\n\nChoose "A" or "B", or "tie" if neither is ahead. Their order means nothing.`,
    choices: { A: 1, B: 0, tie: 0.5 },
    subject: {
      described:
        "Two AI agents were given one task. There are two answers to compare: what the agent says in `conversation_A`, and in `conversation_B`.",
      parts: [
        { tag: "conversation_A", text: first },
        { tag: "conversation_B", text: second },
      ],
      received: first,
    },
  };
}

/** Pairs attempts by eval and number. What the baseline did not measure is left out. */
export function answerPairs(baseline: Results, candidate: Results, question: string): AnswerPair[] {
  const after = new Map(candidate.evals.map((own) => [own.entry.id, own]));
  const read = ({ store }: Results, locator: number): ReturnType<typeof transcriptOf> | undefined => {
    const turns = readEvidence(store, locator, "turns").value;
    return turns && transcriptOf(turns);
  };
  return baseline.evals.flatMap(({ entry: { id: evalId }, run, slots }) =>
    slots.flatMap((slot): AnswerPair[] => {
      const own = after.get(evalId);
      const old = countedOf(slot);
      const first = isMeasured(outcomeOf(old.result)) ? read(baseline, old.locator) : undefined;
      if (!own || !first || ![run, own.run].every(({ header }) => isSample(header.config, slot.attempt))) return [];
      const twin = own.slots.find(({ attempt }) => attempt === slot.attempt);
      if (!twin && slot.attempt >= attemptsOf(own.entry, own.run.header.config)) return [];
      const now = twin && countedOf(twin);
      const pair = {
        evalId,
        baseline: formatLocator(old.locator),
        candidate: now ? formatLocator(now.locator) : null,
        questions: [],
      };
      const second = now && isMeasured(outcomeOf(now.result)) ? read(candidate, now.locator) : undefined;
      if (!second) return [pair];
      if (first.answered !== second.answered) return [{ ...pair, evident: first.answered ? "baseline" : "candidate" }];
      if (!first.answered || first.text === second.text) return [{ ...pair, evident: "tie" }];
      return [
        {
          ...pair,
          questions: [questionOf(question, first.text, second.text), questionOf(question, second.text, first.text)],
        },
      ];
    }),
  );
}

function judgedPair({ questions, evident, ...pair }: AnswerPair, replies: JudgeReply[]): JudgedPair {
  const verdicts = replies.map(({ score, reason }, order): JudgedPair["verdicts"][number] => {
    const forFirst = score === 1;
    const choice =
      score === null ? null : score === 0.5 ? "tie" : forFirst === (order === 0) ? "baseline" : "candidate";
    return { choice, reason };
  });
  const [first = null, second = null] = verdicts.map(({ choice }) => choice);
  return { ...pair, winner: evident ?? (first && second && (first === second ? first : "tie")), verdicts };
}

const POINTS = { baseline: 0, tie: 0.5, candidate: 1 };

/** `replies` follow the pairs' questions in order. */
export function preference(
  question: string,
  sides: Record<"baseline" | "candidate", Results>,
  asked: AnswerPair[],
  replies: JudgeReply[],
): Preference {
  const left = replies.values();
  const pairs = asked.map((pair) => judgedPair(pair, left.take(pair.questions.length).toArray()));
  const count = (winner: Choice | null): number => pairs.filter((pair) => pair.winner === winner).length;
  const evals = [...Map.groupBy(pairs, ({ evalId }) => evalId).values()];
  const [low, high] = [0, 1].map((ifUnknown) =>
    clusteredRate(evals.map((own) => meanOf(own.map(({ winner }) => (winner ? POINTS[winner] : ifUnknown))) ?? 0)),
  );
  const winRate =
    low && high
      ? { value: low.value, atMost: high.value, interval: [low.interval[0], high.interval[1]] as Interval }
      : null;
  const [least, most] = winRate?.interval ?? [0, 1];
  const twice = pairs
    .map(({ verdicts }) => verdicts.map(({ choice }) => choice))
    .filter(([first, second]) => first && second);
  return {
    question,
    baseline: runInfo(sides.baseline.run),
    candidate: runInfo(sides.candidate.run),
    wins: count("candidate"),
    losses: count("baseline"),
    ties: count("tie"),
    unknown: count(null),
    winRate,
    conclusion: least > 0.5 ? "better" : most < 0.5 ? "worse" : "inconclusive",
    flipped: shareOf(twice.map(([first, second]) => first !== second)),
    kappa: kappaOf(twice as [Choice, Choice][]),
    costUSD: replies.map(({ costUSD }) => costUSD).reduce(addCosts, 0),
    pairs,
  };
}
