// A participant that speaks NATS itself, with no bridge. Usage: node dist/native/main.js [NATS_URL]
import { connect } from "@nats-io/transport-node";
import type { Action } from "./guard.js";
import { serve } from "./serve.js";

const tables = new Map<string, number>();
let nextTable = 1;

const book: Action = {
  do({ key }) {
    const table = tables.get(key) ?? nextTable++;
    tables.set(key, table);
    console.log(`book ${table}`);
    return { outcome: "succeeded", output: { table } };
  },
  undoName: "release",
  undo({ key }) {
    console.log(`release ${tables.get(key) ?? "nothing"}`);
    return { outcome: "succeeded", finding: tables.delete(key) ? "undone" : "nothing_found" };
  },
};

const nc = await connect({ servers: process.argv[2] ?? "127.0.0.1:4222", maxReconnectAttempts: -1 });
await serve(nc, "default", "tables", new Map([["book", book]]));
