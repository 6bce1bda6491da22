// A worker's permits: each is held for a while, and then settled, refunded or released.
import { setTimeout as sleep } from 'node:timers/promises';
import { tryAcquireAll } from 'headgate';
import { KEYS } from './setup.js';

const ESTIMATE = 10;
const MAX_HOLD_MS = 400;

/** Each gives what the permit should cost in the end. */
const ENDINGS = [
  (permit) => permit.settle(ESTIMATE + 7).then(() => ESTIMATE + 7),
  (permit) => permit.settle(ESTIMATE - 3).then(() => ESTIMATE - 3),
  (permit) => permit.refund().then(() => 0),
  (permit) => permit.release().then(() => ESTIMATE),
];

/** The ways to get a permit. One that is `isPlain` has no place or log, so it takes the script's lean path. */
const WAYS = [
  { keyCount: 1, take: ({ placed }, [key], options) => placed.tryAcquire(key, options) },
  { keyCount: 1, take: ({ plain }, [key], options) => plain.tryAcquire(key, options), isPlain: true },
  {
    keyCount: 2,
    take: ({ placed }, keys, options) => tryAcquireAll(keys.map((key) => ({ limiter: placed, key, ...options }))),
  },
  {
    keyCount: 1,
    take: ({ placed }, [key], options) => placed.acquire(key, { ...options, maxWait: '1s' }).catch(gaveUp),
  },
];

function gaveUp(error) {
  if (error.code !== 'LIMIT_EXCEEDED') throw error;
}

export class Permits {
  /** `cost` is what Redis should hold for each of `keys` in the end. */
  records = [];
  #open = new Set();
  #limiters;
  #worker;

  constructor(limiters, worker) {
    this.#limiters = limiters;
    this.#worker = worker;
  }

  take() {
    const life = this.#live(this.records.length).then(() => this.#open.delete(life));
    this.#open.add(life);
  }

  /** Resolves when every permit so far has been ended by its holder. */
  ended() {
    return Promise.all(this.#open);
  }

  async #live(number) {
    const { keyCount, take, isPlain = false } = WAYS[number % WAYS.length];
    const round = Math.floor(number / WAYS.length);
    const keys = Array.from({ length: keyCount }, (_, index) => KEYS[(round + index) % KEYS.length]);
    const record = { id: `p${this.#worker}.${number}`, keys, isPlain, cost: 0 };
    this.records.push(record);
    const permit = await take(this.#limiters, keys, { cost: ESTIMATE, label: record.id });
    if (!permit?.allowed) return;
    const heldFrom = Date.now();
    await sleep((number * 37) % MAX_HOLD_MS);
    const heldUntil = Date.now();
    const cost = await ENDINGS[Math.floor(round / KEYS.length) % ENDINGS.length](permit);
    // What was allowed without Redis must cost nothing there, even if Redis ran the call.
    if (!permit.degraded) Object.assign(record, { cost, heldFrom, heldUntil });
  }
}
