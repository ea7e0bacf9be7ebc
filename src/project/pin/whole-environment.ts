// What counts of an environment that was copied or passed to another program: every variable, apart from what a
// terminal or a CI service sets anew for each command. Counting that would make every run pay again.
import { readdirSync } from "node:fs";
import { tmpdir } from "node:os";
import { basename, sep } from "node:path";
import { statsOf } from "./tree.ts";
import { variableHash } from "./variable-hashes.ts";

const OF_THE_SESSION = [
  /SESSION_?ID$|_SESSION$|WINDOW_?ID$|_(PID|SOCK|SOCKET|TTY)$/,
  /^(TMUX|ZELLIJ|KITTY|ITERM|WEZTERM|ALACRITTY|GHOSTTY|KONSOLE|GNOME|VTE|WT|WSL|VSCODE|JETBRAINS|CURSOR)(_|$)/,
  /^(DIRENV|ATUIN|STARSHIP|POSH|FNM|DBUS|WAYLAND|SUDO|XPC|BASH_FUNC|SYSTEMD|MEMORY_PRESSURE|KUBERNETES)_|^_/,
  /^(HOSTNAME|DISPLAY|XAUTHORITY|STY|WINDOW|INVOCATION_ID|JOURNAL_STREAM|LaunchInstanceID|INIT_CWD|PS1|LS_COLORS)$/,
  // Kubernetes gives each container the addresses of all services.
  /_SERVICE_(HOST|PORT)(_|$)|_PORT_\d+_(TCP|UDP)(_|$)/,
  // Signing in to a cloud writes a file with a new name.
  /(TOKEN|CREDENTIALS?|CREDS)_(FILE|PATH)(_|$)/,
];

/** Each service's variables, after those that show that this is that service. Elsewhere, BUILD_MODE may be the application's. */
const OF_A_CI_SERVICE: [signs: string[], names: RegExp][] = [
  [
    ["GITHUB_ACTIONS", "GITHUB_RUN_ID"],
    /^(GITHUB|RUNNER|ACTIONS|STATS|ANDROID|JAVA_HOME|GOROOT)_|^(ImageOS|ImageVersion|GRADLE_HOME)$/,
  ],
  [["GITLAB_CI"], /^(CI|GITLAB|FF)_/],
  [["CIRCLECI"], /^CIRCLE_|^(BASH_ENV|CI_PULL_REQUESTS?)$/],
  [["BUILDKITE"], /^BUILDKITE_/],
  [["BITBUCKET_BUILD_NUMBER"], /^BITBUCKET_/],
  [["TRAVIS"], /^TRAVIS_/],
  [["CODEBUILD_BUILD_ID"], /^(CODEBUILD|ECS|AWS_CONTAINER)_/],
  [
    ["JENKINS_URL"],
    /^(BUILD|JOB|RUN|GIT|CHANGE|BRANCH|STAGE|EXECUTOR|JENKINS|HUDSON)_|^(WORKSPACE|NODE_NAME|NODE_LABELS)/,
  ],
  [
    ["TF_BUILD"],
    /^(BUILD|PIPELINE|VSTS|TASK|COMMON|RUNNER)_|^SYSTEM_(?!PROMPT|MESSAGE|INSTRUCTION)|^AGENT_(ID|NAME|MACHINENAME|JOB\w+|VERSION|CLOUDID|\w+DIRECTORY)$|_HTTP_USER_AGENT$|^Image(OS|Version)$/,
  ],
];

/** As `mktemp` makes them: it ends in six or more letters and digits, which are not all small letters. */
const GENERATED_NAME = /(?![a-z]+$)(?<![A-Za-z\d])[A-Za-z\d]{6,}$/;

/** Whether a value is a file or folder that was just made to write in. It holds nothing, so one is as good as another. */
function isEmptyScratch(path: string): boolean {
  const isTemporary = [tmpdir(), "/tmp"].some((folder) => path.startsWith(folder + sep));
  const stats = isTemporary && GENERATED_NAME.test(basename(path)) ? statsOf(path) : undefined;
  try {
    return stats?.isDirectory() ? readdirSync(path).length === 0 : stats?.size === 0;
  } catch {
    return false;
  }
}

/** Hashes by `$NAME`. A path into the project counts the same wherever that is checked out. */
export function environmentHashes(root: string, environment: NodeJS.ProcessEnv): Map<string, string> {
  const ofThisService = OF_A_CI_SERVICE.filter(([signs]) => signs.some((sign) => environment[sign]));
  const leftOut = [...OF_THE_SESSION, ...ofThisService.map(([, names]) => names)];
  const rootPath = new RegExp(`${RegExp.escape(root)}(?=$|[/\\\\:;])`, "g");
  const hashes = new Map<string, string>();
  for (const name of Object.keys(environment).sort()) {
    if (leftOut.some((names) => names.test(name))) continue;
    const value = environment[name]?.replace(rootPath, "<root>") ?? "";
    const hash = variableHash(name, isEmptyScratch(value) ? "<scratch>" : value);
    if (hash !== undefined) hashes.set(`$${name}`, hash);
  }
  return hashes;
}
