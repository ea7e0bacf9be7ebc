// What the hooks of attempts and of experiments have in common.
import { AsyncLocalStorage } from "node:async_hooks";
import * as z from "zod";
import { UserError } from "../model/errors.ts";
import type { DiagnosticInput, Flags } from "../model/hooks.ts";
import { parse, strict } from "../model/parse.ts";
import { withDeadline } from "../platform/deadline.ts";

export const NO_FLAGS: Flags = Object.freeze({});

export const TEARDOWN_MS = 30_000;

/** Tells a teardown's calls from those of a test that has timed out and goes on regardless. */
export const teardownSignal = new AsyncLocalStorage<AbortSignal>();

/** Runs a teardown with a signal of its own, and stops waiting for it after 30 s. */
export async function tearDownWithin(work: (signal: AbortSignal) => unknown): Promise<void> {
  const controller = new AbortController();
  await withDeadline(teardownSignal.run(controller.signal, work, controller.signal), TEARDOWN_MS, () => {
    controller.abort(new UserError(`it was still running after ${TEARDOWN_MS / 1000} s`));
    throw controller.signal.reason;
  });
}

let diagnosticSchema: z.ZodType<DiagnosticInput> | undefined;

export function checkedDiagnostic(diagnostic: DiagnosticInput): DiagnosticInput {
  diagnosticSchema ??= strict({
    code: z.string(),
    level: z.enum(["info", "warning", "error"]),
    message: z.string(),
    data: z.unknown().optional(),
  });
  return parse(diagnosticSchema, diagnostic, "diagnostic()");
}
