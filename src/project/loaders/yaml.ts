import * as yaml from "js-yaml";
import { losesDigits } from "../../text/long-integers.ts";
import { type DataFile, faultAt, MAX_BYTES, type Parsed } from "./data-file.ts";

const { EVENT_ID } = yaml;

const keepingDigits = (tag: yaml.ScalarTagDefinition<number>): yaml.ScalarTagDefinition<number> => ({
  ...tag,
  resolve: (source, explicit, name) =>
    !explicit && losesDigits(source) ? yaml.NOT_RESOLVED : tag.resolve(source, explicit, name),
});

const schema = yaml.CORE_SCHEMA.withTags(
  yaml.mergeTag,
  keepingDigits(yaml.intCoreTag),
  keepingDigits(yaml.floatCoreTag),
);

export function readYaml(file: DataFile): Parsed {
  const [value, ...others] = documentsOf(file);
  if (value === undefined) throw faultAt(file, 0, "there is nothing here but comments.");
  if (others.length > 0) {
    const fix = 'Make the documents items of one list, each starting with "- ".';
    throw faultAt(file, file.text.lastIndexOf("\n---") + 1, "this file holds several YAML documents.", fix);
  }
  if (file.text.includes("*") && expandedSize(value, new Map()) > MAX_BYTES) {
    throw faultAt(file, file.text.indexOf("*"), "the aliases here go in a circle, or expand to over 512 MiB.");
  }
  return { value, offsetOf: (path) => offsetOf(file.text, path) };
}

function documentsOf(file: DataFile): unknown[] {
  try {
    return yaml.loadAll(file.text, { schema, maxTotalMergeKeys: 10_000_000 }).filter((document) => document !== null);
  } catch (error) {
    if (!(error instanceof yaml.YAMLException)) throw error;
    const fix =
      'Indent with spaces, give each key once, and put quotes around text that holds ": " or starts with a symbol.';
    throw faultAt(file, error.mark?.position ?? 0, `invalid YAML: ${error.reason}.`, fix);
  }
}

/** Roughly the length of `value` with its aliases written out. */
function expandedSize(value: unknown, known: Map<unknown, number>): number {
  if (typeof value !== "object" || value === null) return String(value).length + 1;
  let size = known.get(value);
  if (size === undefined) {
    known.set(value, Number.POSITIVE_INFINITY);
    size = Object.values(value).reduce<number>((sum, item) => sum + expandedSize(item, known), 1);
    known.set(value, size);
  }
  return size;
}

/** Follows `path` through the parser's flat list of events, as far as it leads. */
function offsetOf(text: string, path: PropertyKey[]): number {
  const events = yaml.parseEvents(text, {});
  const opens = (index: number): boolean =>
    events[index]?.type === EVENT_ID.SEQUENCE || events[index]?.type === EVENT_ID.MAPPING;

  function children(parent: number): number[] {
    const found: number[] = [];
    for (let index = parent + 1, depth = opens(parent) ? 1 : 0; depth > 0; index++) {
      if (events[index]?.type === EVENT_ID.POP) depth--;
      else if (depth === 1) found.push(index);
      if (opens(index)) depth++;
    }
    return found;
  }

  let node = 1;
  let offset = 0;
  for (const step of path) {
    const items = children(node);
    const isKey = (index: number, position: number): boolean => {
      const event = events[index];
      return position % 2 === 0 && event?.type === EVENT_ID.SCALAR && yaml.getScalarValue(text, event) === step;
    };
    const position = typeof step === "number" ? step : items.findIndex(isKey);
    const event = events[items[position] ?? -1];
    if (!event) break;
    offset = Math.max(offset, "start" in event ? event.start : "valueStart" in event ? event.valueStart : 0);
    node = items[typeof step === "number" ? position : position + 1] ?? node;
  }
  return offset;
}
