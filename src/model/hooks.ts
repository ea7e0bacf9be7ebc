import type { GatewayAccess } from "./gateway.ts";

/** A note that is stored with the attempt and never changes its verdict. */
export interface DiagnosticInput {
  code: string;
  level: "info" | "warning" | "error";
  message: string;
  data?: unknown;
}

export type Flags = Readonly<Record<string, unknown>>;

/** What every hook is given. */
export interface HookContext {
  /** Aborted on a timeout or Ctrl-C. Pass it to `fetch` and to anything else that waits. */
  readonly signal: AbortSignal;
  /** The experiment's `model`. */
  readonly model: string | undefined;
  /** The experiment's `flags`. */
  readonly flags: Flags;
  readonly experimentId: string;
  /** Present when the agent declares `gateway`. */
  readonly gateway?: GatewayAccess | undefined;
  /** Stores a line with the attempt. */
  log(text: string): void;
  /** Shows a message in the live view. It is not stored. */
  progress(update: { message: string }): void;
  diagnostic(diagnostic: DiagnosticInput): void;
}

/** What a hook is given when it runs inside an attempt. */
export interface AttemptContext extends HookContext {
  readonly evalId: string;
  /** Which try of this eval it is, from 0. */
  readonly attempt: number;
}
