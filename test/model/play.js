// A scenario is plain data: `limiters` (their options) and `turns`, each a time and the calls made together at it.
import { inspect, isDeepStrictEqual } from 'node:util';
import * as headgate from 'headgate';
import { redisStore } from 'headgate/redis';
import { customStore } from 'headgate/store';
import { mapDriver } from '../support/map-driver.js';
import { sharedRedis } from '../support/shared-redis.js';
import * as model from './model.js';
import { randomFor, SEED } from './random.js';

const DECISION_FIELDS = 'allowed reason granted retryAfterMs limit remaining resetAfterMs degraded'.split(' ');
const STATUS_FIELDS = 'limiter name limit perMs used remaining retryAfterMs resetAfterMs periodStart periodEnd'.split(
  ' ',
);
const RUNS_AT_ONCE = 8;

export const MODEL = { name: 'model', api: model, makeStore: model.modelStore };
export const MEMORY = { name: 'memory', api: headgate, makeStore: headgate.memoryStore };
export const CUSTOM = {
  name: 'custom',
  api: headgate,
  makeStore: (options) => customStore(mapDriver(), { timeout: 30_000, ...options }),
};

/** Starts a Redis for the calling test file. Its stores use what `clientOf` makes of its client. */
export function useRedis(clientOf = (client) => client) {
  const redis = sharedRedis();
  let stores = 0;
  return {
    name: 'redis',
    api: headgate,
    makeStore: (options) =>
      redisStore({ client: clientOf(redis.client), prefix: `p${stores++}`, timeout: 30_000, ...options }),
    get client() {
      return redis.client;
    },
  };
}

const fieldsOf = (object, fields) => Object.fromEntries(fields.map((field) => [field, object[field]]));

function plain(result) {
  if (Array.isArray(result)) return result.map((entry) => fieldsOf(entry, ['at', 'cost', 'label']));
  if (result?.allowed === undefined) return result && { ...result };
  return { ...fieldsOf(result, DECISION_FIELDS), limits: result.limits.map((each) => fieldsOf(each, STATUS_FIELDS)) };
}

/** Plays turns on one subject. Its timers, which renew leases, move only by the call `runTimers`. */
export function playerOf({ api, makeStore }, limiterOptions) {
  let now = 0;
  const timers = headgate.manualClock();
  const store = makeStore({ clock: Object.create(timers, { now: { value: () => now } }) });
  const limiters = limiterOptions.map((options) => api.createLimiter({ ...options, store, onStoreError: 'throw' }));
  const permits = new Map();

  function start({ method, limiter, permit, entries, args = [] }) {
    if (method === 'runTimers') return (store.runTimers ?? timers.advance)(...args);
    if (entries) return api[method](entries.map((entry) => ({ ...entry, limiter: limiters[entry.limiter] })));
    return (permit === undefined ? limiters[limiter] : permits.get(permit))?.[method](...args);
  }

  async function make(call) {
    try {
      const result = await start(call);
      if (call.id !== undefined) permits.set(call.id, result);
      return plain(result);
    } catch (error) {
      if (error.code !== 'INVALID_ARGUMENT') return { crash: inspect(error) };
      return { error: error.code };
    }
  }

  return {
    play(turn) {
      now = turn.at;
      return Promise.all(turn.calls.map(make));
    },
    end: () => Promise.all([...permits.values()].map((permit) => permit.release())),
  };
}

/** A subject that is more than one store brings its own `makePlayer`. */
export async function play(subject, { limiters, turns }) {
  const player = subject.makePlayer?.(limiters) ?? playerOf(subject, limiters);
  const results = [];
  for (const turn of turns) results.push(await player.play(turn));
  await player.end();
  return results;
}

function differences(a, b, path = '') {
  if (isDeepStrictEqual(a, b) && !a?.crash) return [];
  if (typeof a !== 'object' || typeof b !== 'object' || a.crash) return [[path, a, b]];
  return Object.keys({ ...a, ...b }).flatMap((field) => differences(a[field], b[field], `${path}.${field}`));
}

async function firstDifference(subjects, scenario) {
  const [expected, ...others] = await Promise.all(subjects.map((subject) => play(subject, scenario)));
  for (const [turn, results] of expected.entries()) {
    for (const [call, result] of results.entries()) {
      const other = others.findIndex((each) => result?.crash || !isDeepStrictEqual(each[turn][call], result));
      if (other < 0) continue;
      const names = `${subjects[0].name}, then ${subjects[other + 1].name}`;
      return { turn, call, names, fields: differences(result, others[other][turn][call]) };
    }
  }
}

/** Drops calls, in ever smaller runs, for as long as the subjects still differ. */
async function shrink(subjects, scenario) {
  let calls = scenario.turns.flatMap((turn) => turn.calls);
  const withOnly = (kept) => {
    const isKept = new Set(kept);
    const turns = scenario.turns.map(({ at, calls }) => ({ at, calls: calls.filter((call) => isKept.has(call)) }));
    return { ...scenario, turns: turns.filter(({ calls }) => calls.length > 0) };
  };
  const deadline = performance.now() + 10_000;
  for (let size = calls.length >> 1; size > 0; size >>= 1) {
    for (let from = calls.length - size; from >= 0 && performance.now() < deadline; from -= size) {
      const fewer = calls.toSpliced(from, size);
      if (await firstDifference(subjects, withOnly(fewer))) calls = fewer;
    }
  }
  return withOnly(calls);
}

/** Checks `count` seeded cases, a few at a time. */
export async function forEachRun(count, check) {
  for (let first = 0; first < count; first += RUNS_AT_ONCE) {
    const batch = Array.from({ length: Math.min(RUNS_AT_ONCE, count - first) }, (_, index) => first + index);
    await Promise.all(batch.map((run) => check(randomFor(run), `seed ${SEED}, run ${run}`)));
  }
}

/** Throws the smallest scenario found on which the subjects give different answers. */
export async function expectAgreement(subjects, count, makeScenario) {
  let failure;
  await forEachRun(count, async (random, where) => {
    if (failure) return;
    const scenario = await makeScenario(random);
    if (await firstDifference(subjects, scenario)) failure ??= { scenario, where };
  });
  if (!failure) return;
  const smallest = await shrink(subjects, failure.scenario);
  const show = (value) => inspect(value, { depth: null, breakLength: Infinity, compact: true });
  const difference = await firstDifference(subjects, smallest);
  const lines = [...smallest.limiters, ...smallest.turns.slice(-40), difference].map(show);
  throw new Error(`Different answers (${failure.where}):\n${lines.join('\n')}`);
}
