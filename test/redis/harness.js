import { randomUUID } from 'node:crypto';
import { setTimeout as sleep } from 'node:timers/promises';
import { createLimiter, fixedWindow, slidingLog } from 'headgate';
import { redisStore } from 'headgate/redis';
import { test as base } from 'vitest';
import { clientNamed } from '../support/clients.js';
import { startRedis } from '../support/redis-server.js';
import { startProxy } from '../support/tcp-proxy.js';
import { until } from '../support/until.js';

/** A timeout that no load on the test machine reaches, for tests that are not about timeouts. */
export const PATIENT = { timeout: 30_000 };

/** Options that make a client as patient: Glide has a timeout of its own, of 250 ms. */
export const patiently = (name) => (name.startsWith('Glide') ? { requestTimeout: PATIENT.timeout } : {});

/** Adds `own(thing)`, which stops a server or closes a client after the test, and helpers that use it. */
export const test = base.extend({
  // biome-ignore lint/correctness/noEmptyPattern: vitest reads a fixture's needs from this pattern.
  own: async ({}, use) => {
    const things = [];
    await use(async (starting) => {
      const thing = await starting;
      things.unshift(thing);
      return thing;
    });
    for (const thing of things) await (thing.stop ?? thing.close)();
  },
  server: async ({ own }, use) => use(await own(startRedis())),
  proxy: async ({ own, server }, use) => use(await own(startProxy(server))),
  connect: ({ own }, use) =>
    use(async (name, server, options) => (await own(clientNamed(name).connect(server, options))).client),
  client: async ({ connect, server }, use) => use(await connect('ioredis 6', server)),
});

/** Makes an ioredis client deliver every script call twice, as it does after a lost reply, and give the second reply. */
export function sendingTwice(client) {
  for (const method of ['eval', 'evalsha']) {
    const send = client[method].bind(client);
    client[method] = async (...args) => (await Promise.all([send(...args), send(...args)]))[1];
  }
  return client;
}

export const freshPrefix = () => `t${randomUUID().slice(0, 8)}`;

/** A window that no test lives to see the end of. */
export const hourly = (limit) => fixedWindow({ limit, per: '1h', align: 'first-call' });

export const times = (count, make) => Promise.all(Array.from({ length: count }, (_, index) => make(index)));

export const countAllowed = (decisions) => decisions.filter((decision) => decision.allowed).length;

/** A limiter named `api` on a patient store, which rejects rather than hide a store error. */
export function limiterOn(client, options, storeOptions) {
  const store = redisStore({ client, ...PATIENT, ...storeOptions });
  return createLimiter({ name: 'api', store, onStoreError: 'throw', ...options });
}

/** Collects a limiter's outage events, which also keeps its warning off the console. */
export function watch(limiter) {
  const seen = { events: [], errors: [] };
  limiter.on('degraded', (error) => {
    seen.events.push('degraded');
    seen.errors.push(error);
  });
  limiter.on('recovered', () => seen.events.push('recovered'));
  return seen;
}

export const untilOnRedis = (limiter, key = 'probe') =>
  until('calls are decided by Redis', async () => !(await limiter.tryConsume(key)).degraded, 40_000);

/** How many scripts a server has been asked to run. */
export async function scriptCalls(server) {
  const stats = await server.command('INFO', 'commandstats');
  return [...stats.matchAll(/cmdstat_eval(?:sha)?:calls=(\d+)/g)].reduce((sum, [, calls]) => sum + Number(calls), 0);
}

/** How many writes a server has made. */
export async function writes(server) {
  return Number(/rdb_changes_since_last_save:(\d+)/.exec(await server.command('INFO', 'persistence'))[1]);
}

/** The names of a limiter's records, which leaves out receipts. */
export async function recordKeys(server, name = 'api') {
  return (await server.command('KEYS', `*}:${name}:*`)).sort();
}

/** Makes calls that each write a label of their own to a log, so that Redis shows how often each was charged. */
export class Ledger {
  #count = 0;
  #calls = [];

  constructor(client, { timeout = 500, ...storeOptions } = {}) {
    this.timeoutMs = timeout;
    const limits = slidingLog({ limit: 1e9, per: '1h' });
    this.limiter = limiterOn(client, { limits, onStoreError: 'local' }, { timeout, ...storeOptions });
    this.seen = watch(this.limiter);
  }

  async call(key = 'user', cost = 1) {
    const label = `call ${this.#count++}`;
    const { allowed, degraded } = await this.limiter.tryConsume(key, { label, cost });
    const call = { key, label, allowed, degraded };
    this.#calls.push(call);
    return call;
  }

  /** Waits until the deadline of every call that has been answered is past. */
  outwaitDeadlines() {
    return sleep(this.timeoutMs + 100);
  }

  /** How many times Redis holds a charge for each of `calls`. */
  async charges(calls) {
    const counts = new Map();
    for (const key of new Set(calls.map((call) => call.key))) {
      const entries = await until('the log can be read', () => this.limiter.history(key));
      for (const { label } of entries) counts.set(label, (counts.get(label) ?? 0) + 1);
    }
    return calls.map(({ label }) => counts.get(label) ?? 0);
  }

  /** The calls so far that were charged twice, or that Redis allowed and does not hold. */
  async mischarged() {
    const calls = [...this.#calls];
    const charges = await this.charges(calls);
    return calls
      .map((call, index) => ({ ...call, charges: charges[index] }))
      .filter((call) => call.charges > 1 || (call.charges === 0 && !call.degraded));
  }
}

/** Calls `work` over and over until `stop()`, which resolves to all that it gave. */
export function keepCalling(work) {
  let isStopped = false;
  const results = [];
  const loop = (async () => {
    while (!isStopped) {
      results.push(await work());
      await sleep(2);
    }
  })();
  return {
    results,
    async stop() {
      isStopped = true;
      await loop;
      return results.flat();
    },
  };
}
