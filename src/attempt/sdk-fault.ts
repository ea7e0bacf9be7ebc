import { messageOf, OutsideError } from "../model/errors.ts";
import { LATER_FIX, statusFault } from "../providers/faults.ts";
import { stringify } from "../text/json.ts";

const KINDS = { auth: "key", quota: "quota", "rate-limited": "rate-limit", outage: "outage" } as const;
const PROVIDER = {
  name: "The agent's model provider",
  keyFix: "Check the key that the agent's SDK is given.",
  addressFix: "",
  requestFix: "",
  laterFix: LATER_FIX,
};

/** The refusal in an error of OpenAI's or Anthropic's SDK, or of the AI SDK. A `status` alone may be any server's. */
function refusalIn(error: unknown): { status: unknown; body: string } | undefined {
  if (!(error instanceof Error)) return undefined;
  const fields: Record<string, unknown> = Object(error);
  if (error.name === "AI_RetryError") return refusalIn(fields.lastError);
  if (error.name === "AI_APICallError")
    return { status: fields.statusCode, body: String(fields.responseBody ?? error.message) };
  return "requestID" in error
    ? { status: fields.status, body: `${error.message} ${stringify(fields.error)}` }
    : undefined;
}

/** What an adapter threw, marked as outside where a model's SDK says that the provider turned the agent away. */
export function withProviderFault(error: unknown): unknown {
  const refused = refusalIn(error) ? error : (error as Error | undefined)?.cause;
  const { status, body = "" } = refusalIn(refused) ?? {};
  if (typeof status !== "number") return error;
  const { code = "", fix } = statusFault(PROVIDER, status, body);
  if (!Object.hasOwn(KINDS, code)) return error;
  const kind = KINDS[code as keyof typeof KINDS];
  return new OutsideError(`${PROVIDER.name} refused it: ${messageOf(refused)}`, { kind, fix, cause: error });
}
