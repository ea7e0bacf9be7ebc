import type { VNode } from "preact";
import { useState } from "preact/hooks";
import { plural } from "../../src/text/format.ts";

/** How much is shown before the fold. */
const PROSE = { characters: 1600, lines: 20 };
const DATA = { characters: 480, lines: 14 };

export const asText = (value: unknown, indent = 2): string =>
  typeof value === "string" ? value : (JSON.stringify(value, null, indent) ?? "");

/** Text from an agent or a user, with its line breaks. It is never read as markup, and a long one starts folded. */
export function Text({ value, prose }: { value: unknown; prose?: boolean }): VNode {
  const [whole, setWhole] = useState(false);
  const text = asText(value);
  const { characters, lines } = prose ? PROSE : DATA;
  const shown = whole ? text : text.slice(0, characters).split("\n", lines).join("\n");
  return (
    <div class={prose ? "text prose" : "text"}>
      <pre dir="auto">{shown}</pre>
      {text.trimEnd().length > shown.length && (
        <button type="button" class="plain more" onClick={() => setWhole(true)}>
          Show {plural(text.length - shown.length, "more character")}
        </button>
      )}
    </div>
  );
}

/** Named texts, one below the other. One without a value is left out. */
export function Fields({ fields }: { fields: Record<string, unknown> }): VNode | null {
  const given = Object.entries(fields).filter(([, value]) => value !== undefined);
  if (given.length === 0) return null;
  return (
    <dl class="fields">
      {given.map(([name, value]) => (
        <div key={name}>
          <dt>{name}</dt>
          <dd>
            <Text value={value} />
          </dd>
        </div>
      ))}
    </dl>
  );
}

const DATE = new Intl.DateTimeFormat(undefined, {
  month: "short",
  day: "numeric",
  hour: "2-digit",
  minute: "2-digit",
  hourCycle: "h23",
});

export function formatDate(time: string | number): string {
  const date = new Date(time);
  return Number.isNaN(date.getTime()) ? String(time) : DATE.format(date);
}
