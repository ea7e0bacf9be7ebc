// The small languages inside a Compose file's values.

/** Replaces `$NAME`, `${NAME}` and its forms with a default, an error or an alternative. `$$` is a dollar sign. */
export function interpolate(text: string, variables: Readonly<Record<string, string>>): string {
  const lookUp = (name: string): string | undefined => (Object.hasOwn(variables, name) ? variables[name] : undefined);
  const next = /\$(?:\$|([A-Za-z_]\w*)|\{([A-Za-z_]\w*)(\}|:?[-?+])|\{)/g;
  let [result, from] = ["", 0];
  for (let found = next.exec(text); found; found = next.exec(text)) {
    const [whole, bare, name = bare, operator = "}"] = found;
    if (whole === "${") throw new Error(`${JSON.stringify(text)} has a \${ that no name follows`);
    result += text.slice(from, found.index);
    const value = name === undefined ? "$" : lookUp(name);
    if (operator === "}") result += value ?? "";
    else {
      const end = closingBrace(text, next.lastIndex);
      const other = text.slice(next.lastIndex, end);
      const isSet = operator.startsWith(":") ? Boolean(value) : value !== undefined;
      if (operator.endsWith("?") && !isSet) throw new Error(`the variable ${name} is not set. ${other}`.trim());
      const usesOther = operator.endsWith("+") === isSet;
      result += usesOther ? interpolate(other, variables) : (value ?? "");
      next.lastIndex = end + 1;
    }
    from = next.lastIndex;
  }
  return result + text.slice(from);
}

function closingBrace(text: string, from: number): number {
  for (let [at, depth] = [from, 1]; at < text.length; at++) {
    if (text[at] === "{") depth++;
    if (text[at] === "}" && --depth === 0) return at;
  }
  throw new Error(`${JSON.stringify(text)} has a \${ that is not closed`);
}

/** Splits a command as a shell would, with quotes and backslashes and nothing else. Undefined if a quote is left open. */
export function splitWords(line: string): string[] | undefined {
  const piece = /'([^']*)'|"((?:[^"\\]|\\.)*)"|\\(.)|([^\s'"\\]+)|(\s+)/gsy;
  const words: string[] = [];
  let [read, isNew] = [0, true];
  for (const [whole, single, double, escaped, plain, space] of line.matchAll(piece)) {
    read += whole.length;
    const text = single ?? double?.replace(/\\(.)/gs, "$1") ?? escaped ?? plain ?? "";
    if (!space) words.push((isNew ? "" : words.pop()) + text);
    isNew = Boolean(space);
  }
  return read === line.length ? words : undefined;
}

const UNIT_MS: Record<string, number> = { us: 0.001, ms: 1, s: 1000, m: 60_000, h: 3_600_000 };

/** Such as `1m30s`. */
export function durationMs(text: string): number | undefined {
  const parts = [...text.matchAll(/(\d+(?:\.\d+)?)(us|ms|s|m|h)/gy)];
  if (text === "" || parts.map(([whole]) => whole).join("") !== text) return undefined;
  return parts.reduce((sum, [, amount, unit = ""]) => sum + Number(amount) * (UNIT_MS[unit] ?? 0), 0);
}

/** Such as `512m` or `2GB`. */
export function sizeBytes(text: string): number | undefined {
  const [, amount, unit = ""] = /^(\d+(?:\.\d+)?) ?(?:([kmg])i?)?b?$/i.exec(text) ?? [];
  return amount === undefined
    ? undefined
    : Math.round(Number(amount) * 1024 ** ["", "k", "m", "g"].indexOf(unit.toLowerCase()));
}
