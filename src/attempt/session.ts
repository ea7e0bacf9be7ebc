import { UserError } from "../model/errors.ts";
import type { AgentEvent, InputRequest } from "../model/events.ts";
import type { Flags } from "../model/hooks.ts";
import { parse, timeoutField } from "../model/parse.ts";
import type { TurnInput, Usage } from "../model/turn.ts";
import { callSiteOnDemand } from "../project/call-site.ts";
import { callName, written } from "../scoring/finding.ts";
import { eventsOf, replyOf, type Scope, usageOf } from "../scoring/scope.ts";
import { requireFilter, requireKeys } from "./arguments.ts";
import { Conversation } from "./conversation.ts";
import {
  type Answer,
  describePending,
  fitsFilter,
  type InputRequestFilter,
  pendingRequests,
  responseTo,
} from "./input-requests.ts";
import { historyOf } from "./recorded.ts";
import type { TestSandbox } from "./sandbox.ts";
import { ScopedAssertions } from "./scoped.ts";
import { type Stage, sendTurn } from "./send.ts";
import { fileToSend } from "./sent-file.ts";
import { type SimulatedConversation, type SimulatedUser, simulateUser } from "./simulate-user.ts";
import { TurnResult } from "./turn-result.ts";

/** One conversation with the agent. */
export class Session extends ScopedAssertions {
  readonly #stage: Stage;
  readonly #conversation: Conversation;

  /** @internal */
  constructor(stage: Stage, conversation = new Conversation(stage.sessions++)) {
    super(stage.assertions);
    this.#stage = stage;
    this.#conversation = conversation;
  }

