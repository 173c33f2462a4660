// Starts a saga through the HTTP API, and waits for its end. Usage: node dist/start.js ID SHOP [URL]
interface Saga {
  status?: string;
  error?: { step?: string; code: string; message: string } | null;
}

const ENDED = ["completed", "compensated", "stuck", "abandoned"];

// Asking again with the same id is harmless, and finds the same saga.
async function run(api: string, name: string, id: string, input: unknown): Promise<Saga> {
  for (;;) {
    const response = await fetch(`${api}/v1/sagas?wait=30s`, {
      method: "POST",
      headers: { "Content-Type": "application/json" },
      body: JSON.stringify({ name, id, input }),
    });
    const saga = (await response.json()) as Saga;
    if (!response.ok) {
      throw new Error(`${response.status}: ${saga.error?.message}`);
    }
    if (ENDED.includes(saga.status ?? "")) {
      return saga;
    }
  }
}

const [id, shop, api = "http://127.0.0.1:8080"] = process.argv.slice(2);
if (id === undefined || shop === undefined) {
  console.error("usage: node dist/start.js ID SHOP [URL]");
  process.exit(2);
}
try {
  const { status, error } = await run(api, "dinner", id, { shop });
  console.log(error ? `${status}: step ${error.step}: ${error.code}` : status);
} catch (error) {
  console.error(`cannot start the saga at ${api}: ${String(error)}`);
  process.exit(1);
}
