// What counts of an environment that was copied or passed to another program: every variable, apart from those that a
// terminal or a CI service sets anew for each command. Counting those would make every run pay again.
import { variableHash } from "./variable-hashes.ts";

const OF_THE_SESSION = [
  /SESSION_?ID$|_SESSION$|WINDOW_?ID$|_(PID|SOCK|SOCKET|TTY)$/,
  /^(TMUX|ZELLIJ|KITTY|ITERM|WEZTERM|ALACRITTY|GHOSTTY|KONSOLE|GNOME|VTE|WT|WSL|VSCODE|JETBRAINS|CURSOR)(_|$)/,
  /^(DIRENV|ATUIN|STARSHIP|POSH|FNM|DBUS|WAYLAND|SUDO|XPC|BASH_FUNC|SYSTEMD|MEMORY_PRESSURE|KUBERNETES)_|^_/,
  /^(HOSTNAME|DISPLAY|XAUTHORITY|STY|WINDOW|INVOCATION_ID|JOURNAL_STREAM|LaunchInstanceID|INIT_CWD|PS1|LS_COLORS)$/,
  // Kubernetes gives each container the addresses of all services.
  /_SERVICE_(HOST|PORT)(_|$)|_PORT_\d+_(TCP|UDP)(_|$)/,
];

/** By a variable that shows which service this is. Elsewhere, a name such as BUILD_MODE may be the application's. */
const OF_A_CI_SERVICE: Record<string, RegExp> = {
  GITHUB_ACTIONS: /^(GITHUB|RUNNER|ACTIONS|STATS|ANDROID|JAVA_HOME|GOROOT)_|^Image(OS|Version)$/,
  GITLAB_CI: /^(CI|GITLAB|FF)_/,
  CIRCLECI: /^CIRCLE_|^(BASH_ENV|CI_PULL_REQUESTS?)$/,
  BUILDKITE: /^BUILDKITE_/,
  BITBUCKET_BUILD_NUMBER: /^BITBUCKET_/,
  TRAVIS: /^TRAVIS_/,
  CODEBUILD_BUILD_ID: /^(CODEBUILD|ECS|AWS_CONTAINER)_/,
  JENKINS_URL: /^(BUILD|JOB|RUN|GIT|CHANGE|BRANCH|STAGE|EXECUTOR|JENKINS|HUDSON)_|^(WORKSPACE|NODE_NAME|NODE_LABELS)/,
  TF_BUILD:
    /^(BUILD|PIPELINE|VSTS|TASK|COMMON|RUNNER)_|^SYSTEM_(?!PROMPT|MESSAGE|INSTRUCTION)|^AGENT_(ID|NAME|MACHINENAME|JOB\w+|VERSION|CLOUDID|\w+DIRECTORY)$|_HTTP_USER_AGENT$|^Image(OS|Version)$/,
};

/** Hashes by `$NAME`. */
export function environmentHashes(environment: NodeJS.ProcessEnv): Map<string, string> {
  const ofThisService = Object.entries(OF_A_CI_SERVICE).flatMap(([sign, names]) => (environment[sign] ? names : []));
  const leftOut = [...OF_THE_SESSION, ...ofThisService];
  const hashes = new Map<string, string>();
  for (const name of Object.keys(environment).sort()) {
    const hash = leftOut.some((names) => names.test(name)) ? undefined : variableHash(name, environment[name]);
    if (hash !== undefined) hashes.set(`$${name}`, hash);
  }
  return hashes;
}
