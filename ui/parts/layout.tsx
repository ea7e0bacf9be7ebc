import type { ComponentChildren, VNode } from "preact";
import { formatCount } from "../../src/text/format.ts";
import type { Problem } from "../../src/viewer/definitions.ts";
import { href, useRoute } from "../shell/route.ts";

interface CardProps {
  title?: ComponentChildren;
  /** Filters or notes, at the right of the title. */
  tools?: ComponentChildren;
  children: ComponentChildren;
}

export function Card({ title, tools, children }: CardProps): VNode {
  return (
    <section class="card">
      {(title || tools) && (
        <header class="inline">
          {title && <h2>{title}</h2>}
          <div class="inline end">{tools}</div>
        </header>
      )}
      {children}
    </section>
  );
}

/** Says why there is nothing here, and what to run so that there is. */
export function Empty({ children, command }: { children: ComponentChildren; command?: string }): VNode {
  return (
    <div class="empty">
      <p>{children}</p>
      {command && <code>{command}</code>}
    </div>
  );
}

export function Notice({ message, fix }: Problem): VNode {
  return (
    <div class="notice errored" role="alert">
      <strong>{message}</strong> {fix}
    </div>
  );
}

interface LoadedProps<Data> {
  answer: { data?: Data; error?: Problem } | undefined;
  children: (data: Data) => ComponentChildren;
}

/** Draws a document once it has come, or else says why it did not. */
export function Loaded<Data>({ answer, children }: LoadedProps<Data>): ComponentChildren {
  if (!answer) {
    return (
      <div class="empty loading" aria-busy="true">
        Loading…
      </div>
    );
  }
  return answer.error ? <Notice {...answer.error} /> : children(answer.data as Data);
}

/** Named values in a row. One without a value is left out. */
export function Facts({ facts, large }: { facts: Record<string, ComponentChildren>; large?: boolean }): VNode {
  return (
    <dl class={large ? "facts large" : "facts"}>
      {Object.entries(facts)
        .filter(([, value]) => value || value === 0)
        .map(([name, value]) => (
          <div key={name}>
            <dt>{name}</dt>
            <dd>{value}</dd>
          </div>
        ))}
    </dl>
  );
}

interface TabsProps {
  param: string;
  tabs: { id: string; label: string; count?: number }[];
  current: string;
}

/** Links that set one parameter of the URL, and clear the filters of the tab in view. */
export function Tabs({ param, tabs, current }: TabsProps): VNode {
  const route = useRoute();
  return (
    <nav class="tabs" aria-label={param}>
      {tabs.map(({ id, label, count }) => (
        <a key={id} href={href(route.page, route.id, { [param]: id })} aria-current={id === current && "page"}>
          {label}
          {count ? <span class="count">{formatCount(count)}</span> : null}
        </a>
      ))}
    </nav>
  );
}
