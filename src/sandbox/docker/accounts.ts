// The scripts that find a container's users, and make it ready for the one who runs its commands.
import { quote } from "../../text/shell-quote.ts";

const FIND_ACCOUNT = 'grep -E "^$name:|^[^:]*:[^:]*:$name:" /etc/passwd 2>/dev/null';
const READ_ACCOUNT = `IFS=: read -r _ _ uid gid _ home _ <<END
$(${FIND_ACCOUNT})
END
case $uid:$name in :*[!0-9]*) echo "there is no user $name." >&2; exit 1 ;; esac`;
const PRINT_HOME = `echo "\${home:-/}"`;

/**
 * Prints the user's home, and the workspace's path without links. With `adopts`, the user is also given an account, a home
 * and the workspace. Otherwise only a workspace that the image lacks is made.
 */
export function accountScript(user: string, workdir: string, adopts: boolean, hasOwnName: boolean): string {
  const account = `: >>/etc/passwd; : >>/etc/group; chmod 1777 /tmp
case $name in *[!0-9]*) new=$name:x:1000:1000 ;; *) new=sandbox:x:$name:$name ;; esac
${FIND_ACCOUNT} >/dev/null || echo "$new::/home/sandbox:/bin/sh" >>/etc/passwd
case $user in *:*[!0-9]*) grep -q "^$group:" /etc/group || echo "$group:x:1000:" >>/etc/group ;; esac`;
  const handOver = `mkdir -p "$home"; chown "$uid:$gid" "$home"
find . -xdev ! -user "$uid" -exec chown -h "$uid:$gid" {} +
while cd .. && [ "$PWD" != / ]; do chmod a+x .; done`;
  // With no network the engine gives the host name no address, which sudo and Java need. Under another name, the shell
  // outlives a `pkill sh` by root.
  return `set -e; user=${quote(user)}; name=\${user%%:*}; group=\${user#*:}; workdir=${quote(workdir)}
printf init 2>/dev/null >/proc/$$/comm || :
${hasOwnName ? "" : "read -r self </proc/sys/kernel/hostname && echo 127.0.1.1 $self 2>/dev/null >>/etc/hosts || :"}
for tool in tar find xargs grep; do command -v $tool >/dev/null || { echo "there is no $tool." >&2; exit 1; }; done
[ -d /etc ] || mkdir /etc; [ -d /tmp ] || mkdir -m 1777 /tmp
${adopts ? account : ""}
${READ_ACCOUNT}
${PRINT_HOME}
[ -d "$workdir" ] || { mkdir -p "$workdir"; chown "\${uid:-$name}\${gid:+:$gid}" "$workdir"; }
cd -P "$workdir"; pwd -P
${adopts ? handOver : ""}`;
}

/** Prints the home of a user, or fails if there is none of that name. */
export const homeScript = (user: string): string =>
  `set -e; name=${quote(user.split(":")[0] ?? "")}\n${READ_ACCOUNT}\n${PRINT_HOME}`;
