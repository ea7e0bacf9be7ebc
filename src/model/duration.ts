import { UserError } from "./errors.ts";

const UNITS: Record<string, number> = { ms: 1, s: 1000, m: 60_000, h: 3_600_000, d: 86_400_000, w: 604_800_000 };

/** Milliseconds from text such as `90s` or `30d`. A bare number is refused, since its unit would be a guess. */
export function parseDuration(text: string, flag: string): number {
  const [, amount, unit = ""] = /^(\d*\.?\d+) ?(ms|[smhdw])$/.exec(text) ?? [];
  const ms = Number(amount) * (UNITS[unit] ?? 0);
  if (ms > 0) return ms;
  throw new UserError(`${flag} needs a duration above zero with a unit, not "${text}".`, {
    fix: "The units are ms, s, m, h, d and w, as in 90s or 30d.",
  });
}
