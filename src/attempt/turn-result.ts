import type { AgentEvent } from "../model/events.ts";
import type { ToolCall } from "../model/tool-calls.ts";
import type { TurnStatus, Usage } from "../model/turn.ts";
import { shown } from "../scoring/finding.ts";
import { type Assertion, andThen } from "../scoring/matcher.ts";
import { callsOf, lastMessage, presence, replyOf, type Scope, type SeenTurn } from "../scoring/scope.ts";
import { notFailed } from "../scoring/turn-checks.ts";
import { equals, matches, type Schema } from "../scoring/value-matchers.ts";
import { argument } from "./arguments.ts";
import type { AssertionHandle, Assertions } from "./assertions.ts";
import { ScopedAssertions } from "./scoped.ts";

/** What the agent did for one `send`. It never changes. */
export class TurnResult extends ScopedAssertions {
  readonly #turn: SeenTurn;

  /** @internal */
  constructor(assertions: Assertions, turn: SeenTurn) {
    super(assertions);
    this.#turn = turn;
  }

  /** @internal */
  scope(): Scope {
    return [this.#turn];
  }

  /** The turn's last assistant message, or `""` if it has none. */
  get message(): string {
    return this.read(replyOf(this.#turn));
  }

  /** The structured output. */
  get data(): unknown {
    return this.read(this.#turn.record.data);
  }

  /** Reading it counts as having dealt with a failed turn. */
  get status(): TurnStatus {
    this.#turn.statusChecked = true;
    return this.read(this.#turn.record.status as TurnStatus);
  }

  /** The user's message, then all that the agent did. */
  get events(): readonly AgentEvent[] {
    return this.read(this.#turn.events);
  }

  /** The calls that were made in this turn, or that ended in it after an approval. */
  get toolCalls(): readonly ToolCall[] {
    const { made, resumed } = callsOf(this.scope());
    return this.read([...resumed, ...made]);
  }

  get usage(): Readonly<Usage> | undefined {
    return this.read(this.#turn.record.usage);
  }

  /** Stops the test if the turn failed. */
  expectOk(): this {
    this.assert("expectOk()", (scope) => notFailed(scope, true))
      .gate()
      .stopOnMiss();
    return this;
  }

  /** `data` is deeply equal to `expected`. */
  outputEquals(expected: unknown): AssertionHandle {
    const name = argument("outputEquals", expected, expected !== undefined, "a value");
    return this.#output(name, equals(expected));
  }

  /** `data` fits the schema. */
  outputMatches(schema: Schema): AssertionHandle {
    return this.#output("outputMatches(schema)", matches(schema));
  }

  #output(name: string, matcher: Assertion): AssertionHandle {
    return this.assert(name, (scope) =>
      andThen(matcher.evaluate(this.data), (finding) =>
        presence(scope, "data", { ...finding, received: finding.received ?? shown(this.data) }),
      ),
    );
  }

  /** So that a judge that is given the whole turn reads what it holds. */
  toJSON(): unknown {
    const { status, data, usage } = this.#turn.record;
    return { message: lastMessage(this.#turn) ?? "", data, status, events: this.events, usage };
  }
}
