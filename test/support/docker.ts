import { cpSync, existsSync, mkdirSync, mkdtempSync, rmSync, symlinkSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { dirname, join } from "node:path";
import { $ } from "bun";
import { repository, until } from "./project.ts";

const tools = join(repository, ".tools/docker");
const OWN_PATH = `${tools}/usr/sbin:${tools}/usr/bin:${process.env.PATH}:/usr/sbin`;

// The engine stops, and its files go, when its input closes: so however the test process ends.
const DOCKER = `dockerd --config-file "$1/daemon.json" -H "unix://$1/docker.sock" --data-root "$1/data" --exec-root "$1/exec" \
  --pidfile "$1/pid" --iptables=false --ip6tables=false --ip-forward=false --ip-masq=false --shutdown-timeout 1`;
const PODMAN = `CONTAINERS_CONF="$1/containers.conf" podman --runtime runc --root "$1/data" --runroot "$1/exec" --tmpdir "$1/tmp" \
  --network-config-dir "$1/networks" system service --time 0 "unix://$1/docker.sock"`;
const running = (engine) => `ip link set lo up
${engine} >"$1/log" 2>&1 &
read -r _; kill $!; wait; grep -o " $1/[^ ]*" /proc/self/mounts | sort -r | xargs -r umount -l; rm -rf "$1"`;

/** No registry is used. `busybox` has nothing else. `glibc` adds this machine's bash, GNU tools and C libraries. */
async function start(command, newer) {
  const PATH = newer ? `${newer}/usr/sbin:${newer}/usr/bin:${OWN_PATH}` : OWN_PATH;
  const folder = mkdtempSync(join(tmpdir(), "engine-"));
  writeFileSync(
    join(folder, "daemon.json"),
    JSON.stringify(newer ? {} : { "deprecated-key-path": join(folder, "key.json") }),
  );
  writeFileSync(
    join(folder, "containers.conf"),
    '[containers]\ndefault_ulimits = []\n[engine]\ncgroup_manager = "cgroupfs"\nevents_logger = "file"\nlock_type = "file"\nexit_command_delay = 10\n',
  );
  const engine = Bun.spawn(["unshare", "--net", "--mount", "sh", "-c", running(command), "sh", folder], {
    env: { PATH },
    stdio: ["pipe", "ignore", "ignore"],
    detached: true,
  });
  engine.unref();
  const env = { DOCKER_HOST: `unix://${folder}/docker.sock` };
  // With these, the `docker` command has compose and buildx.
  const cliEnv = { ...env, PATH, DOCKER_CONFIG: join(folder, "config") };
  mkdirSync(cliEnv.DOCKER_CONFIG);
  symlinkSync(join(repository, ".tools/docker-plugins/bin"), join(cliEnv.DOCKER_CONFIG, "cli-plugins"));
  const cli = (...args) => $`${tools}/usr/bin/docker ${args}`.env({ ...env, HOME: folder }).text();
  await until(() => cli("version").catch(() => false));

  const root = join(folder, "root");
  const load = (name) =>
    $`tar -C ${root} -c . | ${tools}/usr/bin/docker import - ${name}`.env({ ...env, PATH, HOME: folder }).quiet();
  for (const path of ["bin", "etc", "tmp", "usr/bin"]) mkdirSync(join(root, path), { recursive: true });
  cpSync(join(tools, "bin/busybox"), join(root, "bin/busybox"));
  for (const name of (await $`${tools}/bin/busybox --list`.text()).split("\n")) {
    if (name && name !== "busybox") symlinkSync("busybox", join(root, "bin", name));
  }
  await load("test-busybox:1");

  const add = (from, to) => {
    mkdirSync(dirname(join(root, to)), { recursive: true });
    rmSync(join(root, to), { force: true });
    cpSync(from, join(root, to), { dereference: true });
  };
  for (const name of ["bash", "dash", "env", "find", "xargs", "tar", "grep", "cat"]) {
    const libraries = (await $`ldd ${Bun.which(name)}`.text()).match(/\/\S+/g);
    const libc = dirname(libraries.find((path) => path.includes("/libc.so")));
    const more = [
      "libm.so.6",
      "libdl.so.2",
      "libpthread.so.0",
      "librt.so.1",
      "libutil.so.1",
      "libgcc_s.so.1",
      "libstdc++.so.6",
    ];
    for (const path of [...libraries, ...more.map((file) => join(libc, file))]) {
      if (!existsSync(join(root, path))) add(path, path);
    }
    add(Bun.which(name), name === "dash" ? "bin/sh" : name === "bash" ? "bin/bash" : `usr/bin/${name}`);
  }
  await load("test-glibc:1");

  const containers = async () => (await cli("ps", "--all", "--format", "{{.Names}}")).split("\n").filter(Boolean);
  // `engine` is held so that its input stays open.
  return { env, cliEnv, folder, busybox: "test-busybox:1", glibc: "test-glibc:1", cli, containers, engine };
}

const available = existsSync(join(tools, "usr/sbin/dockerd")) && process.getuid?.() === 0;
const started = new Map();

/** A private engine in a network namespace of its own, shared by all the tests of this process. */
export const docker = { available, start: () => started.getOrInsertComputed(DOCKER, start) };

/** The same with a newer `dockerd` and `docker`, unpacked in `folder`. */
export const startDockerFrom = (folder) => start(DOCKER, folder);

export const podman = {
  available: available && Bun.which("podman") !== null,
  start: () => started.getOrInsertComputed(PODMAN, start),
};
