import { existsSync } from "node:fs";
import { dirname, join } from "node:path";
import { UserError } from "../../model/errors.ts";
import type { HookContext } from "../../model/hooks.ts";
import { createWhole, toolsFolder } from "../../sandbox/folders.ts";
import { oneAtATime, type TaskQueue } from "../../sandbox/one-at-a-time.ts";
import { clip } from "../../secrets/mask.ts";

const queues = new Map<string, TaskQueue>();

/** Gives a folder on the host that every sandbox can be shown. `fill` runs only if no earlier attempt has filled it. */
export async function installedOnce(
  key: string,
  what: string,
  ctx: Pick<HookContext, "progress"> | undefined,
  fill: (draft: string) => Promise<unknown>,
): Promise<string> {
  const folder = join(toolsFolder(), "agents", key.replace(/[^\w.@-]/g, "+"));
  if (existsSync(folder)) return folder;
  ctx?.progress({ message: `Installing ${what}` });
  const install = async (): Promise<void> => {
    if (existsSync(folder)) return;
    await createWhole(folder, async (draft) => {
      await fill(draft);
      // The sandbox's user may be another than the host's.
      await Bun.$`chmod -R a+rX ${draft} && chmod a+rx ${dirname(folder)}`;
    });
  };
  // Attempts wait their turn, and do not share one result: the attempt that is installing may be aborted.
  await queues.getOrInsertComputed(folder, oneAtATime)(install);
  return folder;
}

export function notInstalled(what: string, reason: string, fix: string): UserError {
  return new UserError(`Could not install ${what}: ${clip(reason.trim(), 2000)}`, {
    code: "missing-prerequisite",
    fix: `${fix} Or give the agent an executable.`,
  });
}
