import type { VNode } from "preact";
import { setParams, useParam } from "../shell/route.ts";

/** A test for texts that hold every word of the query, in any letter case. */
export function matcher(query: string): (...texts: (string | null | undefined)[]) => boolean {
  const words = query.toLowerCase().split(/\s+/).filter(Boolean);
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
