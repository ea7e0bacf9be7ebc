import { expect, test } from "bun:test";
import { join } from "node:path";
import { dockerSandbox, localSandbox, vercelSandbox } from "../../src/api/sandbox.ts";
import { reachHost } from "../../src/sandbox/host-port.ts";
import { openSandbox } from "../../src/sandbox/open.ts";
import { shareFromHost } from "../../src/sandbox/tools.ts";
import { docker } from "../support/docker.ts";
import { project } from "../support/project.ts";
import { vercelStandIn } from "./stand-ins.ts";
import { providers } from "./support.ts";

const [local, busybox] = providers;

for (const { name, missing } of providers) {
  test.skipIf(missing)(`a host folder and a host port can be reached with no network, on ${name}`, async () => {
    const before = { ...process.env };
    using _ = {
      [Symbol.dispose]: () => {
        for (const variable of ["XDG_CACHE_HOME", "DOCKER_HOST"]) delete process.env[variable];
        Object.assign(process.env, before);
      },
    };
    Object.assign(process.env, { XDG_CACHE_HOME: project().root }, name === busybox.name && (await docker.start()).env);
    const source = { type: "image", image: "test-busybox:1" } as const;
    await using sandbox = await openSandbox(
      name === local.name ? localSandbox({ network: false }) : dockerSandbox({ source, network: false }),
    );

    const tool = await shareFromHost(sandbox, join(project({ "tool/data": "shared" }).root, "tool"));
    expect((await sandbox.runShell(`cat ${tool}/data; touch ${tool}/new && echo wrote`)).stdout).toBe("shared");

    const body = "0123456789".repeat(300_000);
    using server = Bun.serve({
      hostname: "127.0.0.1",
      port: 0,
      fetch: (request) => new Response(new URL(request.url).search + body),
    });
    const url = await reachHost(sandbox, `http://127.0.0.1:${server.port}/v1?a=b`);
    const get = async () => (await sandbox.runShell(`wget -qO- '${url}'`)).stdout === `?a=b${body}`;
    expect(await Promise.all([get(), get(), get()])).toEqual([true, true, true]);
    expect(await reachHost(sandbox, "https://example.com/v1")).toBe("https://example.com/v1");
  });
}

test.skipIf(local.missing || !Bun.which("node"))(
  "a provider that cannot mount gets an upload, and a relay on node (bubblewrap)",
  async () => {
    using service = vercelStandIn();
    await using sandbox = await openSandbox(
      vercelSandbox({ apiUrl: service.url, token: service.key, teamId: "t", projectId: "p" }),
    );
    const tool = await shareFromHost(sandbox, join(project({ data: "shared" }).root, "data"));
    expect(await sandbox.readFile(tool)).toBe("shared");
    using server = Bun.serve({ hostname: "127.0.0.1", port: 0, fetch: () => new Response("from the host") });
    expect((await sandbox.runCommand("wget", ["-qO-", await reachHost(sandbox, server.url.href)])).stdout).toBe(
      "from the host",
    );
  },
);
