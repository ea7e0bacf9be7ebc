import { clip, mask } from "../secrets/mask.ts";
import { plural } from "../text/format.ts";

const MOST = 10;
const MOST_MISSES = 3;

/** What the gateway tells the person who runs it, each thing once. */
export class Warnings {
  readonly #given = new Set<string>();
  /** For each agent that has ended a turn, whether any call has come from it. */
  readonly #hasCalled = new Map<string, boolean>();
  #strays = 0;
  #misses = 0;

  constructor(private readonly warn: (message: string) => void) {}

  /** Without an agent, the call found no turn. */
  noteCall(agent: string | undefined): void {
    if (agent === undefined) this.#strays++;
    else this.#hasCalled.set(agent, true);
  }

  noteTurn(agent: string, holdsOthersUp: () => boolean): void {
    if (!this.#hasCalled.getOrInsert(agent, false)) return;
    const message =
      `The model calls of "${agent}" do not name their turn, so its turns run one at a time. ` +
      "Have the server pass the traceparent header of each request on to its model calls.";
    if (!this.#given.has(message) && holdsOthersUp()) this.#once(message);
  }

  unsupportedEndpoint(request: string): void {
    this.#once(`The gateway carries only model calls, and turned away ${request}.`);
  }

  notReused(why: string): void {
    if (this.#misses++ < MOST_MISSES) this.#once(`A model call was not reused. ${why}`);
  }

  atEnd(): void {
    for (const [agent, called] of this.#hasCalled) {
      if (called) continue;
      this.warn(
        `No model call of "${agent}" came through the gateway. Start its program with ctx.gateway.env, ` +
          "or give a server that you start the gateway's `port` and `token`.",
      );
    }
    if (this.#strays === 0) return;
    this.warn(
      `${plural(this.#strays, "model call")} found no turn. No assertion sees such a call, but it counts toward the spend.`,
    );
  }

  #once(message: string): void {
    if (this.#given.has(message) || this.#given.size >= MOST) return;
    this.#given.add(message);
    this.warn(clip(mask(message), 1000));
  }
}
