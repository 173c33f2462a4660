// A bank behind the HTTP bridge. It knows nothing of NATS. Usage: node dist/bank.js [PORT]
import { createServer, type IncomingMessage } from "node:http";
import type { AddressInfo } from "node:net";
import { json } from "node:stream/consumers";

const OPENING_CENTS = 10_000;

// Money is in whole cents, since JSON.parse would round a decimal or a 64-bit number.
interface Debit {
  account: string;
  cents: number;
}

interface Reply {
  status: number;
  body: unknown;
}

const balances = new Map<string, number>();
const debits = new Map<string, Debit>();
// A real bank keeps these in its database, and writes them in the same transaction as the balances.
const replies = new Map<string, Reply>();

function balanceOf(account: string): number {
  return balances.get(account) ?? OPENING_CENTS;
}

function debit(key: string, body: unknown): Reply {
  const { account, cents } = (body ?? {}) as Partial<Debit>;
  if (typeof account !== "string" || cents === undefined || !Number.isSafeInteger(cents) || cents <= 0) {
    return { status: 400, body: { code: "bad_input", message: "a debit needs an account, and whole cents above zero" } };
  }
  if (cents > balanceOf(account)) {
    return { status: 402, body: { code: "insufficient_funds", message: "the balance is too low", details: { cents: balanceOf(account) } } };
  }
  balances.set(account, balanceOf(account) - cents);
  debits.set(key, { account, cents });
  console.log(`debit ${account} ${cents}`);
  return { status: 200, body: { account, cents } };
}

// The refund finds its debit by key, so it needs no output, and works when it is blind.
function refund(_key: string, body: unknown): Reply {
  const { key = "" } = (body ?? {}) as { key?: string };
  const found = debits.get(key);
  if (found) {
    debits.delete(key);
    balances.set(found.account, balanceOf(found.account) + found.cents);
    console.log(`refund ${found.account} ${found.cents}`);
  }
  return { status: 200, body: { undone: found !== undefined } };
}

const actions = new Map([["/debit", debit], ["/refund", refund]]);

async function answer(request: IncomingMessage): Promise<Reply> {
  const action = request.method === "POST" ? actions.get(request.url ?? "") : undefined;
  const key = request.headers["idempotency-key"];
  if (!action || typeof key !== "string") {
    return { status: 404, body: { message: "POST /debit or /refund, with an Idempotency-Key" } };
  }
  const body = await json(request);
  const reply = replies.get(key) ?? action(key, body);
  replies.set(key, reply);
  return reply;
}

const server = createServer((request, response) => {
  void answer(request)
    .catch((): Reply => ({ status: 400, body: { code: "bad_input", message: "the body is not JSON" } }))
    .then(({ status, body }) => response.writeHead(status, { "Content-Type": "application/json" }).end(JSON.stringify(body)));
});
server.listen(Number(process.argv[2] ?? 8082), "127.0.0.1", () => {
  console.log(`listening on http://127.0.0.1:${(server.address() as AddressInfo).port}`);
});
