// Runs examples/llm-gateway under a load, and records what its provider saw.
import { setMaxListeners } from 'node:events';
import { Agent, request } from 'node:http';
import { setTimeout as sleep } from 'node:timers/promises';
import { createLimiter } from 'headgate';
import { redisStore } from 'headgate/redis';
import Redis from 'ioredis';
import { startFleet } from '../examples/llm-gateway/fleet.js';
import { providerLimiter } from '../examples/llm-gateway/provider.js';

export const MAX_TOKENS = 100;
export const FLOODER = 10;
const REPLY_MS = 50;

/** Calls gateways, and notes for each call when it was sent and when the provider accepted it. */
class Callers {
  calls = [];
  // Only with a timeout does an agent drop an idle connection before the server does, which would reset a call.
  #agent = new Agent({ keepAlive: true, timeout: 60_000 });
  #stopping = new AbortController();

  constructor(model) {
    setMaxListeners(0, this.#stopping.signal);
    model.on('accepted', ({ prompt, at, tokens }) => Object.assign(this.calls[Number(prompt)], { at, tokens }));
  }

  /** Resolves when the reply has ended, or the run has. */
  send(url, tenant, priority = 'interactive') {
    const prompt = String(this.calls.length).padStart(38);
    const call = { tenant, priority, prompt, sentAt: performance.now() };
    this.calls.push(call);
    const body = JSON.stringify({ prompt, max_tokens: MAX_TOKENS });
    const headers = { 'x-api-key': `key-${tenant}`, 'x-priority': priority, 'content-type': 'application/json' };
    const { signal } = this.#stopping;
    return new Promise((resolve) => {
      request(`${url}/chat`, { method: 'POST', headers, agent: this.#agent, signal }, (response) => {
        call.status = response.statusCode;
        response.on('error', resolve).on('end', resolve).resume();
      })
        .on('error', (error) => resolve(signal.aborted || Object.assign(call, { status: error.code })))
        .end(body);
    });
  }

  /** Sends evenly until `endAt`, whether or not earlier calls have been answered. Gives their promises. */
  async atRate({ perSecond, endAt, phase = 0 }, ...call) {
    const replies = [];
    for (let dueAt = performance.now() + (phase * 1000) / perSecond; dueAt < endAt; dueAt += 1000 / perSecond) {
      if (dueAt > performance.now()) await sleep(dueAt - performance.now());
      replies.push(this.send(...call));
    }
    return replies;
  }

  stop() {
    this.#stopping.abort();
    this.#agent.destroy();
  }
}

/** Gives `drive` the gateways' URLs and their callers. Returns its result, with `refused` and `countedTokens`. */
export async function underLoad(redis, fleetOptions, drive) {
  await redis.command('flushall');
  const client = new Redis(redis.url);
  const store = redisStore({ client, timeout: '5s' });
  // With the tenants' own limits lifted, only the sharing of the provider protects one from another.
  const tenants = createLimiter({ name: 'chat', limits: '1/s', store });
  for (let tenant = 1; tenant <= 10; tenant++) await tenants.setLimits(`tenant-${tenant}`, 'unlimited');

  let replies = 0;
  const fleet = await startFleet({
    redisUrl: redis.url,
    replyTokens: () => 10 + ((replies++ * 37) % 61),
    think: () => sleep(REPLY_MS),
    ...fleetOptions,
  });
  let refused = 0;
  const callers = new Callers(fleet.model.on('refused', () => refused++));
  try {
    // A process's first calls load its HTTP client and connect.
    await Promise.all(fleet.urls.flatMap((url) => [1, 2].map((tenant) => callers.send(url, tenant, 'warm-up'))));
    const result = await drive(fleet.urls, callers);
    // A flood's backlog can outgrow `maxWait`. Nobody else may be turned away for it.
    const isShed = ({ tenant, status }) => tenant === FLOODER && status === 503;
    const failed = callers.calls.find((call) => (call.status ?? 200) !== 200 && !isShed(call));
    if (failed) throw new Error(`A call of tenant ${failed.tenant} ended with ${failed.status}.`);
    const { limits } = await providerLimiter(store, fleetOptions.allowance).peek('chat');
    const countedTokens = limits.find(({ name }) => name === 'tokensPerDay').used;
    return { ...result, calls: callers.calls, refused, countedTokens };
  } finally {
    callers.stop();
    await fleet.stop();
    client.disconnect();
  }
}
