import type { ComponentChildren, VNode } from "preact";
import { useEffect, useErrorBoundary, useLayoutEffect } from "preact/hooks";
import { Attempt } from "../pages/attempt.tsx";
import { Compare } from "../pages/compare.tsx";
import { Eval } from "../pages/eval.tsx";
import { Evals } from "../pages/evals.tsx";
import { Experiments } from "../pages/experiments.tsx";
import { Review } from "../pages/review.tsx";
import { Run } from "../pages/run.tsx";
import { Runs } from "../pages/runs.tsx";
import { Traces } from "../pages/traces.tsx";
import { Notice } from "../parts/layout.tsx";
import { useDocument, useLiveUpdates } from "./documents.ts";
import { isExported } from "./embedded.ts";
import { KEYS } from "./keys.ts";
import { href, type Route, useRoute } from "./route.ts";
import { toggleTheme } from "./theme.ts";

const SECTIONS = ["Experiments", "Runs", "Compare", "Traces", "Evals"];

function pageFor({ page, id }: Route): VNode {
  switch (page) {
    case "experiments":
      return <Experiments />;
    case "runs":
      return id ? <Run id={id} /> : <Runs />;
    case "review":
      return <Review id={id} />;
    case "compare":
      return <Compare />;
    case "traces":
      return <Traces id={id} />;
    case "evals":
      return id ? <Eval id={id} /> : <Evals />;
    case "attempt":
      return <Attempt id={id} />;
    default:
      return <Notice message={`There is no page "${page}".`} fix="Choose one above." />;
  }
}

/** A page that cannot be drawn leaves the others usable. */
function Guarded({ children }: { children: ComponentChildren }): VNode {
  const [error] = useErrorBoundary(console.error);
  if (!error) return <>{children}</>;
  return (
    <Notice message={`This page could not be drawn: ${error}.`} fix="The same results are given by: niceeval show" />
  );
}

function Keys(): VNode {
  return (
    <aside id="keys" popover="auto" aria-label="Keys">
      <h2>Keys</h2>
      <dl>
        {KEYS.flatMap(([keys, action]) => [
          <dt key={keys}>
            {keys.map((key) => (
              <kbd key={key}>{key}</kbd>
            ))}
          </dt>,
          <dd key={action}>{action}</dd>,
        ])}
      </dl>
    </aside>
  );
}

export function App(): VNode {
  const route = useRoute();
  const connected = useLiveUpdates();
  const subject = useDocument("subject")?.data;
  useEffect(() => {
    document.title = [route.id || route.page, subject?.name, "niceeval"].filter(Boolean).join(" · ");
  });
  useLayoutEffect(() => {
    scrollTo(0, 0);
  }, [route.page, route.id]);

  return (
    <>
      <header class="bar">
        <a class="brand" href="#/">
          <svg viewBox="0 0 20 20" aria-hidden="true">
            <path d="M1 5v10M19 5v10M1 10h18" />
            <circle cx="12" cy="10" r="3" />
          </svg>
          niceeval
        </a>
        <nav aria-label="Pages">
          {SECTIONS.map((name, index) => {
            const page = name.toLowerCase();
            return (
              <a key={page} href={href(page)} data-key={index + 1} aria-current={page === route.page && "page"}>
                {name}
              </a>
            );
          })}
        </nav>
        <div class="inline end">
          <span class="muted clipped">{[subject?.name, isExported && "exported"].filter(Boolean).join(" · ")}</span>
          <button type="button" data-key="t" onClick={toggleTheme}>
            Theme
          </button>
          <button type="button" data-key="?" popovertarget="keys">
            Keys
          </button>
        </div>
      </header>
      <main class="stack">
        {!connected && (
          <Notice
            message="The viewer has stopped, so this page no longer updates."
            fix="Start it again with: niceeval view"
          />
        )}
        {subject?.unreadable.map((problem) => (
          <Notice key={problem.message} {...problem} />
        ))}
        {subject && subject.damagedRuns.length > 0 && (
          <Notice
            message="Damaged runs are left out (core-invalid), so older results may be shown:"
            fix={subject.damagedRuns.join(", ")}
          />
        )}
        <Guarded key={route.page === "traces" ? "traces" : href(route.page, route.id)}>{pageFor(route)}</Guarded>
      </main>
      <Keys />
    </>
  );
}
