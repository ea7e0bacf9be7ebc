import type { AssertionRecord, AttemptError } from "../../model/attempt.ts";
import { type EvidenceState, readSources, type Sources } from "../../store/read/evidence.ts";
import type { OpenAttempt } from "./open.ts";
import type { AttemptSummary } from "./summary.ts";

export interface SourceFile {
  path: string;
  state: EvidenceState;
  text: string | null;
}

/** The data of `show @locator --source`. */
export interface Source {
  summary: AttemptSummary;
  evidence: Record<"source" | "outcome", EvidenceState>;
  strict: boolean;
  /** The eval's file, then any other that holds an assertion or the error. */
  files: SourceFile[];
  assertions: AssertionRecord[];
  error: AttemptError | null;
}

export function evalFileOf({ paths }: Sources, evalId: string): string | undefined {
  const stem = (path: string): string => path.replace(/^evals\/|[./]eval\.\w+$/g, "");
  return paths.find((path) => /[./]eval\.\w+$/.test(path) && `${evalId}/`.startsWith(`${stem(path)}/`));
}

export function sourceFile(sources: Sources, path: string): SourceFile {
  const { state, value } = sources.read(path);
  return { path, state, text: value ?? null };
}

export function source({ store, read, fingerprint, summary, run }: OpenAttempt): Source {
  const outcome = read("outcome");
  const { assertions = [], error } = outcome.value ?? {};
  const sources = readSources(store, fingerprint);
  const paths = new Set([evalFileOf(sources, summary.evalId), error?.file, ...assertions.map(({ file }) => file)]);
  const files = [...paths].filter((path) => path !== undefined).map((path) => sourceFile(sources, path));
  return {
    summary,
    evidence: { source: files[0]?.state ?? sources.state, outcome: outcome.state },
    strict: run?.config.strict ?? false,
    files,
    assertions,
    error: error ?? null,
  };
}
