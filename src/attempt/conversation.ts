import type { AgentSession } from "../agents/agent.ts";
import type { MessageEvent } from "../model/events.ts";
import { eventsOf, type SeenTurn } from "../scoring/scope.ts";

/** One session's state, which its adapter sees as `ctx.session`. */
export class Conversation implements AgentSession {
  readonly turns: SeenTurn[] = [];
  readonly state: Record<string, unknown> = {};
  id: string | undefined;
  sending = false;
  private held: unknown;

  constructor(readonly index: number) {}

  capture(id: string | undefined): void {
    if (id !== undefined && id !== null) this.id = String(id);
  }

  history(): Pick<MessageEvent, "role" | "text">[] {
    return eventsOf(this.turns).flatMap((event) =>
      event.type === "message" ? [{ role: event.role, text: event.text }] : [],
    );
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
