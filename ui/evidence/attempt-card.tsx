import type { ComponentChildren, VNode } from "preact";
import type { AttemptPage } from "../../src/analysis/pages/attempt.ts";
import { formatCost, formatDuration } from "../../src/text/format.ts";
import { Card } from "../parts/layout.tsx";
import { Badge, stateName, stateOfAttempt } from "../parts/verdict.tsx";
import { href, setParams } from "../shell/route.ts";

interface Props {
  title: string;
  attempt: AttemptPage;
  /** The parameter of the URL that chooses among the eval's attempts. */
  param: string;
  children: ComponentChildren;
}

/** Some evidence of one attempt, to stand beside another's. */
export function AttemptCard({ title, attempt: { summary, siblings }, param, children }: Props): VNode {
  const passed = siblings.filter(({ verdict }) => verdict === "passed").length;
  const tools = (
    <>
      <span class="muted">
        {formatDuration(summary.agentMs)} · {summary.costUSD === null ? "cost unknown" : formatCost(summary.costUSD)}
      </span>
      {siblings.length > 1 && (
        <label class="inline">
          {passed} of {siblings.length} passed
          <select value={summary.locator} onChange={(event) => setParams({ [param]: event.currentTarget.value })}>
            {siblings.map((sibling) => (
              <option key={sibling.locator} value={sibling.locator}>
                #{sibling.attempt + 1}: {stateName(stateOfAttempt(sibling))}
              </option>
            ))}
          </select>
        </label>
      )}
      <Badge state={stateOfAttempt(summary)} />
      <a class="mono" href={href("attempt", summary.locator)}>
        {summary.locator}
      </a>
    </>
  );
  return (
    <Card title={title} tools={tools}>
      {children}
    </Card>
  );
}
