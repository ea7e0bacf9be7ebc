import type { OutsideCause } from "./outside.ts";

/** A place in the user's project. `file` is relative to the project root. */
export interface SourceLocation {
  file: string;
  line?: number;
}

export interface UserErrorOptions {
  /** What to do or type next. */
  fix?: string;
  /** A stable name for the kind of fault, such as `unreachable`. */
  code?: string;
  /** Set where it is known that the agent is not the cause, and the code does not say so. */
  outside?: OutsideCause;
  at?: SourceLocation;
  cause?: unknown;
}

/** Something the user can fix. It is shown as its message and its fix, never with a stack. */
export class UserError extends Error {
  override name = "UserError";
  readonly fix: string | undefined;
  readonly code: string | undefined;
  readonly outside: OutsideCause | undefined;
  readonly at: SourceLocation | undefined;

  constructor(message: string, { fix, code, outside, at, cause }: UserErrorOptions = {}) {
    super(message, { cause });
    this.fix = fix;
    this.code = code;
    this.outside = outside;
    this.at = at;
  }
}

/** Codes of faults that lie outside the evals, so that every further attempt would meet them too. */
export const OUTSIDE_CAUSES: ReadonlySet<string> = new Set([
  "unreachable",
  "auth",
  "quota",
  "missing-env",
  "missing-prerequisite",
  "refused",
  "setup-failed",
]);

// The published types show this class as a plain `Error`.
const PublicError: new (message: string, options: object) => Error = UserError;

const CODE_OF_KIND = {
  key: "auth",
  quota: "quota",
  "rate-limit": "rate-limited",
  outage: "outage",
  connection: "unreachable",
} as const;

/**
 * Throw this from an adapter when the fault is not the agent's. The attempt then counts as unknown, and not as a miss.
 *
 * @example
 * if (res.status === 502) throw new OutsideError("The staging proxy is down.", { kind: "outage" });
 */
export class OutsideError extends PublicError {
  override name = "OutsideError";

  constructor(message: string, options: { kind?: keyof typeof CODE_OF_KIND; fix?: string; cause?: unknown } = {}) {
    const { kind, fix, cause } = options;
    const named = kind !== undefined && Object.hasOwn(CODE_OF_KIND, kind);
    super(message, { fix, cause, code: named ? CODE_OF_KIND[kind] : "outside", outside: named ? kind : "adapter" });
  }
}

/**
 * Throw this from `send` when the agent did nothing, so that the send may be repeated.
 *
 * @example
 * if (res.status === 429) throw new RetryableError({ retryAfterMs: 2000 });
 */
export class RetryableError extends Error {
  override name = "RetryableError";
  readonly retryAfterMs: number | undefined;

  constructor(options: { retryAfterMs?: number; message?: string; cause?: unknown } = {}) {
    super(options.message ?? "The agent asked to be tried again later.", { cause: options.cause });
    this.retryAfterMs = options.retryAfterMs;
  }
}

export function messageOf(error: unknown): string {
  if (error instanceof Error) return error.message;
  return typeof error === "string" ? error : Bun.inspect(error, { compact: true });
}

/** An error in a few lines for a person: where, what, and what to do. */
export function describeError({ message, fix, at }: UserError): string {
  const where = at ? `${at.file}${at.line === undefined ? "" : `:${at.line}`}: ` : "";
  // A fault in a data file names its place in its message too.
  return `${message.startsWith(where) ? "" : where}${message}${fix ? `\n${fix}` : ""}`;
}