  /** @internal */
  scope(): Scope {
    return [...this.#conversation.turns];
  }

  /** @internal */
  protected override get receiver(): "attempt" | "session" {
    return "session";
  }

  /**
   * Sends a message, and gives the agent's turn. `timeoutMs` replaces `agentTimeoutMs` for this send.
   *
   * @example const turn = await t.send("Please refund order 1042.");
   */
  send(input: string | { text: string; data?: unknown; timeoutMs?: number }): Promise<TurnResult> {
    if (typeof input === "string") return this.#send({ text: input });
    if (typeof input?.text === "string") {
      requireKeys("send", { ...input }, ["text", "data", "timeoutMs"]);
      const timeoutMs = parse(timeoutField, input.timeoutMs, "send(): timeoutMs", { code: "bad-argument" });
      return this.#send({ text: input.text, data: input.data }, timeoutMs);
    }
    throw new UserError(`send() needs text or { text, data }, and was given ${written(input)}.`, {
      fix: "If it comes from a loader or a dataset, await the loader and check the column's name. If the file has no header, give the loader `columns`.",
      code: "no-expectation",
    });
  }

  /** Sends a file. `./` and `../` start at the eval file, other paths at the project root. */
  sendFile(path: string | URL, text = ""): Promise<TurnResult> {
    return this.#send({ text, files: [fileToSend(this.#stage.attempt, path)] });
  }

  /**
   * Starts an independent conversation with the same agent. `history` is what was said before, in any format that
   * `t.recorded` reads.
   *
   * @example t.newSession({ history: [{ role: "user", content: "Hi" }, { role: "assistant", content: "Hello!" }] });
   */
  newSession(options: { history?: unknown } = {}): Session {
    requireKeys("newSession", options, ["history"]);
    const earlier = "history" in options ? historyOf(options.history) : undefined;
    return new Session(this.#stage, new Conversation(this.#stage.sessions++, earlier));
  }

  /**
   * Gives the one pending request that fits. Otherwise it fails the attempt, and lists what is pending.
   *
   * @example
   * const request = t.requireInputRequest({ action: "refund" });
   * await t.respond({ request, optionId: "approve" });
   */
  requireInputRequest(filter: InputRequestFilter = {}): InputRequest {
    requireFilter("requireInputRequest", filter, ["id", "action", "prompt", "optionIds"]);
    const pending = pendingRequests(this.#conversation.turns);
    const fitting = pending.filter((request) => fitsFilter(request, filter));
    const name = callName("requireInputRequest", filter).replace("({})", "()");
    const finding = {
      score: fitting.length === 1 ? 1 : 0,
      expected: "exactly one pending request that fits",
      received: describePending(pending),
    };
    this.assert(name, () => finding, true)
      .gate()
      .stopOnMiss();
    return this.read(fitting[0]) as InputRequest;
  }

  /** Answers pending requests, as the next send. */
  respond(...answers: Answer[]): Promise<TurnResult> {
    return this.#send(responseTo(pendingRequests(this.#conversation.turns), answers));
  }

  /** Answers every pending request with the same option. */
  respondAll(optionId: string): Promise<TurnResult> {
    return this.respond(...pendingRequests(this.#conversation.turns).map((request) => ({ request, optionId })));
  }

  /**
   * Lets the judge model play the user until the goal is met or given up.
   *
   * @example await t.simulateUser({ goal: "Get order 1042 refunded", maxTurns: 5 });
   */
  simulateUser(user: SimulatedUser): Promise<SimulatedConversation> {
    const { attempt } = this.#stage;
    return attempt.track("simulateUser()", callSiteOnDemand(), simulateUser(attempt, this, this.#conversation, user));
  }

  /** The last assistant message of this conversation's latest turn. */
  get reply(): string {
    const last = this.#conversation.turns.at(-1);
    if (last && !this.#conversation.sending) return this.read(replyOf(last));
    throw this.#stage.attempt.fail(
      new UserError(`\`reply\` was read before ${last ? "the latest" : "any"} turn had finished.`, {
        code: "missing-await",
        fix: `Put \`await\` before the send: await t.send(…).${this.#stage.sessions > 1 ? " Each session has a `reply` of its own." : ""}`,
      }),
    );
  }

  /** This conversation's turns so far. */
  get turns(): readonly TurnResult[] {
    this.#stage.attempt.answerRead = true;
    return this.#conversation.turns.map((turn) => new TurnResult(this.#stage.assertions, turn));
  }

  /** The events so far: on `t`, those of every session. */
  get events(): readonly AgentEvent[] {
    return this.read(eventsOf(this.scope()));
  }

  /** The usage so far: on `t`, that of every session. Undefined unless every turn reported it. */
  get usage(): Readonly<Usage> | undefined {
    return this.read(usageOf(this.scope().map(({ record }) => record)));
  }

  /** The application's own id for this conversation, if the adapter captured one. */
  get sessionId(): string | undefined {
    return this.read(this.#conversation.id);
  }

  /** The experiment's `model`. */
  get model(): string | undefined {
    return this.#stage.attempt.plan.experiment.model;
  }

  /** The experiment's `reasoningEffort`. */
  get reasoningEffort(): string | undefined {
    return this.#stage.attempt.plan.experiment.reasoningEffort;
  }

  /** The experiment's `flags`. */
  get flags(): Flags {
    return this.#stage.attempt.flags;
  }

  /** Aborted on a timeout or Ctrl-C. */
  get signal(): AbortSignal {
    return this.#stage.attempt.signal;
  }

  /** The attempt's workspace, where the eval or the experiment declares a sandbox. */
  get sandbox(): TestSandbox {
    const { attempt, sandbox } = this.#stage;
    attempt.answerRead ||= attempt.turns.length > 0;
    return sandbox.forTest;
  }

  #send(input: TurnInput, timeoutMs?: number): Promise<TurnResult> {
    const at = callSiteOnDemand();
    const { attempt, assertions } = this.#stage;
    const turn = sendTurn(this.#stage, this.#conversation, input, at, timeoutMs).then(
      (seen) => new TurnResult(assertions, seen),
    );
    return attempt.track("send()", at, turn);
  }
}
