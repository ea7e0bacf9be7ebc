// These functions also run inside the sandbox, from their own source text, so they use only globals and their arguments.

/**
 * From the host, kind 0 starts a command, 1 is its input and 2 ends that. Back come 1 (stdout), 2 (stderr), 3 (ready
 * for more input) and 0 (its exit code).
 */
export function frame(id: number, kind: number, payload: Uint8Array): Buffer {
  const header = Buffer.allocUnsafe(9);
  header.writeUInt32LE(id, 0);
  header.writeUInt8(kind, 4);
  header.writeUInt32LE(payload.length, 5);
  return Buffer.concat([header, payload]);
}

export async function readFrames(
  stream: AsyncIterable<Uint8Array>,
  onFrame: (id: number, kind: number, payload: Buffer) => void,
): Promise<void> {
  let rest = Buffer.alloc(0);
  for await (const chunk of stream) {
    rest =
      rest.length > 0
        ? Buffer.concat([rest, chunk])
        : Buffer.from(chunk.buffer as ArrayBuffer, chunk.byteOffset, chunk.length);
    while (rest.length >= 9 && rest.length >= 9 + rest.readUInt32LE(5)) {
      const end = 9 + rest.readUInt32LE(5);
      onFrame(rest.readUInt32LE(0), rest.readUInt8(4), rest.subarray(9, end));
      rest = rest.subarray(end);
    }
  }
}

/** Runs the host's commands, so that they share one set of namespaces and cost one spawn each. */
async function serve(encode: typeof frame, decode: typeof readFrames): Promise<void> {
  const host = Bun.stdout.writer();
  const inputs = new Map<number, Bun.FileSink>();
  const send = async (id: number, kind: number, payload: Uint8Array): Promise<void> => {
    await Promise.all([host.write(encode(id, kind, payload)), host.flush()]);
  };
  const forward = async (id: number, kind: number, stream: AsyncIterable<Uint8Array>): Promise<void> => {
    for await (const chunk of stream) await send(id, kind, chunk);
  };
  const run = async (id: number, request: string): Promise<void> => {
    let code = 126;
    try {
      const { argv, env, hasInput } = JSON.parse(request);
      const child = Bun.spawn(argv, { env, stdio: [hasInput ? "pipe" : "ignore", "pipe", "pipe"], detached: true });
      if (child.stdin) inputs.set(id, child.stdin);
      [code] = await Promise.all([child.exited, forward(id, 1, child.stdout), forward(id, 2, child.stderr)]);
    } catch (error) {
      await send(id, 2, Buffer.from(`${error}\n`));
    }
    inputs.delete(id);
    await send(id, 0, Buffer.from(`${code}`));
  };
  const feed = async (input: Bun.FileSink | undefined, kind: number, payload: Buffer): Promise<unknown> =>
    kind === 1 ? Promise.all([input?.write(payload), input?.flush()]) : input?.end();

  await send(0, 0, Buffer.from("0"));
  await decode(Bun.stdin.stream(), (id, kind, payload) => {
    if (kind === 0) run(id, payload.toString());
    // A command need not read its input.
    else Promise.allSettled([feed(inputs.get(id), kind, payload)]).then(() => send(id, 3, new Uint8Array()));
  });
  process.exit();
}

export const GUEST_SOURCE: string = `(${serve})(${frame}, ${readFrames})`;
