import type { AgentSession } from "../agents/agent.ts";
import type { TurnRecord } from "../model/attempt.ts";
import type { AgentEvent, MessageEvent } from "../model/events.ts";
import type { TurnInput } from "../model/turn.ts";
import type { Site } from "../project/call-site.ts";
import { eventsOf, type SeenTurn } from "../scoring/scope.ts";

export type Message = Pick<MessageEvent, "role" | "text">;

/** One session's state, which its adapter sees as `ctx.session`. */
export class Conversation implements AgentSession {
  readonly turns: SeenTurn[] = [];
  readonly state: Record<string, unknown> = {};
  id: string | undefined;
  sending = false;
  private held: unknown;
  private historyRead = false;

  constructor(
    readonly index: number,
    /** The messages that it starts from. */
    readonly earlier?: Message[],
  ) {}

  /** It holds messages that the agent took no part in, and that its adapter has never asked for. */
  get hasUnreadHistory(): boolean {
    return !this.historyRead && (Boolean(this.earlier?.length) || this.turns[0]?.record.logged === true);
  }

  add(record: TurnRecord, at: Site, files?: TurnInput["files"]): SeenTurn {
    const events: AgentEvent[] = [{ type: "message", role: "user", text: record.input.text }, ...record.events];
    // An agent that ran out of time is graded on what it had done.
    const turn = { record, events, files, previous: this.turns.at(-1), statusChecked: record.timedOut === true, at };
    this.turns.push(turn);
    return turn;
  }

  capture(id: string | undefined): void {
    if (id !== undefined && id !== null) this.id = String(id);
  }

  history(): Message[] {
    this.historyRead = true;
    const said = eventsOf(this.turns).filter((event) => event.type === "message");
    return [...(this.earlier ?? []), ...said].map(({ role, text }) => ({ role, text }));
  }

  hold(value: unknown): void {
    this.held = value;
  }

  take<T>(): T | undefined {
    const { held } = this;
    this.held = undefined;
    return held as T | undefined;
  }
}
