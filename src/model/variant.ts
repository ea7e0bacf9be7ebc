// A variant is an experiment with another model, effort or flags. Its id says it all: `local@model=large@prompt=v2`.

export interface Variant {
  model?: string;
  reasoningEffort?: string;
  /** As they were typed. */
  flags: Record<string, string>;
}

const [MODEL, EFFORT] = ["model", "reasoning-effort"];
/** Goes before the name of a flag that could be taken for something else. */
const FLAG = "flag.";
const SETTINGS = /(?:@[^@=/]+=[^@]*)+$/;

/** These would split an id, a list of ids or a line. */
const escaped = (text: string, more = ""): string =>
  text.replace(new RegExp(`[%@,\\s\\p{Cc}${more}]`, "gu"), encodeURIComponent);

function unescaped(text: string): string {
  try {
    return decodeURIComponent(text);
  } catch {
    // A bare `%`, in an id that was typed by hand.
    return text;
  }
}

/** What follows the experiment's id. Equal variants give the same text, in whatever order they were typed. */
export function variantSuffix({ model, reasoningEffort, flags }: Variant): string {
  const named = Object.keys(flags)
    .sort()
    .map((name) => [name === MODEL || name === EFFORT || name.startsWith(FLAG) ? FLAG + name : name, flags[name]]);
  return [[MODEL, model], [EFFORT, reasoningEffort], ...named]
    .map(([name = "", value]) => (value === undefined ? "" : `@${escaped(name, "=/")}=${escaped(value)}`))
    .join("");
}

export const isVariant = (id: string): boolean => SETTINGS.test(id);

/** `base` is the id or selector without its settings. Where one is given twice, the last counts. */
export function splitVariant(id: string): { base: string; variant: Variant | undefined } {
  const found = SETTINGS.exec(id);
  if (!found) return { base: id, variant: undefined };
  const variant: Variant = { flags: {} };
  for (const [, written = "", text = ""] of found[0].matchAll(/@([^=]+)=([^@]*)/g)) {
    const [name, value] = [unescaped(written), unescaped(text)];
    if (name === MODEL) variant.model = value;
    else if (name === EFFORT) variant.reasoningEffort = value;
    else variant.flags = { ...variant.flags, [name.startsWith(FLAG) ? name.slice(FLAG.length) : name]: value };
  }
  return { base: id.slice(0, found.index), variant };
}

/** The suffixes of every combination of these choices. With no choices, one empty suffix. */
export function variantSuffixes(
  models: string[] = [],
  efforts: string[] = [],
  flags: [string, string[]][] = [],
): string[] {
  let variants: Variant[] = [{ flags: {} }];
  function vary(values: string[], set: (variant: Variant, value: string) => Variant): void {
    if (values.length > 0)
      variants = variants.flatMap((variant) => [...new Set(values)].map((value) => set(variant, value)));
  }
  vary(models, (variant, model) => ({ ...variant, model }));
  vary(efforts, (variant, reasoningEffort) => ({ ...variant, reasoningEffort }));
  for (const [name, values] of flags)
    vary(values, (variant, value) => ({ ...variant, flags: { ...variant.flags, [name]: value } }));
  return variants.map(variantSuffix);
}
