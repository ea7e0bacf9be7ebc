// Environment variables that a result depends on. In a pin and in a result, one is named `$NAME`.
import { contentHash } from "../../model/hash.ts";
import { isCredential } from "../../secrets/credentials.ts";
import { mask, registerEnvSecrets } from "../../secrets/mask.ts";

/** These describe the shell, the machine or the runner, and differ between two commands that do the same. */
const INCIDENTAL =
  /^(?:(?:NICEEVAL|BUN|XDG|SSH|TERM|npm)_.*|(?:HTTPS?|ALL|NO)_PROXY|PATH|HOME|USER|SHELL|SHLVL|(?:OLD)?PWD|TMP(?:DIR)?|TEMP|TERM|COLORTERM|(?:NO|FORCE)_COLOR|COLUMNS|LINES|_)$/i;

/** Such as PROMPT_KEY=support-v2. Masking errs toward hiding it, but a pin must err toward counting it. */
function namesSomething(name: string, value: string): boolean {
  const isPlainKey = /_KEYS?$/i.test(name) && !/API|SECRET|ACCESS|PRIVATE|AUTH|PASS|SIGN|CRYPT/i.test(name);
  return isPlainKey && /^[a-z]+([_ .-]([a-z]+|v?\d{1,3}))*$/.test(value);
}

/** Undefined for a variable that never counts. One that is not set gives the empty text. */
export function variableHash(name: string, value: string | undefined): string | undefined {
  if (INCIDENTAL.test(name)) return undefined;
  if (value !== undefined && namesSomething(name, value)) return contentHash(value).slice(0, 8);
  if (isCredential(name, value ?? "unset")) return undefined;
  // Masking leaves the host of a connection string, and drops its password.
  return value === undefined ? "" : contentHash(mask(value).replace(/\[secret:[^\]]*\]/g, "")).slice(0, 8);
}

/** As the process was started. What project code sets for itself follows from its source. */
let atLaunch: Record<string, string | undefined> = {};
const read = new Set<string>();
let summary: Record<string, string> | undefined;

/** From now on, notes each variable that is read by name. Copying the whole environment reads none. */
export function noteVariables(): void {
  atLaunch = { ...process.env };
  /** The names that a copy in progress has yet to read, last first. */
  let copying: (string | symbol)[] = [];
  process.env = new Proxy(process.env, {
    ownKeys(env) {
      const names = Reflect.ownKeys(env);
      copying = Object.keys(env).reverse();
      queueMicrotask(() => copying.splice(0));
      return names;
    },
    get(env, name) {
      if (name === copying.at(-1)) copying.pop();
      else note(name);
      return Reflect.get(env, name);
    },
    has(env, name) {
      note(name);
      return name in env;
    },
    set(env, name, value) {
      // A hook may remove a token again before anything is masked.
      registerEnvSecrets({ [String(name)]: String(value) });
      return Reflect.set(env, name, value);
    },
  });
}

function note(name: string | symbol): void {
  if (typeof name !== "string" || read.has(name) || name in Object.prototype) return;
  read.add(name);
  summary = undefined;
}

/** All that this process has read so far. A module may keep a value for later attempts, so each counts for them all. */
export function variablesRead(): Record<string, string> {
  summary ??= Object.fromEntries(
    [...read].flatMap((name) => {
      const hash = variableHash(name, atLaunch[name]);
      return hash === undefined ? [] : [[`$${name}`, hash]];
    }),
  );
  return summary;
}
