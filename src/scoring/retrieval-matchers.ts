import * as z from "zod";
import { UserError } from "../model/errors.ts";
import { clip } from "../secrets/mask.ts";
import { callName, type Finding, shown, written } from "./finding.ts";
import { RECORDED } from "./grading.ts";
import { Assertion, requireOptions } from "./matcher.ts";

export interface RetrievalOptions {
  /** Only the first `k` results count. */
  k?: number;
}

type Id = string | number;

const isId = (id: unknown): boolean => (typeof id === "string" && id !== "") || Number.isFinite(id);
const isIdList = (ids: unknown): ids is Id[] => Array.isArray(ids) && ids.every(isId);
const keyOf = (id: Id): string => String(id).normalize();

/** `hits` says for each result whether it is relevant and new, so that repeating a good one gains nothing. */
function retrieval(
  method: string,
  relevant: readonly Id[],
  options: RetrievalOptions,
  score: (hits: boolean[], wanted: number, k: number | undefined) => number,
): Assertion {
  if (!isIdList(relevant) || relevant.length === 0) {
    throw new UserError(`${method}() needs a list of relevant ids, and was given ${clip(written(relevant), 80)}.`, {
      code: "no-expectation",
      fix: "If it comes from a dataset, check the column's name, and split a cell that holds several ids.",
    });
  }
  const { k } = requireOptions(`${method}()`, options, () => ({ k: z.int().positive().optional() }));
  const label = k === undefined ? method : `${method}@${k}`;
  const evaluate = (retrieved: unknown): Finding => {
    if (!isIdList(retrieved)) {
      throw new UserError(`${method}() checks a list of ids, and was given ${clip(written(retrieved), 80)}.`, {
        code: "no-value",
        fix: "Pass the ids in the order they were ranked, as in: results.map((result) => result.id)",
      });
    }
    const missing = new Set(relevant.map(keyOf));
    const wanted = missing.size;
    const hits = retrieved.slice(0, k).map((id) => missing.delete(keyOf(id)));
    const reason = missing.size > 0 ? shown(`not retrieved: ${[...missing].join(", ")}`) : undefined;
    return { score: score(hits, wanted, k), expected: shown(relevant), reason };
  };
  return new Assertion(callName(method, relevant), evaluate, { ...RECORDED, label });
}

const count = (hits: boolean[]): number => hits.filter(Boolean).length;

/**
 * Scores the share of the relevant ids that were retrieved. It only records its score, until it is given a threshold.
 *
 * @example t.check(ids, recall(row.relevant, { k: 5 })).gate(0.8);
 */
export function recall(relevant: readonly Id[], options: RetrievalOptions = {}): Assertion {
  return retrieval("recall", relevant, options, (hits, wanted) => count(hits) / wanted);
}

/** Scores the share of the results that are relevant: out of `k` where that is given, and 0 when there are none. */
export function precision(relevant: readonly Id[], options: RetrievalOptions = {}): Assertion {
  return retrieval("precision", relevant, options, (hits, _, k) => count(hits) / (k ?? (hits.length || 1)));
}

/** Scores 1 over the rank of the first relevant result, and 0 when there is none. */
export function reciprocalRank(relevant: readonly Id[], options: RetrievalOptions = {}): Assertion {
  return retrieval("reciprocalRank", relevant, options, (hits) =>
    hits.includes(true) ? 1 / (hits.indexOf(true) + 1) : 0,
  );
}
