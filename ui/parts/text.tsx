import Anser from "anser";
import { type ComponentChildren, createContext, type VNode } from "preact";
import { useContext, useMemo, useState } from "preact/hooks";
import { plural } from "../../src/text/format.ts";
import { Markdown } from "./markdown.tsx";

/** How much is shown before the fold. */
const PROSE = { characters: 1600, lines: 20 };
const DATA = { characters: 480, lines: 14 };
/** Fewer characters than this are not worth a click. */
const LEAST_FOLDED = 100;

export const asText = (value: unknown, indent = 2): string =>
  typeof value === "string" ? value : (JSON.stringify(value, null, indent) ?? "");

/** Longer text is shown as it is, since reading it as Markdown would hold up the page. */
const LONGEST_MARKDOWN = 20_000;
/** The browser lays out only the blocks that are in view, and one block of megabytes would freeze it. */
const BLOCK = /[\s\S]{1,4000}$|[\s\S]{2000,4000}\n|[\s\S]{1,4000}/gu;

/** The words of the search that is under way. A text opens at the first of them, and marks them all. */
export const SearchWords = createContext<string[]>([]);

function patternOf(words: string[]): RegExp | undefined {
  const escaped = words.map((word) => word.replace(/[\\^$.*+?()[\]{}|]/g, "\\$&"));
  return words.length > 0 ? new RegExp(`(${escaped.join("|")})`, "i") : undefined;
}

function marked(text: string, pattern: RegExp | undefined): ComponentChildren {
  return pattern
    ? text.split(pattern).map((part, index) => (index % 2 ? <mark key={index}>{part}</mark> : part))
    : text;
}

/** Draws a terminal's colours in the theme's own, and drops its other commands. */
function coloured(text: string, pattern: RegExp | undefined): ComponentChildren {
  if (!text.includes("\x1b[")) return marked(text, pattern);
  return Anser.ansiToJson(text, { use_classes: true, remove_empty: true }).map(
    ({ content, fg, decorations }, index) => (
      <span key={index} class={[fg?.replace("bright-", ""), ...decorations.map((each) => `ansi-${each}`)].join(" ")}>
        {marked(content, pattern)}
      </span>
    ),
  );
}

/** The start of a text, or the part around the first match where that lies beyond the fold. */
function excerptOf(
  text: string,
  { characters, lines }: typeof PROSE,
  pattern?: RegExp,
): { from: number; shown: string } {
  const cut = (from: number): string =>
    text
      .slice(from, from + characters)
      .split("\n", lines)
      .join("\n");
  if (text.length - cut(0).length < LEAST_FOLDED) return { from: 0, shown: text };
  const found = pattern?.exec(text);
  if (!found || found.index + found[0].length <= cut(0).length) return { from: 0, shown: cut(0) };
  const lead = text
    .slice(Math.max(0, found.index - characters / 4), found.index)
    .split("\n")
    .slice(-3)
    .join("\n");
  const from = found.index - lead.length;
  return { from, shown: cut(from) };
}

interface TextProps {
  value: unknown;
  prose?: boolean;
  /** Draw it as Markdown. A search shows the text as it is. */
  markdown?: boolean;
}

/** Text from an agent or a user, with its line breaks. It is never read as HTML, and a long one starts folded. */
export function Text({ value, prose, markdown }: TextProps): VNode {
  const [whole, setWhole] = useState(false);
  const text = useMemo(() => asText(value), [value]);
  const pattern = patternOf(useContext(SearchWords));
  const { from, shown } = whole ? { from: 0, shown: text } : excerptOf(text, prose ? PROSE : DATA, pattern);
  const isMarkdown = markdown && !pattern && shown.length <= LONGEST_MARKDOWN && !shown.includes("\x1b[");
  const blocks = useMemo(
    () =>
      (shown.match(BLOCK) ?? [""]).map((block, index, all) => (
        <pre key={index} dir="auto" class={all.length > 1 ? "lazy" : undefined}>
          {from > 0 && "… "}
          {coloured(block, pattern)}
        </pre>
      )),
    [shown, pattern?.source],
  );
  return (
    <div class={prose ? "text prose" : "text"}>
      {isMarkdown ? <Markdown text={shown} /> : blocks}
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
