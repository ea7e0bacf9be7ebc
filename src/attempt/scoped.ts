import { join } from "node:path";
import type { AgentEvent, EventType } from "../model/events.ts";
import { callSite, projectRoot } from "../project/call-site.ts";
import { hashPath } from "../project/fingerprint/hash-path.ts";
import { CONFIG_FILE } from "../project/root.ts";
import { callName, type Finding, written } from "../scoring/finding.ts";
import { GATE } from "../scoring/grading.ts";
import type { Scope } from "../scoring/scope.ts";
import { requireNeedle } from "../scoring/text-matchers.ts";
import * as tools from "../scoring/tool-checks.ts";
import * as turns from "../scoring/turn-checks.ts";
import { limited, listed, named, requireEventType, requireFilter, transcriptless } from "./arguments.ts";
import type { AssertionHandle, Assertions } from "./assertions.ts";
import { type Judge, judgeFor } from "./judge.ts";
import { frozen } from "./snapshot.ts";

let configHash: string | undefined;

type Check = (scope: Scope) => Finding | Promise<Finding>;

/**
 * The assertions that `t`, a session and a turn share. On `t` they see the whole attempt, and are evaluated when the test
 * ends. On a session they see it up to the call; on a turn, that turn.
 */
export abstract class ScopedAssertions {
  readonly #assertions: Assertions;

  /** @internal */
  constructor(assertions: Assertions) {
    this.#assertions = assertions;
  }

  /** @internal The turns that it sees at this moment. */
  abstract scope(): Scope;

  /** @internal */
  protected get receiver(): "attempt" | "session" | "turn" {
    return "turn";
  }

  /** @internal */
  protected assert(name: string, check: Check, atTheCall = this.receiver !== "attempt"): AssertionHandle {
    const { attempt } = this.#assertions;
    const evaluate = (): Finding | Promise<Finding> => {
      const scope = this.scope();
      return transcriptless(attempt, name, scope) ?? check(scope);
    };
    const handle = this.#assertions[atTheCall ? "now" : "later"](name, evaluate, GATE, callSite(this.assert, 2));
    handle.kind = "activity";
    return handle;
  }

  /** @internal Marks an assertion that no later turn can save, once `check` has missed. */
  protected irreversible(handle: AssertionHandle, check: (scope: Scope) => Finding): AssertionHandle {
    handle.missSoFar = () => {
      const scope = this.scope();
      const finding = scope.length > 0 ? check(scope) : undefined;
      return finding?.score === 0 ? finding : undefined;
    };
    return handle;
  }

  /** @internal Hands the test something that the agent gave. */
  protected read<T>(evidence: T): T {
    this.#assertions.attempt.answerRead = true;
    return frozen(evidence);
  }

