// The guard's records, in a JetStream bucket.
import { createHash } from "node:crypto";
import { JetStreamApiCodes, JetStreamApiError } from "@nats-io/jetstream";
import { type KV, Kvm } from "@nats-io/kv";
import type { NatsConnection } from "@nats-io/transport-node";
import type { Message, Phase, Reply } from "./protocol.js";

export const recordVersion = 1;
export const memoryMs = 30 * 24 * 3600_000;

/** The forward call, or one run of the compensation. */
export interface Call {
  round: number;
  /** The last answer other than a retry. */
  reply?: Reply;
  /** The poll that got the reply. */
  poll?: number;
  unknown?: boolean;
  claim?: { token: string; ends: number };
  blind?: boolean;
  stillPending?: boolean;
}

export interface StepRecord {
  version: number;
  instance: string;
  closed?: Phase;
  forgotten?: boolean;
  forward: Call;
  runs: Partial<Record<number, Call>>;
}

export class Records {
  private constructor(private readonly bucket: KV) {}

  static async open(connection: NatsConnection, name: string, replicas: number): Promise<Records> {
    // A direct get may come from a replica that is behind.
    return new Records(await new Kvm(connection).create(name, { ttl: memoryMs, replicas, allow_direct: false }));
  }

  /** Lets `change` edit a step's record, or `blank` if it has none, and stores it. A write that loses starts over. */
  async update<T>(message: Message, blank: StepRecord, change: (record: StepRecord) => T): Promise<T> {
    const key = createHash("sha256").update(JSON.stringify([message.saga, message.step])).digest("hex");
    for (;;) {
      const entry = await this.bucket.get(key);
      const before = entry?.operation === "PUT" ? entry.string() : undefined;
      const record = before ? (JSON.parse(before) as StepRecord) : structuredClone(blank);
      if (record.version !== recordVersion) throw new Error("a record has another format");
      const result = change(record);
      const after = JSON.stringify(record);
      try {
        if (after !== before) await this.bucket.put(key, after, { previousSeq: entry?.revision ?? 0 });
        return result;
      } catch (error) {
        if (!lostTheRace(error)) throw error;
      }
    }
  }
}

function lostTheRace(error: unknown): boolean {
  const codes: number[] = [JetStreamApiCodes.StreamWrongLastSequence, JetStreamApiCodes.StreamWrongLastSequenceUnknown];
  return error instanceof JetStreamApiError && codes.includes(error.code);
}
