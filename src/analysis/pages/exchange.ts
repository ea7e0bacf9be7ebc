import type { OpenAttempt } from "../attempt/open.ts";

/** What an attempt was first asked and last answered, for a row of a table. Null stands for nothing. */
export interface Exchange {
  asked: string | null;
  answered: string | null;
  turns: number;
}

const LONGEST = 1000;

function brief(text: string | undefined, data: unknown): string | null {
  const whole = text || JSON.stringify(data);
  return whole ? Bun.stripANSI(whole).slice(0, LONGEST).toWellFormed() : null;
}

export function exchange({ read }: OpenAttempt): Exchange {
  const turns = read("turns").value ?? [];
  const [first, last] = [turns[0], turns.at(-1)];
  const replies = last?.events.flatMap((event) =>
    event.type === "message" && event.role === "assistant" ? event.text : [],
  );
  return {
    asked: brief(first?.input.text, first?.input.data),
    answered: brief(replies?.at(-1), last?.data),
    turns: turns.length,
  };
}