  /** A model's opinion of this turn or conversation. A bare call only records a score: add `.gate()` to make it count. */
  get judge(): Judge {
    return judgeFor(this.#assertions, () => this.scope(), this.receiver === "turn");
  }

  /** No turn failed, and none is left waiting. */
  succeeded(): AssertionHandle {
    const handle = this.assert("succeeded()", (scope) => turns.notFailed(scope, false));
    return this.irreversible(handle, (scope) => turns.notFailed(scope, true));
  }

  /** The agent is waiting for a person, at the time of the call. */
  parked(): AssertionHandle {
    return this.assert("parked()", turns.parked, true);
  }

  /** One of the agent's messages holds `needle`. */
  messageIncludes(needle: string | RegExp): AssertionHandle {
    requireNeedle("messageIncludes()", needle);
    return this.assert(callName("messageIncludes", needle), (scope) => turns.messageIncludes(scope, needle));
  }

  /**
   * The tool was called. It matches by its own name or its canonical one, such as `shell`.
   *
   * @example t.calledTool("refund", { input: { orderId: 1042 }, count: 1 });
   */
  calledTool(name: string, filter: tools.ToolFilter = {}): AssertionHandle {
    requireFilter("calledTool", filter, ["input", "output", "count", "status"]);
    return this.assert(named("calledTool", name), (scope) => tools.calledTool(scope, name, filter));
  }

  /** The tool was not called, or never with that input. */
  notCalledTool(name: string, filter: Omit<tools.ToolFilter, "count"> = {}): AssertionHandle {
    requireFilter("notCalledTool", filter, ["input", "output", "status"]);
    const check = (scope: Scope): Finding => tools.notCalledTool(scope, name, filter);
    return this.irreversible(this.assert(named("notCalledTool", name), check), check);
  }

  /** These tools were called in this order, whatever came in between. */
  toolOrder(names: readonly string[]): AssertionHandle {
    return this.assert(listed("toolOrder", names), (scope) => tools.toolOrder(scope, names));
  }

  /**
   * Both tools were called, and in each conversation no call of `then` came before the first call of `first`.
   *
   * @example t.calledBefore("verify", "refund");
   */
  calledBefore(first: string, then: string): AssertionHandle {
    for (const name of [first, then]) named("calledBefore", name);
    const name = `calledBefore(${written(first)}, ${written(then)})`;
    const handle = this.assert(name, (scope) => tools.calledBefore(scope, first, then));
    return this.irreversible(handle, (scope) => tools.calledTooSoon(scope, first, then) ?? { score: 1 });
  }

  usedNoTools(): AssertionHandle {
    const check = (scope: Scope): Finding => tools.maxToolCalls(scope, 0);
    return this.irreversible(this.assert("usedNoTools()", check), check);
  }

  maxToolCalls(limit: number): AssertionHandle {
    const check = (scope: Scope): Finding => tools.maxToolCalls(scope, limit);
    return this.irreversible(this.assert(limited("maxToolCalls", limit), check), check);
  }

  /** No tool call or subagent failed. One that a person rejected is fine. */
  noFailedActions(): AssertionHandle {
    return this.irreversible(this.assert("noFailedActions()", tools.noFailedActions), tools.noFailedActions);
  }

  calledSubagent(name: string): AssertionHandle {
    return this.assert(named("calledSubagent", name), (scope) =>
      turns.occurred(scope, "subagent", name, (event) => event.type === "subagent.called" && event.name),
    );
  }

  loadedSkill(name: string): AssertionHandle {
    return this.assert(named("loadedSkill", name), (scope) =>
      turns.occurred(scope, "skill", name, (event) => event.type === "skill.loaded" && event.skill),
    );
  }

  /** An event of this type occurred, or exactly `count` did. */
  event(type: EventType, filter: { count?: number } = {}): AssertionHandle {
    requireEventType(type);
    requireFilter("event", filter, ["count"]);
    return this.assert(callName("event", type), (scope) => turns.event(scope, type, filter.count));
  }

  notEvent(type: EventType): AssertionHandle {
    requireEventType(type);
    const check = (scope: Scope): Finding => turns.event(scope, type, 0);
    return this.irreversible(this.assert(callName("notEvent", type), check), check);
  }

  /** Events of these types occurred in this order, whatever came in between. */
  eventOrder(types: readonly EventType[]): AssertionHandle {
    const name = listed("eventOrder", types);
    types.forEach(requireEventType);
    return this.assert(name, (scope) => turns.eventOrder(scope, types));
  }

  /** Your own check of the events. */
  eventsSatisfy(label: string, test: (events: AgentEvent[]) => unknown): AssertionHandle {
    return this.assert(named("eventsSatisfy", label), (scope) =>
      turns.eventsSatisfy(scope, label, (events) => test(events.map(frozen))),
    );
  }

  /** Input, output and cached tokens together. */
  maxTokens(limit: number): AssertionHandle {
    const check = (scope: Scope): Finding => turns.maxTokens(scope, limit);
    return this.irreversible(this.assert(limited("maxTokens", limit), check), check);
  }

  /** The agent's cost, without the judge's. */
  maxCost(usd: number): AssertionHandle {
    // Its verdict rests on the config's `pricing`, which is in no fingerprint.
    const config = join(projectRoot, CONFIG_FILE);
    configHash ??= hashPath(config);
    this.#assertions.attempt.usedFile(config, configHash);
    const check = (scope: Scope): Finding => turns.maxCost(scope, usd);
    return this.irreversible(this.assert(limited("maxCost", usd), check), check);
  }

  /** The time that the agent took, summed over the turns. */
  maxDuration(ms: number): AssertionHandle {
    const check = (scope: Scope): Finding => turns.maxDuration(scope, ms);
    return this.irreversible(this.assert(limited("maxDuration", ms), check), check);
  }
}
