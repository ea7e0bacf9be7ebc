import type { Fault } from "../model/catalog.ts";
import { messageOf, UserError } from "../model/errors.ts";
import { clip } from "../secrets/mask.ts";
import { projectFrames, projectPath } from "./call-site.ts";
import { missingModule } from "./load/import-fault.ts";

const MAX_MESSAGE = 64 * 1024;

/** Whatever project code threw, as what went wrong, where in the project, and what to do. */
export function faultOf(error: unknown): Fault {
  if (error instanceof AggregateError && error.errors[0] instanceof BuildMessage) return faultOf(error.errors[0]);
  if (error instanceof ResolveMessage) return missingModule(error);
  if (error instanceof BuildMessage) {
    const { file, line } = error.position ?? {};
    return { code: "syntax", message: `Syntax error: ${error.message}`, file: file && projectPath(file), line };
  }
  if (!(error instanceof Error))
    return { message: `Something that is not an Error was thrown: ${clip(messageOf(error), MAX_MESSAGE)}` };
  const frames = projectFrames(error.stack);
  const message = clip(String(error.message), MAX_MESSAGE);
  if (error instanceof UserError) return { code: error.code, message, fix: error.fix, ...(error.at ?? frames[0]) };
  return {
    ...(unreachable(error) ?? {
      message: `${error.name === "Error" ? "" : `${error.name}: `}${message}${causeOf(error)}`,
    }),
    ...frames[0],
    stack: frames.length > 1 ? frames.map(({ file, line }) => `${file}:${line}`).join("\n") : undefined,
  };
}

function causeOf({ cause }: Error): string {
  return cause === undefined ? "" : ` (caused by: ${clip(messageOf(cause), 2000)})`;
}

/** A user's own `fetch` or client that found nothing listening. */
function unreachable(error: Error): Fault | undefined {
  type Refusal = { code?: unknown; path?: string; address?: string; port?: number };
  const refusal = ([error, error.cause] as (Refusal | undefined)[]).find((candidate) =>
    ["ConnectionRefused", "ECONNREFUSED", "FailedToOpenSocket", "ENOTFOUND"].includes(String(candidate?.code)),
  );
  if (!refusal) return undefined;
  const target = refusal.path ?? (refusal.address ? `${refusal.address}:${refusal.port}` : "the application");
  return {
    code: "unreachable",
    message: `Could not connect to ${target} (${refusal.code}).`,
    fix: "Start the application, or correct its URL, and run again.",
  };
}
