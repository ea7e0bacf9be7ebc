/**
 * Is told of each group as it starts (`+ PID`) and ends (`- PID`), and kills those that are left when its input closes,
 * which it does however this process dies. It is a subshell because Bun kills direct children, and only those, with us.
 */
const WATCHER = `exec 3<&0; (
  groups=" "
  while read -r change pid <&3; do
    if [ "$change" = + ]; then groups="$groups$pid "; else groups="\${groups%% $pid *} \${groups#* $pid }"; fi
  done
  for pid in $groups; do kill -9 "-$pid"; done
) & wait`;

let watcher: Bun.Subprocess<"pipe", "ignore", "ignore"> | undefined;

function tellWatcher(line: string): void {
  if (process.platform === "win32") return;
  watcher ??= Bun.spawn(["/bin/sh", "-c", WATCHER], { stdio: ["pipe", "ignore", "ignore"], detached: true });
  watcher.unref();
  watcher.stdin.write(`${line}\n`);
  watcher.stdin.flush();
}

export interface ProcessGroup {
  kill(): void;
  /** Stops watching it, since its number may be given to another. */
  release(): void;
}

/** The group of a `detached` child: it, and all that it starts. Until released, it does not outlive this process. */
export function processGroup(child: Pick<Bun.Subprocess, "pid" | "kill">): ProcessGroup {
  let released = false;
  tellWatcher(`+ ${child.pid}`);
  return {
    kill() {
      if (released) return;
      try {
        process.kill(-child.pid, "SIGKILL");
      } catch {
        // The group is gone already, or this is Windows, which has none.
        child.kill("SIGKILL");
      }
    },
    release() {
      released = true;
      tellWatcher(`- ${child.pid}`);
    },
  };
}
