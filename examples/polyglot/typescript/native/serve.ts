// Receives a service's messages from the journal, and answers them.
import { randomUUID } from "node:crypto";
import { AckPolicy, jetstream, jetstreamManager, type Consumer, type JsMsg } from "@nats-io/jetstream";
import { Kvm } from "@nats-io/kv";
import { headers, nanos, type NatsConnection } from "@nats-io/transport-node";
import { CloudEvent } from "cloudevents";
import { Guard, MEMORY_MS, type Action, type Later } from "./guard.js";
import { PHASES, problem, resultOf, type Answer, type Command, type Phase } from "./protocol.js";

const CONCURRENCY = 8;

interface Message {
  phase: Phase;
  command: Command;
  trace: Record<string, unknown>;
}

function read(msg: JsMsg): Message | undefined {
  try {
    const event = new CloudEvent<Command>(msg.json());
    const phase = PHASES[event.type];
    const trace = Object.fromEntries(Object.entries(event).filter(([name]) => name === "traceparent" || name === "tracestate"));
    return phase && event.data && (phase === "undo") === "undo" in event.data ? { phase, command: event.data, trace } : undefined;
  } catch {
    return undefined;
  }
}

async function serverClock(consumer: Consumer): Promise<() => number> {
  let offset = 0;
  const observe = async (): Promise<void> => {
    offset = Date.parse((await consumer.info()).ts ?? "") - performance.now();
  };
  await observe();
  setInterval(() => void observe().catch(console.error), 30_000).unref();
  return () => Math.round(offset + performance.now());
}

/** Serves the actions for as long as the connection lasts. A coordinator must have made the journal. */
export async function serve(nc: NatsConnection, namespace: string, service: string, actions: Map<string, Action>): Promise<void> {
  const [journal, name, prefix] = [`SAGAJET_${namespace}`, `service_${service}`, `sagajet.${namespace}`];
  const js = jetstream(nc);
  const consumer = await js.consumers.get(journal, name).catch(async () => {
    await (await jetstreamManager(nc)).consumers.add(journal, {
      durable_name: name, filter_subject: `${prefix}.cmd.${service}`,
      ack_policy: AckPolicy.Explicit, ack_wait: nanos(10_000), max_ack_pending: -1,
    });
    return js.consumers.get(journal, name);
  });
  const bucket = await new Kvm(nc).create(`guard_${namespace}_${service}`, { history: 1, ttl: MEMORY_MS, allow_direct: false });
  const now = await serverClock(consumer);

  async function decide({ phase, command }: Message): Promise<Answer | Later> {
    const action = actions.get(command.action);
    if (!action || (command.undo && command.undo.action !== action.undoName)) {
      return problem("retry", "unknown_action", "the service has no such action");
    }
    return new Guard(bucket, now, action, phase, command).handle();
  }

  async function handle(msg: JsMsg): Promise<void> {
    const message = read(msg);
    if (!message || now() > (message.command.expires ?? Infinity)) {
      return msg.ack();
    }
    const reply = await decide(message);
    if ("nakMs" in reply) {
      return msg.nak(Math.max(reply.nakMs, 1));
    }
    const { phase, command, trace } = message;
    const result = new CloudEvent({ id: randomUUID(), source: service, type: "sagajet.result.v1", data: resultOf(phase, command, reply), ...trace });
    const header = headers();
    header.set("Content-Type", "application/cloudevents+json");
    await js.publish(`${prefix}.in.${command.partition}.result.${service}`, JSON.stringify(result), { headers: header });
    msg.ack();
  }

  async function work(): Promise<void> {
    while (!nc.isClosed()) {
      let keepAlive: NodeJS.Timeout | undefined;
      try {
        const msg = await consumer.next({ expires: 5_000 });
        if (msg) {
          keepAlive = setInterval(() => msg.working(), 2_000);
          await handle(msg);
        }
      } catch (error) {
        console.error(error); // a message that was not acknowledged comes again
        await new Promise((resume) => setTimeout(resume, 1_000));
      } finally {
        clearInterval(keepAlive);
      }
    }
  }

  console.log(`serving ${service}`);
  await Promise.all(Array.from({ length: CONCURRENCY }, work));
}
