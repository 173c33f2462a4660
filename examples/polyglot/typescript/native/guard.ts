// The guard of docs/protocol.md, rule by rule.
import { randomUUID } from "node:crypto";
import type { KV } from "@nats-io/kv";
import { problem, type Answer, type Command, type Phase, type Undo } from "./protocol.js";
import { Conflict, Slot, type Call, type StepRecord } from "./records.js";

export const MEMORY_MS = 30 * 24 * 3_600_000;
const KEY_TTL_MS = 24 * 3_600_000;
const CLAIM_MS = 8_000;

const BUSY: Answer = { outcome: "pending", delay_ms: 500 };
const REFUSED: Answer = { outcome: "refused" };
const FORGOTTEN = problem("failed", "guard_expired", "the step is older than the guard's memory");
const KEY_EXPIRED = problem("failed", "key_expired", "the provider may have forgotten the key");

/** A handler that throws is retried. State is what its last pending answer gave. */
export interface Action {
  undoName: string;
  do(command: Command, state: unknown): Answer | Promise<Answer>;
  /** Output is undefined when the run is blind. A success has the finding undone or nothing_found. */
  undo(command: Command, undo: Undo, output: unknown, state: unknown): Answer | Promise<Answer>;
}

/** No answer: the message is to come again. */
export interface Later {
  nakMs: number;
}

function ended(call: Call): boolean {
  return call.answer !== undefined && call.answer.outcome !== "pending";
}

function beginRound(call: Call, round: number): void {
  if (round > call.round) {
    call.round = round;
    call.poll = -1;
    if (call.answer?.outcome === "declined" || call.answer?.outcome === "failed") {
      delete call.answer;
    }
  }
}

function remember(call: Call, answer: Answer, poll: number | undefined): void {
  if (call.answer?.outcome === "succeeded" && answer.finding !== "undone") {
    return;
  }
  call.unknown ||= answer.outcome === "failed" || (answer.outcome === "retry" && !call.answer);
  if (answer.outcome !== "retry") {
    call.answer = answer;
    call.poll = poll;
  }
}

/** The handling of one message. */
export class Guard {
  private readonly slot: Slot;
  private record!: StepRecord;

  constructor(
    private readonly bucket: KV,
    private readonly now: () => number,
    private readonly action: Action,
    private readonly phase: Phase,
    private readonly command: Command,
  ) {
    this.slot = new Slot(bucket, command);
  }

  async handle(): Promise<Answer | Later> {
    for (;;) {
      try {
        const reply = await this.decide();
        await this.slot.save(this.record);
        return reply;
      } catch (error) {
        if (!(error instanceof Conflict)) {
          return problem("retry", "unavailable", `the guard's store: ${String(error)}`);
        }
      }
    }
  }

  private async decide(): Promise<Answer | Later> {
    const { instance, first_sent, undo } = this.command;
    const forgotten = this.now() - first_sent > MEMORY_MS;
    this.record = (await this.slot.load()) ?? { version: 1, instance, forgotten, calls: [{ round: 0 }] };
    if (this.record.instance !== instance) {
      return this.foreign(forgotten || undo?.output !== undefined);
    }
    for (const call of this.record.calls) {
      if (call?.claim && call.claim.until <= this.now()) {
        delete call.claim;
        call.unknown ||= !call.answer;
      }
    }
    if (undo) {
      return this.onCompensation(undo);
    }
    return this.phase === "void" ? this.onVoid() : this.onCommand();
  }

  private foreign(forgotten: boolean): Answer {
    if (this.phase === "void") {
      return { outcome: "succeeded", finding: forgotten ? "unknown" : "never_ran" };
    }
    if (forgotten) {
      return FORGOTTEN;
    }
    return this.phase === "do" ? problem("declined", "id_reused", "an earlier saga had this id") : { outcome: "succeeded", finding: "never_ran" };
  }

  private get forward(): Call {
    return this.record.calls[0];
  }

  private forwardIs(outcome: Answer["outcome"]): boolean {
    return this.forward.answer?.outcome === outcome;
  }

  private neverRan(): boolean {
    return !this.record.forgotten && !this.forward.claim && !this.forward.unknown && !this.forwardIs("succeeded") && !this.forwardIs("pending");
  }

  private found(finding: Answer["finding"]): Answer {
    return { outcome: "succeeded", finding, output: this.forward.answer?.output };
  }

  private close(): void {
    this.record.closed = this.phase === "undo" ? "undo" : (this.record.closed ?? "void");
  }

  private async onCommand(): Promise<Answer | Later> {
    const { record, forward } = this;
    const round = this.command.round ?? 0;
    if (record.closed === "undo" || round < forward.round || (record.closed && round === forward.round)) {
      return REFUSED;
    }
    if (record.forgotten) {
      return FORGOTTEN;
    }
    if (forward.claim && !this.forwardIs("succeeded")) {
      return { nakMs: forward.claim.until - this.now() };
    }
    delete record.closed;
    beginRound(forward, round);
    return this.advance(forward, this.command.first_sent);
  }

