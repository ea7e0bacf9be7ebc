// Installs Harbor, Inspect, and a Docker engine that is new enough for both.
import { existsSync } from "node:fs";
import { join } from "node:path";
import { $ } from "bun";

const tools = join(import.meta.dir, "../../.tools");

export const HARBOR: string = join(tools, "harbor/bin/harbor");
export const INSPECT: string = join(tools, "peers/inspect/bin/inspect");
/** Inspect refuses an engine older than 24, and the tests' own is Debian 12's 20.10. */
export const NEWER_DOCKER: string = join(tools, "peers/docker");

const DEBIAN_13 = `Types: deb
URIs: http://deb.debian.org/debian
Suites: trixie
Components: main
Signed-By: /usr/share/keyrings/debian-archive-keyring.gpg
`;

/** Harbor and its Python come from `.ci/components/harbor`. */
export async function installSandboxPeers(): Promise<void> {
  if (!existsSync(HARBOR)) return;
  if (!existsSync(INSPECT)) {
    console.error("Installing inspect-ai into .tools/peers/");
    await $`${tools}/harbor/bin/python -m venv ${tools}/peers/inspect`;
    await $`${tools}/peers/inspect/bin/pip install -q inspect-ai==0.3.299`;
  }
  if (existsSync(join(NEWER_DOCKER, "usr/bin/docker"))) return;
  console.error("Unpacking Debian 13's Docker into .tools/peers/");
  // apt keeps its lists here, so the machine's own packages are left alone.
  const apt = join(NEWER_DOCKER, "apt");
  await Bun.write(join(apt, "debian.sources"), DEBIAN_13);
  await $`mkdir -p ${apt}/lists/partial`;
  const places = ["Etc::SourceList=/dev/null", `Etc::SourceParts=${apt}`, `State::Lists=${apt}/lists`, `Cache=${apt}`];
  const options = places.flatMap((place) => ["-o", `Dir::${place}`]);
  await $`apt-get ${options} update && apt-get ${options} download docker.io docker-cli`.cwd(apt).quiet();
  await $`dpkg -x ${apt}/docker.io_*.deb ${NEWER_DOCKER} && dpkg -x ${apt}/docker-cli_*.deb ${NEWER_DOCKER} && rm -r ${apt}`;
}
