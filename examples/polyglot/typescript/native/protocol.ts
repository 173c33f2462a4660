// The messages of docs/protocol.md. JSON.parse rounds large numbers, so this participant is for data that has none.

export type Phase = "do" | "undo" | "void";

export const PHASES: Record<string, Phase | undefined> = {
  "sagajet.command.v1": "do",
  "sagajet.compensate.v1": "undo",
  "sagajet.void.v1": "void",
};

export interface Failure {
  code: string;
  message: string;
  details?: unknown;
}

export interface Undo {
  action: string;
  run: number;
  key: string;
  round?: number;
  first_sent: number;
  output?: unknown;
  with?: unknown;
  blind?: boolean;
  resolve?: boolean;
  cause: Failure;
}

export interface Command {
  saga: string;
  instance: string;
  partition: number;
  step: string;
  action: string;
  key: string;
  input: unknown;
  first_sent: number;
  deadline: number;
  round?: number;
  attempt: number;
  poll?: number;
  expires?: number;
  force?: boolean;
  undo?: Undo;
}

/** A result, without the fields that echo its message. */
export interface Answer {
  outcome: "succeeded" | "declined" | "failed" | "retry" | "pending" | "refused";
  output?: unknown;
  error?: Failure;
  unknown_attempt?: boolean;
  delay_ms?: number;
  state?: unknown;
  finding?: "never_ran" | "undone" | "nothing_found" | "succeeded" | "unknown";
  blind?: boolean;
  still_pending?: boolean;
}

export function problem(outcome: Answer["outcome"], code: string, message: string): Answer {
  return { outcome, error: { code, message } };
}

export function resultOf(phase: Phase, command: Command, answer: Answer): object {
  const { saga, instance, step, attempt, poll, undo } = command;
  return { saga, instance, step, phase, attempt, poll, run: undo?.run, round: (undo ?? command).round, ...answer };
}
