// Notes which environment variables project code depends on: those that it reads by name, or all of them once the
// environment has gone where reads cannot be seen, as into a copy or another program.
import { isEnvironmentPassedOn, noteEnvironmentPassedOn } from "../../platform/inherited-environment.ts";
import { registerEnvSecrets } from "../../secrets/mask.ts";
import { isCalledByNiceeval } from "../call-site.ts";
import { variableHash, WHOLE_ENVIRONMENT } from "../pin/variable-hashes.ts";
import { allowCloningOfEnvironment } from "./clone-environment.ts";
import { scriptsRead } from "./closure.ts";
import { canReachRuntimeEnvironment } from "./runtime-environment.ts";

/** As the process was started. What project code sets for itself follows from its source. */
let atLaunch: Record<string, string | undefined> = {};
const namesRead = new Set<string>();
let hashes: Record<string, string> | undefined;
let sourcesChecked = false;

/** Since the names were last listed, in this turn of the event loop: those names, and the ones that were then read. */
let listing: { names: Set<string | symbol>; read: Set<string | symbol> } | undefined;

/** Call it once, before any project code loads. */
export function noteVariables(): void {
  atLaunch = { ...process.env };
  process.env = watchedEnvironment(process.env);
  watchChildPrograms();
  process.on("worker", noteEnvironmentPassedOn);
  allowCloningOfEnvironment();
}

/** All that this process has read so far. A module may keep a value for later attempts, so each counts for them all. */
export function variablesRead(): Record<string, string> {
  if (!sourcesChecked && scriptsRead().some(canReachRuntimeEnvironment)) noteEnvironmentPassedOn();
  sourcesChecked = true;
  endListing();
  hashes ??= Object.fromEntries(
    [...namesRead].flatMap((name) => {
      const hash = variableHash(name, atLaunch[name]);
      return hash === undefined ? [] : [[`$${name}`, hash]];
    }),
  );
  // The supervisor records the hash of the whole environment with the run.
  return isEnvironmentPassedOn() ? { ...hashes, [WHOLE_ENVIRONMENT]: "" } : hashes;
}

function noteName(name: string | symbol): void {
  if (typeof name !== "string" || namesRead.has(name) || name in Object.prototype) return;
  namesRead.add(name);
  hashes = undefined;
}

/**
 * Code that lists the names and then reads most of them is making a copy. Those are not reads by name, or every copy
 * would depend on the id of the CI job.
 */
function endListing(): void {
  if (listing && listing.read.size < listing.names.size / 2) listing.read.forEach(noteName);
  listing = undefined;
}

function watchedEnvironment(environment: NodeJS.ProcessEnv): NodeJS.ProcessEnv {
  function ownKeys(target: NodeJS.ProcessEnv): (string | symbol)[] {
    if (!isEnvironmentPassedOn() && !isCalledByNiceeval(ownKeys)) noteEnvironmentPassedOn();
    const names = Reflect.ownKeys(target);
    endListing();
    listing = { names: new Set(names), read: new Set() };
    queueMicrotask(endListing);
    return names;
  }
  return new Proxy(environment, {
    ownKeys,
    get(target, name) {
      if (listing?.names.has(name) && !listing.read.has(name)) listing.read.add(name);
      else noteName(name);
      return Reflect.get(target, name);
    },
    has(target, name) {
      noteName(name);
      return name in target;
    },
    getOwnPropertyDescriptor(target, name) {
      if (!listing?.names.has(name)) noteName(name);
      return Reflect.getOwnPropertyDescriptor(target, name);
    },
    set(target, name, value) {
      // A hook may remove a token again before anything is masked.
      registerEnvSecrets({ [String(name)]: String(value) });
      return Reflect.set(target, name, value);
    },
  });
}

/** These hand on the environment without listing it. `node:child_process` and `Bun.$` copy `process.env`. */
function watchChildPrograms(): void {
  function apply(spawn: CallableFunction, self: unknown, args: { env?: unknown }[]): unknown {
    const inherits = args.every((options) => (options?.env ?? process.env) === process.env);
    if (inherits && !isEnvironmentPassedOn() && !isCalledByNiceeval(apply)) noteEnvironmentPassedOn();
    return Reflect.apply(spawn, self, args);
  }
  Object.assign(Bun, { spawn: new Proxy(Bun.spawn, { apply }), spawnSync: new Proxy(Bun.spawnSync, { apply }) });
}
