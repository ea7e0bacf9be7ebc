// A task takes a value from the host by writing ${NAME} or ${NAME:-default}.
import { requireEnv } from "../agents/agent.ts";
import { registerEnvSecrets, registerHeaderSecrets } from "../secrets/mask.ts";

const WHOLE = /^\$\{([^}:]+)(?::-(.*))?\}$/;
const EMBEDDED = /\$\{([A-Za-z_]\w*)(?::-([^}]*))?\}/g;

const fromHost = (_: string, name: string, fallback: string | undefined): string =>
  process.env[name] ?? fallback ?? requireEnv(name);

function resolved(values: Record<string, string>, template: RegExp): Record<string, string> {
  return Object.fromEntries(Object.entries(values).map(([name, value]) => [name, value.replace(template, fromHost)]));
}

/** In a variable, only a whole value is a template. */
export function resolveVariables(env: Record<string, string>): Record<string, string> {
  const variables = resolved(env, WHOLE);
  registerEnvSecrets(variables);
  return variables;
}

export function resolveHeaders(headers: Record<string, string>): Record<string, string> {
  const values = resolved(headers, EMBEDDED);
  registerHeaderSecrets(values);
  return values;
}

/** The host's variables that `text` names, which a result depends on. A key is left out, so that changing it reruns nothing. */
export function hostSettings(text: string): Record<string, string | undefined> {
  const names = [...text.matchAll(EMBEDDED)].map(([, name]) => name as string);
  const settings = names.filter((name) => !/KEY|TOKEN|SECRET|PASSWORD|CREDENTIAL/i.test(name));
  return Object.fromEntries(settings.map((name) => [name, process.env[name]]));
}
