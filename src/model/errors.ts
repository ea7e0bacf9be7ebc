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
  at?: SourceLocation;
  cause?: unknown;
}

/** Something the user can fix. It is shown as its message and its fix, never with a stack. */
export class UserError extends Error {
  override name = "UserError";
  readonly fix: string | undefined;
  readonly code: string | undefined;
  readonly at: SourceLocation | undefined;

  constructor(message: string, { fix, code, at, cause }: UserErrorOptions = {}) {
    super(message, { cause });
    this.fix = fix;
    this.code = code;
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
  return `${where}${message}${fix ? `\n${fix}` : ""}`;
}
