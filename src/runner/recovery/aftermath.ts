// What becomes of the jobs of an executor that died. Those that were in flight each run again in an executor of their
// own, which shows the culprit and gives the others their true verdicts.
import type { AttemptError } from "../../model/attempt.ts";
import type { EventOf } from "../../protocol/attempt-events.ts";
import type { Job } from "../../protocol/messages.ts";
import { formatDuration } from "../../text/format.ts";

export interface Death {
  /** Such as `was killed by SIGKILL`. */
  how: string;
  /** It was killed for not answering. */
  stuck: boolean;
  /** The jobs left in each lane. Only the first had started. */
  lanes: Job[][];
  /** It ran only one job in its life, so there is no one else to blame. */
  alone: boolean;
}

export interface Aftermath {
  returned: Job[];
  /** After a `restarted` the job has to be run again, and `lost` is its end. */
  inFlight: { job: Job; event: EventOf<"restarted" | "lost"> }[];
}

export function aftermathOf({ how, stuck, lanes, alone }: Death, hasTeardown: (job: Job) => boolean): Aftermath {
  const why = `the process that it shared with other attempts ${stuck ? "stopped answering" : how}`;
  return {
    returned: lanes.flatMap((jobs) => jobs.slice(1)),
    inFlight: lanes.map((jobs) => {
      const job = jobs[0] as Job;
      const teardownLost = hasTeardown(job);
      return {
        job,
        event: alone
          ? {
              type: "lost",
              error: deathError(job, how, stuck),
              timedOutAfterMs: stuck ? job.timeoutMs : undefined,
              teardownLost,
            }
          : { type: "restarted", why, teardownLost },
      };
    }),
  };
}

function deathError({ timeoutMs }: Job, how: string, stuck: boolean): AttemptError {
  if (!stuck)
    return {
      phase: "eval.run",
      code: "crash",
      message: `The process that ran this attempt ${how}.`,
      fix: "Look in the test and its adapter for native code, a signal or a lack of memory.",
    };
  return {
    phase: "eval.run",
    code: "timeout",
    message: `Timed out after ${formatDuration(timeoutMs)} in synchronous code, and had to be killed.`,
    fix: "Look for an endless loop or a runaway regular expression. If it just needs longer, raise `timeoutMs`.",
  };
}
