import { expect, test } from "bun:test";
import { e2bStandIn, vercelStandIn } from "./stand-ins.ts";
import { sandboxEval, sandboxProject, shellExperiment } from "./support.ts";

const it = test.skipIf(!Bun.which("bwrap")).concurrent;
const services = {
  Vercel: [
    vercelStandIn,
    ({ url, key }) => `s.vercelSandbox({ apiUrl: "${url}", token: "${key}", teamId: "t", projectId: "p" })`,
  ],
  E2B: [e2bStandIn, () => "s.e2bSandbox()"],
};
const envOf = ({ url, key }) => ({ E2B_API_URL: url, E2B_SANDBOX_URL: url, E2B_API_KEY: key });
const quick = sandboxEval("test: (t) => t.check(1, m.equals(1))");

for (const [name, [standIn, provider]] of Object.entries(services)) {
  it(`a 429 from ${name} is waited out (bubblewrap)`, async () => {
    using service = standIn();
    // More than either SDK would try by itself.
    service.busy.push(...Array(5).fill("1"));
    const p = await sandboxProject(
      { "experiments/e.ts": shellExperiment(provider(service)), "evals/a.eval.ts": quick },
      envOf(service),
    );
    expect([(await p.exp()).receipt.passed, service.busy]).toEqual([1, []]);
  });

  it(`large files travel to and from ${name} in parts (bubblewrap)`, async () => {
    using service = standIn();
    const p = await sandboxProject(
      {
        "experiments/e.ts": shellExperiment(provider(service)),
        large: Buffer.alloc(20_000_000, "0123456"),
        "evals/a.eval.ts": sandboxEval(`async test(t) {
          await t.sandbox.uploadFile("large");
          t.check(Buffer.from(await t.sandbox.downloadFile("large")).equals(await Bun.file("large").bytes()), m.equals(true));
          t.check((await t.sandbox.runShell("ls -A /tmp")).stdout, m.equals(""));
        }`),
      },
      envOf(service),
    );
    expect((await p.exp()).problems).toEqual([]);
    expect(Math.max(...service.moved)).toBeWithin(8 * 2 ** 20, 9 * 2 ** 20);
  });
}

it("a wait that is too long errors one attempt, and the rest still run (bubblewrap)", async () => {
  using service = vercelStandIn();
  service.busy.push("3600");
  const files = {
    "experiments/e.ts": shellExperiment(services.Vercel[1](service), "attempts: 3"),
    "evals/a.eval.ts": quick,
  };
  expect(await (await sandboxProject(files)).exp(["--max-concurrency", "1"])).toMatchObject({
    problems: [expect.stringContaining("Vercel was too busy")],
    receipt: { passed: 2 },
  });
});
