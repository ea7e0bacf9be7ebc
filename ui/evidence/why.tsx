import type { ComponentChildren, VNode } from "preact";
import type { AttemptPage } from "../../src/analysis/pages/attempt.ts";
import { plural } from "../../src/text/format.ts";
import { Fields } from "../parts/text.tsx";
import { Mark, type State } from "../parts/verdict.tsx";
import { AssertionTitle, stateOf } from "./assertion.tsx";

/** The source below has them all. */
const MOST_MISSES = 20;

interface ReasonProps {
  state: State;
  at?: { file?: string; line?: number };
  fields: Record<string, unknown>;
  children: ComponentChildren;
}

function Reason({ state, at, fields, children }: ReasonProps): VNode {
  return (
    <div class={`reason stack tight ${state}`}>
      <div class="inline">
        {children}
        {at?.file && <code class="end muted">{[at.file, at.line].filter(Boolean).join(":")}</code>}
      </div>
      <Fields fields={fields} />
    </div>
  );
}

const titled = (state: State, title: string): VNode => (
  <strong>
    <Mark state={state} /> {title}
  </strong>
);

/** What kept an attempt from passing, and its diagnostics. */
export function Why({ attempt }: { attempt: AttemptPage }): VNode | null {
  const { error, assertions, skipReason, diagnostics } = attempt;
  const misses = assertions
    .filter(({ outcome }) => outcome !== "passed")
    .sort((a, b) => Number(b.decisive) - Number(a.decisive));
  if (!error && !skipReason && misses.length + diagnostics.length === 0) return null;
  return (
    <section class="card" aria-label="Why">
      {error && (
        <Reason state="errored" at={error} fields={{ message: error.message, stack: error.stack, fix: error.fix }}>
          {titled("errored", `Error in ${error.phase}${error.code ? ` (${error.code})` : ""}`)}
        </Reason>
      )}
      {misses.slice(0, MOST_MISSES).map((miss, index) => (
        <Reason
          key={index}
          state={miss.decisive ? stateOf(miss) : "skipped"}
          at={miss}
          fields={{ expected: miss.expected, received: miss.received, reason: miss.reason }}
        >
          <AssertionTitle assertion={miss} />
        </Reason>
      ))}
      {misses.length > MOST_MISSES && (
        <p class="padded muted">And {plural(misses.length - MOST_MISSES, "more missed assertion")}, on their lines.</p>
      )}
      {skipReason && (
        <Reason state="skipped" fields={{ reason: skipReason }}>
          {titled("skipped", "Skipped")}
        </Reason>
      )}
      {diagnostics.map(({ code, level, message, data }, index) => (
        <Reason key={index} state={level === "info" ? "skipped" : "errored"} fields={{ message, data }}>
          <strong>
            Diagnostic: {code} ({level})
          </strong>
        </Reason>
      ))}
    </section>
  );
}
