// What an attempt keeps of its sandbox, besides the diff.
import * as z from "zod";

/** A file's bytes: `text` where they are UTF-8, so that secrets in them are masked, and otherwise `base64`. */
const bytes = { text: z.string().optional(), base64: z.string().optional() };

/** What one send did to the workspace, in a form that `--replay` can apply again. */
export const TurnChanges = z.object({
  /** The send's place among the attempt's sends. */
  turn: z.number(),
  /** A file with no `mode` was deleted. A link has the mode 120000, and its target as its bytes. */
  files: z.array(z.object({ path: z.string(), mode: z.enum(["100644", "100755", "120000"]).optional(), ...bytes })),
  /** Why `files` is not all that changed. Such a send cannot be replayed. */
  incomplete: z.string().optional(),
});
export type TurnChanges = z.infer<typeof TurnChanges>;

/** Something that a send left behind outside the workspace. */
export const Leftover = z.discriminatedUnion("type", [
  z.object({ type: z.literal("process"), command: z.string() }),
  /** `path` starts with `~/`. It ends in a slash where it stands for the many `files` of one folder. */
  z.object({ type: z.literal("home"), path: z.string(), files: z.number().optional() }),
]);
export type Leftover = z.infer<typeof Leftover>;

/** A file that the eval's `artifacts` asked for. Past the size limit it has no bytes. */
export const Artifact = z.object({
  /** Relative, with no `..` in it, so that it can be saved under any folder. */
  path: z.string(),
  size: z.number(),
  ...bytes,
});
export type Artifact = z.infer<typeof Artifact>;

/** One test of a JUnit or CTRF report. */
export const TestResult = z.object({
  name: z.string(),
  status: z.enum(["passed", "failed", "skipped"]),
  message: z.string().optional(),
});
export type TestResult = z.infer<typeof TestResult>;
