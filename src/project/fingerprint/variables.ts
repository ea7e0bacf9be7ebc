// Notes which environment variables project code depends on: those that it reads by name, or all of them once it has
// copied the environment or started another program.
import { isEnvironmentPassedOn, noteEnvironmentPassedOn } from "../../platform/inherited-environment.ts";
import { registerEnvSecrets } from "../../secrets/mask.ts";
import { projectFrames } from "../call-site.ts";
import { variableHash, WHOLE_ENVIRONMENT } from "../pin/variable-hashes.ts";

/** As the process was started. What project code sets for itself follows from its source. */
let atLaunch: Record<string, string | undefined> = {};
const namesRead = new Set<string>();
let hashes: Record<string, string> | undefined;

/** Call it once, before any project code loads. */
export function noteVariables(): void {
  atLaunch = { ...process.env };
  process.env = watchedEnvironment(process.env);
  watchChildPrograms();
  letEnvironmentBeCloned();
}

/** All that this process has read so far. A module may keep a value for later attempts, so each counts for them all. */
export function variablesRead(): Record<string, string> {
  hashes ??= Object.fromEntries(
    [...namesRead].flatMap((name) => {
      const hash = variableHash(name, atLaunch[name]);
      return hash === undefined ? [] : [[`$${name}`, hash]];
    }),
  );
  // The supervisor records the hash of the whole environment with the run.
  return isEnvironmentPassedOn() ? { ...hashes, [WHOLE_ENVIRONMENT]: "" } : hashes;
}

/** Ways to an environment other than `process.env`, in which no read can be seen. */
const UNWATCHED_ACCESS = [
  /(?:from|import|require)[\s(]*["'](?:bun|(?:node:)?worker_threads)["']|\bnew Worker\(/,
  // Such as `const { env } = Bun`. The runtime's flags turn only the plain `Bun.env` into `process.env`.
  /\benv\b[\w\s,:]*\}\s*=\s*(?:Bun|import\.meta)\b|\bglobalThis\.Bun\b/,
];

/** Call it with the text of each module that the project imports. */
export function noteUnwatchedAccess(source: string): void {
  if (UNWATCHED_ACCESS.some((access) => access.test(source))) noteEnvironmentPassedOn();
}

/** Whose code called `entry`, by itself or through the runtime's own modules. */
function callerOf(entry: CallableFunction): "project" | "package" | "niceeval" {
  const trace = { stack: "" };
  Error.captureStackTrace(trace, entry);
  const frame = trace.stack
    .split("\n")
    .find((line) => /:\d/.test(line) && !/[( ](node|bun|internal|native):/.test(line));
  if (frame === undefined || frame.includes("node_modules")) return "package";
  return projectFrames(frame).length > 0 ? "project" : "niceeval";
}

function noteName(name: string | symbol): void {
  if (typeof name !== "string" || namesRead.has(name) || name in Object.prototype) return;
  namesRead.add(name);
  hashes = undefined;
}

function watchedEnvironment(environment: NodeJS.ProcessEnv): NodeJS.ProcessEnv {
  /** A copy lists the names and then reads each in order. These are the ones that it has yet to read, last first. */
  let uncopied: (string | symbol)[] = [];
  let isCopiedByPackage = false;
  function ownKeys(target: NodeJS.ProcessEnv): (string | symbol)[] {
    const caller = isEnvironmentPassedOn() ? undefined : callerOf(ownKeys);
    if (caller === "project") noteEnvironmentPassedOn();
    // Packages such as `debug` list the names only to find their own, so for them it takes a whole copy.
    isCopiedByPackage = caller === "package";
    uncopied = Object.keys(target).reverse();
    queueMicrotask(() => uncopied.splice(0));
    return Reflect.ownKeys(target);
  }
  return new Proxy(environment, {
    ownKeys,
    get(target, name) {
      if (name !== uncopied.at(-1)) noteName(name);
      else if (uncopied.pop() && uncopied.length === 0 && isCopiedByPackage) noteEnvironmentPassedOn();
      return Reflect.get(target, name);
    },
    has(target, name) {
      noteName(name);
      return name in target;
    },
    set(target, name, value) {
      // A hook may remove a token again before anything is masked.
      registerEnvSecrets({ [String(name)]: String(value) });
      return Reflect.set(target, name, value);
    },
  });
}

/** Without an `env` option, these hand on the environment unseen. `node:child_process` and `Bun.$` copy `process.env`. */
function watchChildPrograms(): void {
  function apply(spawn: CallableFunction, self: unknown, args: { env?: unknown }[]): unknown {
    const inherits = !args.some((options) => options?.env);
    if (inherits && !isEnvironmentPassedOn() && callerOf(apply) !== "niceeval") noteEnvironmentPassedOn();
    return Reflect.apply(spawn, self, args);
  }
  Object.assign(Bun, { spawn: new Proxy(Bun.spawn, { apply }), spawnSync: new Proxy(Bun.spawnSync, { apply }) });
}

/** `structuredClone` refuses a proxy, so it gets a second try with a plain copy in the place of `process.env`. */
function letEnvironmentBeCloned(): void {
  const clone = structuredClone;
  globalThis.structuredClone = <Value>(value: Value, options?: Parameters<typeof clone>[1]): Value => {
    try {
      return clone(value, options);
    } catch {
      return clone(withPlainEnvironment(value, new Map()) as Value, options);
    }
  };
}

function withPlainEnvironment(value: unknown, copies: Map<unknown, object>): unknown {
  if (value === process.env) {
    noteEnvironmentPassedOn();
    return { ...process.env };
  }
  if (!Array.isArray(value) && Object.prototype.toString.call(value) !== "[object Object]") return value;
  if (copies.has(value)) return copies.get(value);
  const copy = copies.getOrInsert(value, Array.isArray(value) ? [] : {}) as Record<string, unknown>;
  for (const [key, item] of Object.entries(value as object)) copy[key] = withPlainEnvironment(item, copies);
  return copy;
}
