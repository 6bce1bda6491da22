// Serves the app on Bun or Deno.
import { createHandler } from './app.js';

const { Bun, Deno } = globalThis;
const { port, upstash } = JSON.parse((Deno?.args ?? Bun.argv).at(-1));
const handler = createHandler(upstash);
const fetch = (request) => handler(request);

if (Deno) Deno.serve({ hostname: '127.0.0.1', port, onListen() {} }, fetch);
else Bun.serve({ hostname: '127.0.0.1', port, fetch });
