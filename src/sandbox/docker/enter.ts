import type Docker from "dockerode";
import { UserError } from "../../model/errors.ts";
import { forwardTerminal, onTerminal } from "../terminal.ts";
import { demultiplex, exitCodeOf, statusOf } from "./engine.ts";

/** Starts a kept container, runs a program in it on this terminal, and stops it again. */
export async function enter(container: Docker.Container, argv: string[]): Promise<number> {
  const { Config, State } = await container.inspect().catch((error) => {
    throw statusOf(error) === 404 ? new UserError(`Its container, ${container.id}, is gone.`) : error;
  });
  const { stdin, stdout, stderr } = process;
  const terminal = onTerminal();
  if (!State.Running) await container.start();
  try {
    const command = await container.exec({
      Cmd: argv,
      Env: [`TERM=${process.env.TERM ?? "dumb"}`],
      User: Config.Labels["niceeval.user"],
      Tty: terminal,
      AttachStdin: true,
      AttachStdout: true,
      AttachStderr: true,
    });
    const stream = await command.start({ hijack: true, stdin: true, Tty: terminal });
    if (terminal) {
      using _ = forwardTerminal({
        write: (keys) => stream.write(keys),
        resize: (w, h) => command.resize({ w, h }).catch(() => {}),
      });
      for await (const chunk of stream) stdout.write(chunk);
    } else {
      stdin.pipe(stream);
      await demultiplex(stream, () => ({
        onStdout: (chunk) => stdout.write(chunk),
        onStderr: (chunk) => stderr.write(chunk),
      }));
    }
    stream.destroy();
    return await exitCodeOf(command);
  } finally {
    stdin.destroy();
    if (!State.Running) await container.kill();
  }
}
