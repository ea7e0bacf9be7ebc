// Usage: bun scripts/release.ts FOLDER [PLATFORM…]
import { copyFileSync, mkdirSync, mkdtempSync, readdirSync, readFileSync, rmSync } from "node:fs";
import { tmpdir } from "node:os";
import { join, resolve } from "node:path";
import { $ } from "bun";
import { compile } from "./compile.ts";

const root = join(import.meta.dir, "..");

/** The `@oven/` package that holds Bun for each platform. */
const PLATFORMS: Record<string, string> = {
  "linux-x64": "bun-linux-x64",
  "linux-arm64": "bun-linux-aarch64",
  "darwin-x64": "bun-darwin-x64",
  "darwin-arm64": "bun-darwin-aarch64",
  "windows-x64": "bun-windows-x64",
};

async function runtimeFor(platform: string, extension: string): Promise<string> {
  if (platform === `${process.platform}-${process.arch}`) return process.execPath;
  const name = `@oven/${PLATFORMS[platform]}`;
  const folder = join(root, ".tools/runtimes", `${platform}-${Bun.version}`);
  await Bun.write(join(folder, "package.json"), JSON.stringify({ dependencies: { [name]: Bun.version } }));
  await $`${process.execPath} install --cwd ${folder} --os=${"*"} --cpu=${"*"} --silent`;
  return join(folder, "node_modules", name, `bin/bun${extension}`);
}

/** The licences of the packages that these files belong to. */
function notices(inputs: string[]): string {
  const folders = new Set(inputs.flatMap((path) => path.match(/^.*node_modules\/(?:@[^/]+\/)?[^/]+/) ?? []));
  const packages = [...folders].sort().map((folder) => {
    const { name, version, license } = JSON.parse(readFileSync(join(folder, "package.json"), "utf8"));
    const texts = readdirSync(folder)
      .filter((file) => /^(licen[cs]e|notice)/i.test(file))
      .map((file) => readFileSync(join(folder, file), "utf8"));
    return [`=== ${name} ${version} ${license ?? ""}`, ...texts].join("\n\n");
  });
  const bun = `=== Bun ${Bun.version} MIT\n\nFor the libraries that it links: https://github.com/oven-sh/bun/blob/main/LICENSE.md\n`;
  return [bun, ...packages].join("\n");
}

async function pack(platform: string, into: string): Promise<void> {
  const extension = platform.startsWith("windows") ? ".exe" : "";
  const staging = mkdtempSync(join(tmpdir(), "niceeval-release-"));
  try {
    const inputs = await compile(join(staging, `niceeval${extension}`), {
      target: `bun-${platform}` as Bun.Build.CompileTarget,
      executablePath: await runtimeFor(platform, extension),
    });
    copyFileSync(join(root, "LICENSE"), join(staging, "LICENSE"));
    await Bun.write(join(staging, "NOTICES"), notices(inputs));
    await $`tar -czf ${into}/niceeval-${platform}.tar.gz -C ${staging} ${readdirSync(staging)}`;
  } finally {
    rmSync(staging, { recursive: true });
  }
}

/** The install script, told the repository that this release is made in. */
function installScript(): string {
  const script = readFileSync(join(root, "install.sh"), "utf8");
  const { GITHUB_SERVER_URL: server, GITHUB_REPOSITORY: repository } = process.env;
  if (server && repository) return script.replace(/^released_in=$/m, `released_in='${server}/${repository}'`);
  console.error("GITHUB_SERVER_URL or GITHUB_REPOSITORY is not set, so install.sh will need NICEEVAL_REPOSITORY.");
  return script;
}

const [folder = "", ...chosen] = process.argv.slice(2);
if (!folder || chosen.some((platform) => !(platform in PLATFORMS))) {
  console.error(`The platforms are: ${Object.keys(PLATFORMS).join(", ")}`);
  process.exit(2);
}

const out = resolve(folder);
mkdirSync(out, { recursive: true });
for (const platform of chosen.length > 0 ? chosen : Object.keys(PLATFORMS)) {
  console.error(`Building ${platform}`);
  await pack(platform, out);
}
await Bun.write(join(out, "install.sh"), installScript());
await $`npm pack --silent --pack-destination ${out}`.cwd(root).quiet();

const sums = readdirSync(out)
  .sort()
  .map((name) => `${Bun.CryptoHasher.hash("sha256", readFileSync(join(out, name)), "hex")}  ${name}\n`);
await Bun.write(join(out, "SHA256SUMS"), sums.join(""));
console.log(sums.join("").trimEnd());
