// The guard: it applies the rules to a step's record, and runs a handler under a claim when they say so.
import { randomUUID } from "node:crypto";
import type { Json } from "./json.js";
import type { Message, Reply } from "./protocol.js";
import type { Call, Records, StepRecord } from "./records.js";
import { blankRecord, decide, failure, finish, report } from "./rules.js";

const claimMs = 8000;
const renewMs = 2000;
const maxOutputBytes = 256 * 1024;

export interface Request {
  /** The idempotency key of this call. */
  key: string;
  /** The idempotency key of the step, by which a compensation finds the effect. */
  stepKey: string;
  input: Json;
  /** The step's output, for a compensation that is not blind. */
  output?: Json;
  /** The state of this call's last `pending` answer. */
  state?: Json;
}

/** An action succeeds with an `output`, and a compensation with the `finding` undone or nothing_found. */
export type Handler = (request: Request) => Reply | Promise<Reply>;

export interface Handlers {
  actions: Map<string, Handler>;
  compensations: Map<string, Handler>;
}

export type Verdict = { reply: Reply } | { nakMs: number };

export class Guard {
  constructor(
    private readonly records: Records,
    private readonly handlers: Handlers,
    private readonly now: () => number,
  ) {}

  async handle(message: Message): Promise<Verdict> {
    const action = this.handlers.actions.get(message.action);
    const compensation = message.undo ? this.handlers.compensations.get(message.undo.action) : action;
    if (!action || !compensation) {
      return { reply: failure("retry", "unknown_action", `no action ${action ? message.undo?.action : message.action}`) };
    }
    try {
      return await this.apply(message, action, compensation);
    } catch (error) {
      return { reply: failure("retry", "unavailable", `the guard's store: ${String(error)}`) };
    }
  }

  private async apply(message: Message, action: Handler, compensation: Handler): Promise<Verdict> {
    const token = randomUUID();
    const decision = await this.update(message, (record) => {
      const decided = decide(record, message, this.now());
      if (!("run" in decided)) return decided;
      decided.run.claim = { token, ends: this.now() + claimMs };
      return { ...decided, forward: record.forward };
    });
    if (!("run" in decision)) return decision;

    const { run, forward, settling } = decision;
    const undo = run === forward ? undefined : message.undo;
    const callOf = (record: StepRecord): Call | undefined => (undo ? record.runs[undo.run] : record.forward);
    const request = {
      key: (undo ?? message).key,
      stepKey: message.key,
      input: undo?.with ?? message.input,
      output: undo && !run.blind ? forward.reply?.output : undefined,
      state: run.reply?.state,
    };

    const renewal = setInterval(() => {
      this.update(message, (record) => {
        const claim = callOf(record)?.claim;
        if (claim?.token === token) claim.ends = this.now() + claimMs;
      }).catch((error) => console.error(`cannot renew the claim on ${request.key}: ${String(error)}`));
    }, renewMs);
    const answer = await invoke(undo ? compensation : action, request);
    clearInterval(renewal);

    const reply = await this.update(message, (record) => {
      const call = callOf(record);
      if (!call || !finish(call, token, answer, settling ? call.poll : message.poll)) return undefined;
      return report(record, call, call.reply?.outcome === "succeeded" ? call.reply : answer);
    });
    if (!reply) return { nakMs: renewMs };
    if (!settling) return { reply };
    if (reply.outcome === "retry" || reply.outcome === "pending") return { reply: { ...reply, state: undefined } };
    return this.apply(message, action, compensation);
  }

  private update<T>(message: Message, change: (record: StepRecord) => T): Promise<T> {
    return this.records.update(message, blankRecord(message, this.now()), change);
  }
}

async function invoke(handler: Handler, request: Request): Promise<Reply> {
  try {
    const answer = await handler(request);
    if (answer.outcome === "succeeded" && !answer.finding) answer.output ??= "null";
    if (Buffer.byteLength(answer.output ?? "") <= maxOutputBytes) return answer;
    return failure("failed", "output_too_large", `the output is past ${maxOutputBytes} bytes`);
  } catch (error) {
    return failure("retry", "error", String(error).slice(0, 1000));
  }
}
