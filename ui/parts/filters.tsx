import type { VNode } from "preact";
import { setParams, useParam } from "../shell/route.ts";

export const wordsOf = (query: string): string[] => query.toLowerCase().split(/\s+/).filter(Boolean);

/** A test for texts that hold every word of the query, in any letter case. */
export function matcher(query: string): (...texts: (string | null | undefined)[]) => boolean {
  const words = wordsOf(query);
  return (...texts) => {
    if (words.length === 0) return true;
    const text = texts.join(" ").toLowerCase();
    return words.every((word) => text.includes(word));
  };
}

export function Search({ label, param = "q" }: { label: string; param?: string }): VNode {
  return (
    <input
      type="search"
      aria-label={label}
      placeholder={label}
      value={useParam(param)}
      onInput={(event) => setParams({ [param]: event.currentTarget.value })}
    />
  );
}

/** A button that sets one parameter of the URL, or clears it. `shortcut` is the key that does so too. */
export function Switch({ param, label, shortcut }: { param: string; label: string; shortcut: string }): VNode {
  const on = useParam(param) !== "";
  return (
    <button
      type="button"
      aria-pressed={on}
      data-key={shortcut}
      onClick={() => setParams({ [param]: on ? undefined : "1" })}
    >
      {label}
    </button>
  );
}

interface ChoiceProps {
  param: string;
  label: string;
  /** What choosing nothing reads as. */
  any: string;
  options: readonly (string | [value: string, text: string])[];
}

/** A drop-down list that sets one parameter of the URL. With nothing to choose, it is not drawn. */
export function Choice({ param, label, any, options }: ChoiceProps): VNode | null {
  const value = useParam(param);
  if (options.length === 0) return null;
  return (
    <select aria-label={label} value={value} onChange={(event) => setParams({ [param]: event.currentTarget.value })}>
      <option value="">{any}</option>
      {options.map((option) => {
        const [id, text] = typeof option === "string" ? [option, option] : option;
        return (
          <option key={id} value={id}>
            {text}
          </option>
        );
      })}
    </select>
  );
}
