// Takes a service's messages from the journal, and publishes the guard's answers.
import { AckPolicy, JetStreamApiCodes, JetStreamApiError, type JetStreamManager, jetstreamManager, type JsMsg } from "@nats-io/jetstream";
import { headers, nanos, type NatsConnection } from "@nats-io/transport-node";
import { Guard, type Handlers } from "./guard.js";
import { decode, encode, type Message } from "./protocol.js";
import { Records } from "./records.js";

const workers = 16;
const ackWaitMs = 10_000;

/** Serves until the connection closes. A coordinator must have made the journal. */
export async function serve(connection: NatsConnection, namespace: string, service: string, handlers: Handlers): Promise<void> {
  const manager = await jetstreamManager(connection);
  const js = manager.jetstream();
  const journal = `SAGAJET_${namespace}`;
  const durable = `service_${service}`;

  const { config } = await manager.streams.info(journal);
  const now = await serverClock(manager, journal);
  const records = await Records.open(connection, `sagajet_${namespace}_guard_${service}`, config.num_replicas);
  const guard = new Guard(records, handlers, now);

  const consumer = await js.consumers.get(journal, durable).catch(async (error: unknown) => {
    if (!(error instanceof JetStreamApiError && error.code === JetStreamApiCodes.ConsumerNotFound)) throw error;
    await manager.consumers.add(journal, {
      durable_name: durable,
      filter_subject: `sagajet.${namespace}.cmd.${service}`,
      ack_policy: AckPolicy.Explicit,
      ack_wait: nanos(ackWaitMs),
      max_ack_pending: -1,
    });
    return js.consumers.get(journal, durable);
  });

  async function answer(delivery: JsMsg): Promise<void> {
    const message = read(delivery);
    if (!message || (message.expires && message.expires <= now())) return delivery.ack();
    const verdict = await guard.handle(message);
    if ("nakMs" in verdict) return delivery.nak(verdict.nakMs);
    const structured = headers();
    structured.set("Content-Type", "application/cloudevents+json");
    const subject = `sagajet.${namespace}.in.${message.partition}.result.${service}`;
    await js.publish(subject, encode(service, message, verdict.reply), { headers: structured });
    delivery.ack();
  }

  // Each worker pulls one message at a time, so none is taken that there is no room for.
  async function work(): Promise<void> {
    while (!connection.isClosed()) {
      let progress: NodeJS.Timeout | undefined;
      try {
        const delivery = await consumer.next({ expires: ackWaitMs });
        if (!delivery) continue;
        progress = setInterval(() => delivery.working(), ackWaitMs / 3);
        await answer(delivery);
      } catch (error) {
        console.error(`will try again: ${String(error)}`);
        await new Promise((resolve) => setTimeout(resolve, 1000));
      } finally {
        clearInterval(progress);
      }
    }
  }
  console.log(`serving ${service}`);
  await Promise.all(Array.from({ length: workers }, work));
}

async function serverClock(manager: JetStreamManager, journal: string): Promise<() => number> {
  const measure = async (): Promise<number> => Date.parse((await manager.streams.info(journal)).ts ?? "") - performance.now();
  let offset = await measure();
  setInterval(() => void measure().then((measured) => (offset = measured), console.error), 60_000).unref();
  return () => Math.round(offset + performance.now());
}

function read(delivery: JsMsg): Message | undefined {
  try {
    return decode(delivery.string());
  } catch (error) {
    console.error(`dropping message ${delivery.seq}: ${String(error)}`);
    return undefined;
  }
}
