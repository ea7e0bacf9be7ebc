// A task takes a value from the host by writing ${NAME} or ${NAME:-default}. Anyone may have written the task, so it can
// read only the variables that the eval file names in `harborTasks(folder, { env })`.
import { requireEnv } from "../agents/agent.ts";
import { UserError } from "../model/errors.ts";
import { registerEnvSecrets, registerHeaderSecrets } from "../secrets/mask.ts";
import type { Task } from "./task.ts";

const WHOLE = /^\$\{([^}:]+)(?::-(.*))?\}$/;
const EMBEDDED = /\$\{([A-Za-z_]\w*)(?::-([^}]*))?\}/g;

type Readable = Task["hostVariables"];

function hostValue(name: string, fallback: string | undefined, readable: Readable): string {
  if (readable.includes(name)) return process.env[name] ?? fallback ?? requireEnv(name);
  if (fallback !== undefined) return fallback;
  throw new UserError(`The task asks for your environment variable ${name}, which it has not been given.`, {
    code: "missing-env",
    fix: `If the task may read it, name it: harborTasks(folder, { env: [${JSON.stringify(name)}] })`,
  });
}

function resolved(values: Record<string, string>, template: RegExp, readable: Readable): Record<string, string> {
  const fill = (value: string): string =>
    value.replace(template, (_, name, fallback) => hostValue(name, fallback, readable));
  return Object.fromEntries(Object.entries(values).map(([name, value]) => [name, fill(value)]));
}

/** In a variable, only a whole value is a template. */
export function resolveVariables(env: Record<string, string>, readable: Readable): Record<string, string> {
  const variables = resolved(env, WHOLE, readable);
  registerEnvSecrets(variables);
  return variables;
}

export function resolveHeaders(headers: Record<string, string>, readable: Readable): Record<string, string> {
  const values = resolved(headers, EMBEDDED, readable);
  registerHeaderSecrets(values);
  return values;
}

/** The host's variables that `text` reads, which a result depends on. A key is left out, so that changing it reruns nothing. */
export function hostSettings(text: string, readable: Readable): Record<string, string | undefined> {
  const names = [...text.matchAll(EMBEDDED)].map(([, name]) => name as string);
  const settings = names.filter(
    (name) => readable.includes(name) && !/KEY|TOKEN|SECRET|PASSWORD|CREDENTIAL/i.test(name),
  );
  return Object.fromEntries(settings.map((name) => [name, process.env[name]]));
}
