import type { RecordedAttempt } from "../model/model-call.ts";
import type { AttemptEvent } from "../protocol/attempt-events.ts";

/** Who made a call. One that found no attempt has no locator. */
export interface Caller {
  experimentId: string;
  locator?: number;
}

/** What the gateway needs of the process that it runs in. */
export interface GatewayHost {
  /** Only recordings may answer. */
  offline: boolean;
  /** Takes an event that is not yet masked. */
  emit(who: Caller, event: AttemptEvent): void;
  /** Settles when a call may be paid for, and rejects if it never may. Undefined where no budget binds. */
  admit(who: Caller): Promise<unknown> | undefined;
  /** The calls of the earlier attempts in this attempt's slot, newest first. */
  recordings(locator: number): Promise<RecordedAttempt[]>;
  warn(message: string): void;
}
