// What an attempt keeps of its sandbox, besides the diff.
import * as z from "zod";

/** A file's bytes: `text` where they are UTF-8, and otherwise `dataBase64`. */
const bytes = { text: z.string().optional(), dataBase64: z.string().optional() };

/** What one send did to the workspace, in a form that `--replay` can apply again. */
export const TurnChanges = z.object({
  /** The send's place among the attempt's sends. */
  turn: z.number(),
  /** On the first send: a hash of the workspace that it found, leaving out what the agent's own setup had written. */
  start: z.object({ hash: z.string(), except: z.array(z.string()) }).optional(),
  /** Present on the files that a Harbor task gave its separate verifier after that send. It names what was asked for. */
  handover: z.string().optional(),
  /** A path with no `type` was deleted. A link's bytes are its target. */
  files: z.array(
    z.object({
      path: z.string(),
      type: z.enum(["file", "directory", "symlink"]).optional(),
      mode: z.number().optional(),
      ...bytes,
    }),
  ),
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

export type WorkspaceEvent =
  | { type: "changes"; changes: TurnChanges }
  /** All that the sends have left so far, so the latest of these events replaces those before it. */
  | { type: "leftovers"; leftovers: Leftover[] }
  | { type: "artifact"; artifact: Artifact };
