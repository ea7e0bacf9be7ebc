// The life of an executor, and what its end means for the jobs that were in it.
//
//   queued → loading → settingUp → serving → tearingDown → resting → leaving → ended
//                                     └──→ stuck ───────────────────────────────┘
//
// It can end in any state, and be dismissed in any but `stuck`. The rest of this folder: watchdog.ts finds one that is
// stuck, aftermath.ts decides what becomes of its jobs, and lost-tries.ts records what they lost.

export type ExecutorState =
  /** Waiting for memory, or for the executor before it to tear down. */
  | "queued"
  | "loading"
  | "settingUp"
  | "serving"
  /** It stopped answering, and is being killed. */
  | "stuck"
  | "tearingDown"
  /** It takes no more jobs, but can still map late spans. */
  | "resting"
  | "leaving"
  | "ended";

export type ExecutorStep = "start" | "loaded" | "setUp" | "silent" | "retire" | "tornDown" | "dismiss" | "exit";

const MOVES: Record<ExecutorState, Partial<Record<ExecutorStep, ExecutorState>>> = {
  queued: { start: "loading", retire: "ended", dismiss: "ended" },
  loading: { loaded: "settingUp", retire: "leaving", dismiss: "leaving" },
  settingUp: { setUp: "serving", retire: "tearingDown", dismiss: "leaving" },
  serving: { silent: "stuck", retire: "tearingDown", dismiss: "leaving" },
  stuck: {},
  tearingDown: { tornDown: "resting", dismiss: "leaving" },
  resting: { dismiss: "leaving" },
  leaving: {},
  ended: {},
};

/** A step that comes too late to matter, such as a setup that ends after a dismissal, changes nothing. */
export function nextState(state: ExecutorState, step: ExecutorStep): ExecutorState {
  return step === "exit" ? "ended" : (MOVES[state][step] ?? state);
}

/** A job that it is given now will run there, unless it dies first. */
export function takesJobs(state: ExecutorState): boolean {
  return state === "queued" || state === "loading" || state === "settingUp" || state === "serving";
}
