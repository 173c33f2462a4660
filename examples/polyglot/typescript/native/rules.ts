// The guard's rules from docs/protocol.md, in its order. They edit a record and say what to do, and do no I/O.
import type { Message, Reply, Undo } from "./protocol.js";
import { type Call, memoryMs, recordVersion, type StepRecord } from "./records.js";

const keyTtlMs = 24 * 3600_000;

/** Answer, have the message delivered again, or run a call's handler. */
export type Decision = { reply: Reply } | { nakMs: number } | { run: Call; settling?: boolean };

const refused: Decision = { reply: { outcome: "refused" } };
const busy: Decision = { reply: { outcome: "pending", delay_ms: 1000 } };
const keyExpired = failure("failed", "key_expired", "the provider may have forgotten the key");

export function failure(outcome: Reply["outcome"], code: string, message: string): Reply {
  return { outcome, error: { code, message } };
}

export function blankRecord(message: Message, now: number): StepRecord {
  const { instance, first_sent } = message;
  return { version: recordVersion, instance, forgotten: now - first_sent > memoryMs, forward: { round: 0 }, runs: {} };
}

export function decide(record: StepRecord, message: Message, now: number): Decision {
  const { undo } = message;
  if (record.instance !== message.instance) {
    if (undo?.output !== undefined || now - message.first_sent > memoryMs) return forgotten(message);
    if (message.phase !== "do") return found("never_ran");
    return { reply: failure("declined", "id_reused", "an earlier saga had this id") };
  }
  for (const call of [record.forward, ...Object.values(record.runs)]) {
    if (call?.claim && call.claim.ends <= now) {
      delete call.claim;
      if (!call.reply) call.unknown = true;
    }
  }
  if (undo) return compensation(record, message, undo, now);
  return message.phase === "do" ? command(record, message, now) : voiding(record, message);
}

/** Stores a handler's answer. It returns false if the answer must not be reported, since the claim was lost. */
export function finish(call: Call, token: string, answer: Reply, poll: number | undefined): boolean {
  if (call.claim?.token === token) delete call.claim;
  else if (answer.outcome !== "succeeded" || answer.finding === "nothing_found") return false;

  if (succeeded(call)) {
    if (answer.finding === "undone") call.reply = answer;
  } else if (answer.outcome === "retry") {
    if (!call.reply) call.unknown = true;
  } else {
    if (answer.outcome === "failed") call.unknown = true;
    call.reply = answer;
    call.poll = poll;
  }
  return true;
}

/** Adds to a call's reply what the record knows besides. */
export function report(record: StepRecord, call: Call, reply: Reply): Reply {
  const full = { ...reply, unknown_attempt: reply.outcome === "declined" ? call.unknown : undefined };
  if (call === record.forward) return full;
  const output = reply.outcome === "succeeded" ? record.forward.reply?.output : undefined;
  return { ...full, output, blind: call.blind, still_pending: call.stillPending };
}

function command(record: StepRecord, message: Message, now: number): Decision {
  const call = record.forward;
  const higher = message.round > call.round;
  if (record.closed === "undo" || message.round < call.round || (record.closed && !higher)) return refused;
  if (record.forgotten) return forgotten(message);
  if (call.claim && !succeeded(call)) return { nakMs: call.claim.ends - now };
  if (higher) {
    delete record.closed;
    beginRound(call, message.round);
  }
  return advance(record, call, message, now - message.first_sent);
}

function voiding(record: StepRecord, message: Message): Decision {
  const call = record.forward;
  if (message.round < call.round) return refused;
  call.round = message.round;
  record.closed ??= "void";
  if (succeeded(call)) return { reply: { outcome: "succeeded", finding: "succeeded", output: call.reply?.output } };
  if (call.claim) return busy;
  if (pending(call)) return { run: call, settling: true };
  return found(neverRan(record) ? "never_ran" : "unknown");
}

function compensation(record: StepRecord, message: Message, undo: Undo, now: number): Decision {
  const { forward, runs } = record;
  record.closed = "undo";
  const certain = undo.output !== undefined && now - undo.first_sent <= memoryMs;
  if (record.forgotten && !hasRuns(record) && !certain) return forgotten(message);
  if (undo.output !== undefined && !succeeded(forward)) forward.reply = { outcome: "succeeded", output: undo.output };

  let run = runs[undo.run];
  const done = run && succeeded(run) ? run : Object.values(runs).find((other) => other?.reply?.finding === "undone");
  if (done?.reply) return { reply: report(record, done, done.reply) };
  if (run) {
    if (undo.round < run.round) return refused;
    if (run.claim) return { nakMs: run.claim.ends - now };
    if (undo.round > run.round) beginRound(run, undo.round);
    return advance(record, run, message, now - undo.first_sent);
  }
  if (hasRuns(record) && runs[undo.run - 1]?.reply?.finding !== "nothing_found") {
    return { reply: failure("retry", "unavailable", "the run before this one has not ended") };
  }
  if (forward.claim) return busy;
  if (neverRan(record)) return found("never_ran");
  if (pending(forward) && now <= message.deadline) return { run: forward, settling: true };
  const unsettled = forward.unknown && (!forward.reply || forward.reply.error?.code === "key_expired");
  if (undo.resolve && !hasRuns(record) && unsettled) {
    if (now - message.first_sent > keyTtlMs && !message.force) return { reply: keyExpired };
    delete forward.reply;
    return { run: forward, settling: true };
  }
  run = { round: undo.round, blind: undo.blind === true || !succeeded(forward), stillPending: pending(forward) };
  runs[undo.run] = run;
  return advance(record, run, message, now - undo.first_sent);
}

function advance(record: StepRecord, call: Call, message: Message, keyAgeMs: number): Decision {
  if (!call.reply && call.unknown && keyAgeMs > keyTtlMs && !message.force) call.reply = keyExpired;
  const pollAgain = pending(call) && (call.poll === undefined || call.poll < message.poll);
  return call.reply && !pollAgain ? { reply: report(record, call, call.reply) } : { run: call };
}

function beginRound(call: Call, round: number): void {
  call.round = round;
  delete call.poll;
  if (!succeeded(call) && !pending(call)) delete call.reply;
}

function forgotten(message: Message): Decision {
  if (message.phase === "void") return found("unknown");
  return { reply: failure("failed", "guard_expired", "the guard no longer remembers this step") };
}

function found(finding: Reply["finding"]): Decision {
  return { reply: { outcome: "succeeded", finding } };
}

const succeeded = (call: Call): boolean => call.reply?.outcome === "succeeded";
const pending = (call: Call): boolean => call.reply?.outcome === "pending";
const neverRan = ({ forgotten, forward }: StepRecord): boolean =>
  !forgotten && !forward.claim && !forward.unknown && !succeeded(forward) && !pending(forward);
const hasRuns = (record: StepRecord): boolean => Object.keys(record.runs).length > 0;
