import { UserError } from "../../model/errors.ts";
import { openNetwork } from "../network/network.ts";
import { modeOf, type Networks } from "../network/setting.ts";
import { forwardTerminal, onTerminal } from "../terminal.ts";
import { demultiplex, type Engine, exitCodeOf, statusOf } from "./engine.ts";
import { envList } from "./exec.ts";
import { machineIn } from "./network-access.ts";

/** Starts a kept container, runs a program in it on this terminal, and stops it again. */
export async function enter(engine: Engine, id: string, argv: string[], networks: Networks): Promise<number> {
  const container = engine.docker.getContainer(id);
  const { Config, State } = await container.inspect().catch((error) => {
    throw statusOf(error) === 404 ? new UserError(`Its container, ${container.id}, is gone.`) : error;
  });
  const { stdin, stdout, stderr } = process;
  const terminal = onTerminal();
  if (!State.Running) await container.start();
  // Its files can be looked at even with no network.
  const network = await openNetwork(machineIn(engine, container, modeOf(networks) !== "host"), networks).catch(
    () => {},
  );
  try {
    const command = await container.exec({
      Cmd: argv,
      Env: envList({ ...network?.variables, TERM: process.env.TERM ?? "dumb" }),
      WorkingDir: Config.Labels["niceeval.workdir"],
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
    network?.close();
    if (!State.Running) await container.kill();
  }
}
