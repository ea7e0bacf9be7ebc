import type { ComponentChildren, VNode } from "preact";
import type { AttemptPage } from "../../src/analysis/pages/attempt.ts";
import type { TestLine } from "../../src/model/attempt.ts";
import { formatCount, plural } from "../../src/text/format.ts";
import { Fields, Text } from "../parts/text.tsx";
import { Mark, type State } from "../parts/verdict.tsx";
import { AssertionTitle, stateOf } from "./assertion.tsx";

/** The source below has them all. */
const MOST_MISSES = 20;
const MOST_TESTS = 100;

interface ReasonProps {
  state: State;
  at?: { file?: string; line?: number };
  fields: Record<string, unknown>;
  tests?: TestLine[];
  children: ComponentChildren;
}

function Reason({ state, at, fields, tests, children }: ReasonProps): VNode {
  return (
    <div class={`reason stack tight ${state}`}>
      <div class="inline">
        {children}
        {at?.file && <code class="end muted">{[at.file, at.line].filter(Boolean).join(":")}</code>}
      </div>
      <Fields fields={fields} />
      {tests && <Tests tests={tests} />}
    </div>
  );
}

const titled = (state: State, title: string): VNode => (
  <strong>
    <Mark state={state} /> {title}
  </strong>
);

/** A line for each test of a verifier's report that did not pass. */
function Tests({ tests }: { tests: TestLine[] }): VNode {
  const missed = tests.filter(({ status }) => status !== "passed");
  const lines = [
    ...missed.filter(({ status }) => status === "failed"),
    ...missed.filter(({ status }) => status !== "failed"),
  ];
  return (
    <div class="stack tight tests">
      {lines.slice(0, MOST_TESTS).map(({ name, status, message }, index) => (
        <div key={index} class="assertion">
          <Mark state={status} />
          <div>
            <code>{name}</code>
            {message && <Text value={message} />}
          </div>
        </div>
      ))}
      <p class="muted">
        {lines.length > MOST_TESTS && `And ${formatCount(lines.length - MOST_TESTS)} more. `}
        {formatCount(tests.length - missed.length)} of {plural(tests.length, "test")} passed.
      </p>
    </div>
  );
}

/** What kept an attempt from passing, and its diagnostics. With `judged`, also what the judge said of the rest. */
export function Why({ attempt, judged }: { attempt: AttemptPage; judged?: boolean }): VNode | null {
  const { error, assertions, skipReason, diagnostics } = attempt;
  const misses = assertions
    .filter(({ outcome, judgeCall }) => outcome !== "passed" || (judged && judgeCall !== undefined))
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
          tests={miss.tests}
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
          <strong>{code === "network-refused" ? "A connection was refused" : `Diagnostic: ${code} (${level})`}</strong>
        </Reason>
      ))}
    </section>
  );
}
