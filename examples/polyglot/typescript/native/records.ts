// The guard's records, in a JetStream bucket.
import { createHash } from "node:crypto";
import { JetStreamApiError } from "@nats-io/jetstream";
import type { KV } from "@nats-io/kv";
import type { Answer, Command, Phase } from "./protocol.js";

export interface Call {
  /** The last answer other than retry, and the poll that got it. */
  answer?: Answer;
  poll?: number;
  unknown?: boolean;
  round: number;
  claim?: { token: string; until: number };
  blind?: boolean;
  stillPending?: boolean;
}

export interface StepRecord {
  version: 1;
  instance: string;
  closed?: Phase;
  forgotten: boolean;
  /** The forward call, then the compensation's runs by number. */
  calls: [Call, ...(Call | null)[]];
}

export class Conflict extends Error {}

const WRONG_REVISION = [10071, 10164];

/** One step's record, as last read or written. */
export class Slot {
  private readonly key: string;
  private revision = 0;
  private stored = "";

  constructor(private readonly bucket: KV, command: Command) {
    this.key = createHash("sha256").update(JSON.stringify([command.saga, command.step])).digest("hex");
  }

  async load(): Promise<StepRecord | undefined> {
    const entry = await this.bucket.get(this.key);
    this.revision = entry?.revision ?? 0;
    this.stored = entry?.string() ?? "";
    const record = this.stored ? (JSON.parse(this.stored) as StepRecord) : undefined;
    if (record && record.version !== 1) {
      throw new Error("a guard record has a newer format");
    }
    return record;
  }

  /** Writes the record if it has changed. Throws Conflict if someone else wrote first. */
  async save(record: StepRecord): Promise<void> {
    const text = JSON.stringify(record);
    if (text === this.stored) {
      return;
    }
    try {
      this.revision = await this.bucket.put(this.key, text, { previousSeq: this.revision });
      this.stored = text;
    } catch (error) {
      throw error instanceof JetStreamApiError && WRONG_REVISION.includes(error.code) ? new Conflict() : error;
    }
  }

  /** Changes the latest record, however often that races. */
  async change(edit: (record: StepRecord) => void): Promise<StepRecord> {
    for (;;) {
      const record = await this.load();
      if (!record) {
        throw new Error("a guard record has vanished");
      }
      edit(record);
      try {
        await this.save(record);
        return record;
      } catch (error) {
        if (!(error instanceof Conflict)) {
          throw error;
        }
      }
    }
  }
}
