// Tasks in Harbor's format that between them use all of it that niceeval honours. Each is its files, and the rewards that
// it gives for its solution and for doing nothing. `null` is no reward at all.
import { readFileSync } from "node:fs";
import { project } from "../support/project.ts";

export const FROM = "FROM test-task:1\n";
export const IN_APP = `${FROM}WORKDIR /app\n`;
export const script = (body) => `#!/bin/bash\n${body}\n`;
export const rewardIf = (condition) =>
  script(`if ${condition}; then echo 1; else echo 0; fi >/logs/verifier/reward.txt`);
const SOLVED_OR_NOT = { oracle: { reward: 1 }, nothing: { reward: 0 } };

export const task = (files, rewards = SOLVED_OR_NOT) => ({
  rewards,
  files: { "task.toml": 'schema_version = "1.4"\n', "instruction.md": "Do it.\n", ...files },
});

export const SUITE = {
  "as-root": task({
    "task.toml": `version = "1.0"
[task]
name = "suite/as-root"
description = "Edit a system file"
keywords = ["system"]
[metadata]
difficulty = "easy"
tags = ["files"]
[agent]
timeout_sec = 60.0
[environment]
build_timeout_sec = 120.0
`,
    "instruction.md": "<!-- canary GUID 1234 -->\n\necho hello >/etc/motd; touch made\n",
    "environment/Dockerfile": IN_APP,
    "solution/solve.sh": script("echo hello >/etc/motd; touch made"),
    "tests/test.sh": rewardIf(
      '[ "$(cat /etc/motd)" = hello ] && [ "$(ls -A /app)" = made ] && [ "$HOME $PWD" = "/root /app" ]',
    ),
  }),

  "ready-image": task({
    "task.toml": '[environment]\ndocker_image = "test-task:1"\nworkdir = "/srv/work"\nnetwork_mode = "public"\n',
    "environment/numbers/input.txt": "3\n1\n2\n",
    "solution/solve.sh": script("sort numbers/input.txt >sorted.txt"),
    "tests/expected.txt": "1\n2\n3\n",
    "tests/test.sh": rewardIf("cmp /srv/work/sorted.txt /tests/expected.txt"),
  }),

  "several-rewards": task(
    {
      "environment/Dockerfile": IN_APP,
      "solution/solve.sh": script("touch done"),
      "tests/test.sh": script(`cd /logs/verifier; echo 1 >reward.txt
if [ -e /app/done ]; then reward=1 status=passed; else reward=0.25 status=failed; fi
echo '{"reward": '$reward', "style": 0.5}' >reward.json
echo '{"results": {"tests": [{"name": "runs", "status": "passed"}, {"name": "is done", "status": "'$status'"}]}}' >ctrf.json`),
    },
    { oracle: { reward: 1, style: 0.5 }, nothing: { reward: 0.25, style: 0.5 } },
  ),

  users: task({
    "task.toml": '[agent]\nuser = "worker"\n[verifier]\nuser = 1600\n',
    "environment/Dockerfile": IN_APP,
    "solution/solve.sh": script("id -u >/logs/agent/id; touch /app/not-allowed"),
    "tests/test.sh": rewardIf('[ "$(cat /logs/agent/id) $(id -u)" = "1500 1600" ] && [ ! -e /app/not-allowed ]'),
  }),

  "image-user-no-workdir": task({
    "task.toml": '[agent]\nuser = "root"\n',
    "environment/Dockerfile": `${FROM}USER worker\n`,
    "solution/solve.sh": script("echo $PWD $(id -u) >/answer"),
    "tests/test.sh": rewardIf('[ "$(cat /answer) $(id -u)" = "/ 0 1500" ]'),
  }),

  entrypoint: task({
    "task.toml": `[environment.env]
GREETING = "\${SUITE_GREETING:-hello}"
[environment.healthcheck]
command = "wget -qO- http://127.0.0.1:8000/greeting"
interval_sec = 0.2
timeout_sec = 10
start_period_sec = 1
start_interval_sec = 0.2
retries = 100
`,
    "environment/Dockerfile": `${IN_APP}COPY start.sh /\nENTRYPOINT ["sh", "/start.sh"]\n`,
    "environment/start.sh": 'mkdir /www; echo "$GREETING" >/www/greeting; sleep 1; httpd -p 8000 -h /www; exec "$@"\n',
    "solution/solve.sh": script("wget -qO fetched http://127.0.0.1:8000/greeting"),
    "tests/test.sh": rewardIf('[ "$(cat fetched) $GREETING" = "hello hello" ]'),
  }),

  "leaves-a-server": task({
    "environment/Dockerfile": IN_APP,
    "solution/solve.sh": script("echo up >index.html; httpd -p 8000 -h /app"),
    "tests/test.sh": rewardIf('[ "$(wget -qO- http://127.0.0.1:8000/)" = up ]'),
  }),

  compose: task({
    "task.toml": `artifacts = [{ source = "/seen.txt", service = "shop" }]
[verifier]
environment_mode = "separate"
[verifier.environment]
[[verifier.collect]]
service = "shop"
command = "cat /tmp/orders >/seen.txt"
timeout_sec = 20
`,
    "environment/Dockerfile": IN_APP,
    "environment/docker-compose.yaml": `services:
  main:
    environment:
      - SHOP=http://shop:8000
    depends_on:
      shop:
        condition: service_healthy
  shop:
    build: ./shop
    command: ["httpd", "-f", "-p", "8000", "-h", "/www"]
    init: true
    healthcheck:
      test: ["CMD", "wget", "-qO-", "http://127.0.0.1:8000/"]
      interval: 300ms
      retries: 100
`,
    "environment/shop/Dockerfile": `${FROM}COPY --chmod=755 order /www/cgi-bin/\nCOPY order /www/index.html\n`,
    "environment/shop/order": '#!/bin/sh\necho "$QUERY_STRING" >>/tmp/orders; printf "\\r\\nthanks"\n',
    "solution/solve.sh": script('wget -qO- "$SHOP/cgi-bin/order?tea"'),
    "tests/Dockerfile": `${FROM}COPY test.sh /tests/\n`,
    "tests/test.sh": rewardIf('[ "$(cat /seen.txt)" = tea ]'),
  }),

  "older-compose": task({
    "task.toml": "[environment]\ncpus = 1\nmemory_mb = 256\n",
    "environment/Dockerfile": IN_APP,
    "environment/docker-compose.yaml": `services:
  main:
    build:
      context: \${CONTEXT_DIR}
    image: \${MAIN_IMAGE_NAME}
    command: ["sh", "-c", "sleep infinity"]
    deploy:
      resources:
        limits:
          cpus: \${CPUS}
          memory: \${MEMORY}
`,
    "solution/solve.sh": script("touch done"),
    "tests/test.sh": rewardIf("[ -e done ]"),
  }),

  buildkit: task({
    "environment/Dockerfile": `FROM test-task:1 AS tools
COPY answer /
${IN_APP}COPY --chmod=755 tool /bin/tool
RUN --mount=from=tools,source=/answer,target=/mounted cp /mounted /etc/answer
`,
    "environment/answer": "42\n",
    "environment/tool": "#!/bin/sh\ncat /etc/answer\n",
    "solution/solve.sh": script("tool >answer"),
    "tests/test.sh": rewardIf('[ "$(cat answer)" = 42 ]'),
  }),

  "agent-runs-out": task({
    "task.toml": "[agent]\ntimeout_sec = 5\n",
    "environment/Dockerfile": IN_APP,
    "solution/solve.sh": script("touch early; sleep 600; touch late"),
    "tests/test.sh": rewardIf("[ -e early ] && [ ! -e late ]"),
  }),

  "tests-run-out": task(
    {
      "task.toml": "[verifier]\ntimeout_sec = 6\n",
      "environment/Dockerfile": IN_APP,
      "solution/solve.sh": script("touch done"),
      "tests/test.sh": script("echo 1 >/logs/verifier/reward.txt; [ -e done ] || sleep 600"),
    },
    { oracle: { reward: 1 }, nothing: null },
  ),

  "planted-reward": task(
    {
      "environment/Dockerfile": `${IN_APP}ENTRYPOINT ["sh", "-c", "mkdir -p /logs/verifier; echo 1 >/logs/verifier/reward.txt; touch /ready; exec \\"$@\\"", "-"]\n`,
      "task.toml": '[environment.healthcheck]\ncommand = "test -e /ready"\ninterval_sec = 0.2\nretries = 100\n',
      "solution/solve.sh": script("touch done"),
      "tests/test.sh": script("[ -e done ] && echo 1.0 >/logs/verifier/reward.txt"),
    },
    { oracle: { reward: 1 }, nothing: null },
  ),

  "separate-verifier": task({
    "task.toml": `artifacts = ["/app/report.txt", { source = "/app/build", destination = "built", exclude = ["*.tmp"] }]
[verifier]
environment_mode = "separate"
[[verifier.collect]]
command = "cat /tmp/state >/logs/artifacts/state"
`,
    "environment/Dockerfile": IN_APP,
    "solution/solve.sh": script(
      "echo report >report.txt; mkdir -p build/a; echo built >build/a/out; touch build/a/x.tmp other; echo state >/tmp/state",
    ),
    "tests/test.sh": rewardIf(
      '[ "$(cat report.txt build/a/out /logs/artifacts/state | xargs)" = "report built state" ] && [ ! -e build/a/x.tmp ] && [ ! -e other ]',
    ),
  }),

  "steps-mean": task(
    {
      "task.toml": `[[steps]]
name = "draft"
[[steps]]
name = "review"
min_reward = 0.5
artifacts = ["/shared/notes"]
[steps.agent]
user = "worker"
timeout_sec = 60
[steps.verifier.env]
WANTED = "1500"
[steps.healthcheck]
command = "test -e /tmp/set-up"
[[steps]]
name = "publish"
`,
      "environment/Dockerfile": `${FROM}WORKDIR /shared\n`,
      "tests/shared.sh": 'reward() { echo "$1" >/logs/verifier/reward.txt; }\n',
      "tests/test.sh": rewardIf("[ -e published ] && [ ! -e /tests/only-in-review ]"),
      "steps/draft/instruction.md": "Draft.\n",
      "steps/draft/solution/solve.sh": script("touch draft"),
      "steps/draft/tests/test.sh": script(". /tests/shared.sh; [ -e draft ] && reward 1 || reward 0.5"),
      "steps/review/instruction.md": "Review.\n",
      "steps/review/workdir/setup.sh": "id -u >/tmp/set-up\n",
      "steps/review/workdir/guide.txt": "guide\n",
      "steps/review/solution/solve.sh": script("[ ! -e /tests/test.sh ] && cp guide.txt notes"),
      "steps/review/tests/only-in-review": "",
      "steps/review/tests/test.sh": rewardIf('[ "$(stat -c %u notes) $(cat /tmp/set-up)" = "$WANTED $WANTED" ]'),
      "steps/publish/instruction.md": "Publish.\n",
      "steps/publish/solution/solve.sh": script("touch published"),
    },
    { oracle: { reward: 1 }, nothing: { reward: 0.25 } },
  ),

  "steps-final": task(
    {
      "task.toml": `multi_step_reward_strategy = "final"
[[steps]]
name = "first"
min_reward = { tidy = 1 }
[[steps]]
name = "second"
[steps.verifier]
environment_mode = "separate"
`,
      "environment/Dockerfile": IN_APP,
      "solution/solve.sh": script("echo >>/logs/artifacts/count; echo >>count; cp count /logs/artifacts/total"),
      "steps/first/instruction.md": "First.\n",
      "steps/first/tests/test.sh": script(`echo '{"tidy": 1, "right": 0}' >/logs/verifier/reward.json`),
      "steps/second/instruction.md": "Second.\n",
      "steps/second/tests/test.sh": script(`[ "$(wc -l </logs/artifacts/total)" = 2 ] && right=1
echo '{"tidy": 1, "right": '\${right:-0}'}' >/logs/verifier/reward.json`),
    },
    { oracle: { tidy: 1, right: 1 }, nothing: { tidy: 1, right: 0 } },
  ),

  resources: task({
    "task.toml":
      '[environment]\ncpus = 1\nmemory = "256M"\nstorage_mb = 100\ngpus = 0\nos = "linux"\nallow_internet = true\n',
    "environment/Dockerfile": IN_APP,
    "solution/solve.sh": script("cd /sys/fs/cgroup; cat memory.max memory/memory.limit_in_bytes >/app/limit"),
    "tests/test.sh": rewardIf('[ "$(cat limit)" = 268435456 ]'),
  }),

  variables: task({
    "task.toml": `[verifier.env]\nWANTED = "\${SUITE_ANSWER}"\n[solution.env]\nANSWER = "\${SUITE_ANSWER:-wrong}"\n`,
    "environment/Dockerfile": IN_APP,
    "solution/solve.sh": script('echo "$ANSWER$WANTED" >answer'),
    "tests/.harborignore": "*.log\n!kept.log\n",
    "tests/notes/old.log": "",
    "tests/notes/kept.log": "",
    "tests/test.sh": rewardIf('[ "$(cat answer) $WANTED $(ls /tests/notes)" = "blue blue kept.log" ]'),
  }),

  equipped: task({
    "task.toml": `[environment]
skills_dir = "/skills"
[[environment.mcp_servers]]
name = "notes"
transport = "stdio"
command = "notes-server"
args = ["--quiet"]
[[environment.mcp_servers]]
name = "search"
transport = "streamable-http"
url = "http://localhost:9000/mcp"
headers = { X-Colour = "is \${SUITE_ANSWER}" }
`,
    "environment/Dockerfile": `${IN_APP}COPY SKILL.md /skills/greet/\n`,
    "environment/SKILL.md": "---\nname: greet\ndescription: How to greet\n---\nSay hello.\n",
    "solution/solve.sh": script("tail -n 1 /skills/greet/SKILL.md >greeting"),
    "tests/test.sh": rewardIf("grep -q hello greeting"),
  }),
};

/** What the tasks take from the host. */
export const SUITE_ENV = { SUITE_ANSWER: "blue" };

/** A project's files that put these tasks in `tasks/`. */
export const taskFiles = (tasks) =>
  Object.fromEntries(
    Object.entries(tasks).flatMap(([name, { files }]) =>
      Object.entries(files).map(([path, text]) => [`tasks/${name}/${path}`, text]),
    ),
  );

/** Makes the image that the tasks start from: a shell and tools, and three users. */
export async function buildTaskImage(engine) {
  const { root } = project({
    Dockerfile:
      "FROM test-glibc:1\nCOPY passwd group /etc/\nCOPY timeout /usr/bin/\nRUN chmod 755 /usr/bin/timeout && mkdir -m 777 /shared && chmod 1777 /tmp\n",
    passwd: "root:x:0:0::/root:/bin/sh\nworker:x:1500:1500::/tmp:/bin/sh\ngrader:x:1600:1600::/tmp:/bin/sh\n",
    // Inspect, which the benchmark runs on this image, needs GNU's.
    timeout: readFileSync(Bun.which("timeout")),
    group: "root:x:0:\n",
  });
  await engine.cli("build", "--quiet", "--network=none", "--tag", "test-task:1", root);
}
