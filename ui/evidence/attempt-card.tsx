import type { ComponentChildren, VNode } from "preact";
import type { AttemptPage } from "../../src/analysis/pages/attempt.ts";
import { formatCost, formatDuration } from "../../src/text/format.ts";
import { Card } from "../parts/layout.tsx";
import { Badge } from "../parts/verdict.tsx";
import { href } from "../shell/route.ts";

interface Props {
  title: string;
  attempt: AttemptPage;
  children: ComponentChildren;
}

/** Some evidence of one attempt, to stand beside another's. */
export function AttemptCard({ title, attempt: { summary }, children }: Props): VNode {
  const tools = (
    <>
      <span class="muted">
        {formatDuration(summary.agentMs)} · {summary.costUSD === null ? "cost unknown" : formatCost(summary.costUSD)}
      </span>
      <Badge state={summary.verdict} />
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
