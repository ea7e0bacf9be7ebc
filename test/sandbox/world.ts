// Two machines, each a network namespace that is made here and has no route to anything but the other. niceeval runs on
// `host`. `far` stands for both the internet and the office, so every address that a test uses is one of its own.
import { mkdirSync, readFileSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { $ } from "bun";
import { niceeval, sharedProject } from "../support/project.ts";

export const PUBLIC = "93.184.216.34";
export const PRIVATE = "10.9.0.2";
/** The host's own address is a public one, as a rented server's is. */
export const OWN = "93.184.216.1";

const HOSTS = `127.0.0.1 localhost sneaky.test
${PUBLIC} public.test other.test a.wild.test
${PRIVATE} office.test b.wild.test
${OWN} own.test c.wild.test
`;
const PATH = `${process.env.PATH}:/usr/sbin`;

async function machine(name, folder) {
  const script = `mount --bind "$1/hosts" /etc/hosts && mount --bind "$1/resolv.conf" /etc/resolv.conf && ip link set lo up && shift && exec "$@"`;
  const servers = [process.execPath, join(import.meta.dir, "world-servers.ts"), name, folder];
  const child = Bun.spawn(["unshare", "--net", "--mount", "sh", "-c", script, "sh", folder, ...servers], {
    env: { PATH },
    stdio: ["pipe", "pipe", "inherit"],
  });
  child.unref();
  await child.stdout.getReader().read();
  return child;
}

async function start() {
  const { root: folder } = sharedProject({ hosts: HOSTS, "resolv.conf": "nameserver 127.0.0.1\n", log: "" });
  mkdirSync(join(folder, "www"));
  const key = "-newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -days 2".split(" ");
  await $`openssl req -x509 ${key} -keyout ca.key -out ca.pem -subj /CN=Company -addext keyUsage=keyCertSign
    openssl req -x509 ${key} -CA ca.pem -CAkey ca.key -keyout server.key -out server.pem -subj /CN=public.test -addext basicConstraints=CA:FALSE -addext subjectAltName=DNS:public.test,DNS:unresolved.test`
    .cwd(folder)
    .quiet();
  // The key beside the certificate must never reach a sandbox.
  writeFileSync(
    join(folder, "company.pem"),
    ["ca.key", "ca.pem"].map((name) => readFileSync(join(folder, name))).join(""),
  );

  const [host, far] = await Promise.all([machine("host", folder), machine("far", folder)]);
  const on = ({ pid }, script) => $`nsenter --target ${pid} --net sh -ec ${script}`.env({ PATH }).quiet();
  const addresses = (...list) =>
    `${list.map((one) => `ip address add ${one}/24 dev wire`).join(";")}; ip link set wire up`;
  await on(host, `ip link add wire type veth peer name wire netns ${far.pid}; ${addresses(OWN, "10.9.0.1")}`);
  await on(far, addresses(PUBLIC, PRIVATE));

  /** Runs niceeval on the host with no privilege. Mapping root into a user namespace needs the one capability it keeps. */
  async function run(p, args, env = {}) {
    const enter = ["nsenter", "--target", `${host.pid}`, "--net", "--mount", `--wd=${p.root}`];
    const argv = [...enter, "setpriv", "--bounding-set=-all,+setfcap", ...niceeval, ...args];
    const { stdout, stderr } = await $`${argv}`
      .env({ PATH, HOME: join(p.root, ".home"), ...p.env, ...env })
      .nothrow()
      .quiet();
    return `${stdout}${stderr}`;
  }

  const log = () => readFileSync(join(folder, "log"), "utf8").split("\n");
  return { folder, www: join(folder, "www"), ca: join(folder, "company.pem"), run, log, machines: [host, far] };
}

let started;

export const world = {
  available: process.getuid?.() === 0 && ["ip", "bwrap", "openssl", "curl"].every((name) => Bun.which(name, { PATH })),
  start: () => (started ??= start()),
};
