// A participant that speaks NATS itself, with no bridge. Usage: node dist/native/main.js [NATS_URL]
import { connect } from "@nats-io/transport-node";
import type { Handler } from "./guard.js";
import { object } from "./json.js";
import { serve } from "./serve.js";

const tables = new Map<string, number>();
let nextTable = 1;

const book: Handler = ({ key, input }) => {
  const table = tables.get(key) ?? nextTable++;
  tables.set(key, table);
  console.log(`book ${table}`);
  return { outcome: "succeeded", output: object({ table }, { party: input }) };
};

const release: Handler = ({ stepKey }) => {
  console.log(`release ${tables.get(stepKey) ?? "nothing"}`);
  return { outcome: "succeeded", finding: tables.delete(stepKey) ? "undone" : "nothing_found" };
};

const connection = await connect({ servers: process.argv[2] ?? "127.0.0.1:4222", maxReconnectAttempts: -1 });
await serve(connection, "default", "tables", {
  actions: new Map([["book", book]]),
  compensations: new Map([["release", release]]),
});
