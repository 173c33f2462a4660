// The messages of docs/protocol.md: reading a command, and writing its result.
import { CloudEvent } from "cloudevents";
import { type Json, members, object } from "./json.js";

export type Phase = "do" | "undo" | "void";

export interface Failure {
  code: string;
  message?: string;
}

export interface Undo {
  action: string;
  run: number;
  key: string;
  round: number;
  first_sent: number;
  output?: Json;
  with?: Json;
  blind?: boolean;
  resolve?: boolean;
}

export interface Message {
  phase: Phase;
  trace: { traceparent?: string; tracestate?: string };
  saga: string;
  instance: string;
  partition: number;
  step: string;
  action: string;
  input: Json;
  key: string;
  first_sent: number;
  deadline: number;
  round: number;
  attempt: number;
  poll: number;
  expires?: number;
  force?: boolean;
  undo?: Undo;
}

export interface Reply {
  outcome: "succeeded" | "declined" | "failed" | "retry" | "pending" | "refused";
  finding?: "never_ran" | "undone" | "nothing_found" | "succeeded" | "unknown";
  output?: Json;
  state?: Json;
  error?: Failure;
  delay_ms?: number;
  unknown_attempt?: boolean;
  blind?: boolean;
  still_pending?: boolean;
}

const phases = new Map<string, Phase>([
  ["sagajet.command.v1", "do"],
  ["sagajet.compensate.v1", "undo"],
  ["sagajet.void.v1", "void"],
]);

/** Reads a message, and throws if it is none that a participant can answer. */
export function decode(text: string): Message {
  const event = new CloudEvent<Partial<Message>>(JSON.parse(text) as object);
  const phase = phases.get(event.type);
  const data = event.data ?? {};
  const named = [data.saga, data.instance, data.step, data.action, data.key].every((field) => typeof field === "string");
  if (!phase || !named || (phase === "undo" && !data.undo)) throw new Error(`cannot answer this ${event.type}`);

  const verbatim = members(members(text).get("data") ?? "{}");
  const undo = members(verbatim.get("undo") ?? "{}");
  return {
    ...({ partition: 0, round: 0, poll: 0, ...data } as Message),
    phase,
    trace: { traceparent: event.traceparent as string | undefined, tracestate: event.tracestate as string | undefined },
    input: verbatim.get("input") ?? "null",
    undo:
      phase === "undo" && data.undo
        ? { ...data.undo, round: data.undo.round ?? 0, output: undo.get("output"), with: undo.get("with") }
        : undefined,
  };
}

/** Writes the result that answers a message. */
export function encode(service: string, message: Message, { output, state, ...reply }: Reply): string {
  const { saga, instance, step, phase, attempt, poll, undo } = message;
  const echo = { saga, instance, step, phase, attempt, poll, run: undo?.run, round: (undo ?? message).round };
  const trace = Object.entries(message.trace).filter(([, value]) => value);
  const event = new CloudEvent({ type: "sagajet.result.v1", source: service, ...Object.fromEntries(trace) });
  return object(event, { data: object({ ...echo, ...reply }, { output, state }) });
}