  private async onVoid(): Promise<Answer | Later> {
    const round = this.command.round ?? 0;
    if (round < this.forward.round) {
      return REFUSED;
    }
    this.forward.round = round;
    this.close();
    if (this.forwardIs("succeeded")) {
      return this.found("succeeded");
    }
    if (this.forward.claim) {
      return BUSY;
    }
    return this.forwardIs("pending") ? this.settle() : this.found(this.neverRan() ? "never_ran" : "unknown");
  }

  private async onCompensation(undo: Undo): Promise<Answer | Later> {
    const { calls, forgotten } = this.record;
    const { forward } = this;
    const begun = calls.length > 1;
    this.close();
    if (forgotten && !begun && (undo.output === undefined || this.now() - undo.first_sent > MEMORY_MS)) {
      return FORGOTTEN;
    }
    if (undo.output !== undefined) {
      remember(forward, { outcome: "succeeded", output: undo.output }, 0);
    }
    const run = calls[undo.run];
    if (run?.answer?.outcome === "succeeded") {
      return this.stored(run);
    }
    if (calls.some((call) => call?.answer?.finding === "undone")) {
      return this.found("undone");
    }
    if (run) {
      return this.continueRun(run, undo);
    }
    if (begun && calls[undo.run - 1]?.answer?.finding !== "nothing_found") {
      return problem("retry", "unavailable", "the run before has not ended with nothing found");
    }
    if (forward.claim) {
      return BUSY;
    }
    if (this.neverRan()) {
      return this.found("never_ran");
    }
    if (this.forwardIs("pending") && this.now() <= this.command.deadline) {
      return this.settle();
    }
    if (undo.resolve && !begun && forward.unknown && (!forward.answer || forward.answer.error?.code === "key_expired")) {
      if (this.keyExpired(this.command.first_sent)) {
        return KEY_EXPIRED;
      }
      delete forward.answer;
      return this.settle();
    }
    const fresh = { round: undo.round ?? 0, blind: undo.blind || !this.forwardIs("succeeded"), stillPending: this.forwardIs("pending") };
    calls[undo.run] = fresh;
    return this.advance(fresh, undo.first_sent);
  }

  private async continueRun(run: Call, undo: Undo): Promise<Answer | Later> {
    if ((undo.round ?? 0) < run.round) {
      return REFUSED;
    }
    if (run.claim) {
      return { nakMs: run.claim.until - this.now() };
    }
    beginRound(run, undo.round ?? 0);
    return this.advance(run, undo.first_sent);
  }

  private keyExpired(firstSent: number): boolean {
    return !this.command.force && this.now() - firstSent > KEY_TTL_MS;
  }

  private stored(call: Call): Answer {
    const answer = call.answer ?? BUSY;
    const unknown_attempt = answer.outcome === "declined" && call.unknown;
    return { ...answer, output: this.forward.answer?.output, unknown_attempt, blind: call.blind, still_pending: call.stillPending };
  }

  private async advance(call: Call, firstSent: number): Promise<Answer | Later> {
    const poll = this.command.poll ?? 0;
    if (!call.answer && call.unknown && this.keyExpired(firstSent)) {
      call.answer = KEY_EXPIRED;
    }
    if (ended(call) || (call.answer && poll <= (call.poll ?? 0))) {
      return this.stored(call);
    }
    return this.runHandler(call, poll);
  }

  private async settle(): Promise<Answer | Later> {
    const reply = await this.runHandler(this.forward, this.forward.poll);
    if (ended(this.forward)) {
      return this.decide();
    }
    return "nakMs" in reply ? reply : { outcome: reply.outcome, error: reply.error, delay_ms: reply.delay_ms };
  }

  private async runHandler(call: Call, poll: number | undefined): Promise<Answer | Later> {
    const index = this.record.calls.indexOf(call);
    const token = randomUUID();
    call.claim = { token, until: this.now() + CLAIM_MS };
    await this.slot.save(this.record);

    const renewal = setInterval(() => void this.renew(index, token).catch(console.error), CLAIM_MS / 4);
    const answer = await this.invoke(call).catch((error: unknown) => problem("retry", "error", String(error)));
    clearInterval(renewal);

    const certain = answer.outcome === "succeeded" && answer.finding !== "nothing_found";
    let kept: Call | undefined;
    this.record = await this.slot.change((record) => {
      const latest = record.calls[index];
      kept = latest && (certain || latest.claim?.token === token) ? latest : undefined;
      if (kept?.claim?.token === token) {
        delete kept.claim;
      }
      if (kept) {
        remember(kept, answer, poll);
      }
    });
    if (!kept) {
      return { nakMs: 500 };
    }
    return answer.outcome === "retry" && !ended(kept) ? answer : this.stored(kept);
  }

  private async renew(index: number, token: string): Promise<void> {
    await new Slot(this.bucket, this.command).change((record) => {
      const claim = record.calls[index]?.claim;
      if (claim?.token === token) {
        claim.until = this.now() + CLAIM_MS;
      }
    });
  }

  private async invoke(call: Call): Promise<Answer> {
    const { action, command } = this;
    if (command.undo && call !== this.forward) {
      return action.undo(command, command.undo, call.blind ? undefined : this.forward.answer?.output, call.answer?.state);
    }
    const answer = await action.do(command, call.answer?.state);
    return answer.outcome === "succeeded" ? { ...answer, output: answer.output ?? null } : answer;
  }
}
