// A registry that serves one image, `tiny:1`, whose files are the tar archive named on the command line. It runs in the
// test engine's own network, and prints its port.
const layer = await Bun.file(process.argv[2]).bytes();
const blobs = new Map();
const digestOf = (bytes) => `sha256:${Bun.CryptoHasher.hash("sha256", bytes, "hex")}`;

function describe(mediaType, content) {
  const bytes = Buffer.from(content);
  blobs.set(digestOf(bytes), { bytes, mediaType });
  return { mediaType, size: bytes.length, digest: digestOf(bytes) };
}

const config = {
  architecture: process.arch === "x64" ? "amd64" : process.arch,
  os: "linux",
  config: { Env: ["PATH=/bin", `PULLED=${crypto.randomUUID()}`] },
  rootfs: { type: "layers", diff_ids: [digestOf(layer)] },
  history: [{}],
};
const mediaType = "application/vnd.docker.distribution.manifest.v2+json";
const manifest = {
  schemaVersion: 2,
  mediaType,
  config: describe("application/vnd.docker.container.image.v1+json", JSON.stringify(config)),
  layers: [describe("application/vnd.docker.image.rootfs.diff.tar.gzip", Bun.gzipSync(layer))],
};
const tagged = describe(mediaType, JSON.stringify(manifest)).digest;

const server = Bun.serve({
  hostname: "127.0.0.1",
  port: 0,
  fetch({ url }) {
    const { pathname } = new URL(url);
    const digest = pathname.split("/").at(-1).replace(/^1$/, tagged);
    const blob = blobs.get(digest);
    if (!blob) return Response.json({}, { status: pathname === "/v2/" ? 200 : 404 });
    return new Response(blob.bytes, { headers: { "content-type": blob.mediaType, "docker-content-digest": digest } });
  },
});
console.log(server.port);
process.stdin.on("end", () => process.exit()).resume();
