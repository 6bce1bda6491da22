import { MODEL, playerOf } from './play.js';

export const START = 1_799_020_800_000;
const DAY = 86_400_000;
const MAX_COUNT = 1e14;
const MAX_PER = 400 * DAY;
const MAX_FILL_MS = 3650 * DAY;
const KEYS = ['a', 'b'];
const NAMES = ['x', 'y', 'z'];

const UNIT_MS = { day: DAY, week: 7 * DAY, month: 31 * DAY, year: 366 * DAY };
const ZONES = ['UTC', 'Europe/Berlin', 'America/New_York', 'Asia/Kathmandu', 'Pacific/Kiritimati'];
const ANCHORS = ['2024-01-31', '2024-02-29T17:45:10', '2031-08-30T09:00:00'];

/** About how long the limit's usage lasts. */
export const periodMsOf = ({ per, lease }) => UNIT_MS[per] ?? per ?? lease;

export const RATE_KINDS = ['slidingWindow', 'slidingLog', 'fixedWindow', 'tokenBucket', 'stepped', 'gcra'];

/**
 * A function that makes limits of one algorithm and period, so that they share usage, with varying counts and rates.
 * `isWild` also varies what the documentation leaves open: the alignment, and whether a bucket is stepped.
 */
export function familyOf(random, { kinds = RATE_KINDS, isExtreme = false, isWild = false }) {
  const kind = random.pick(kinds);
  const per = isExtreme
    ? random.pick([1, MAX_PER, MAX_PER - 1, random.magnitude(MAX_PER), random.magnitude(MAX_PER)])
    : random.pick([7, 100, 1000, 1000, 3000, 10_000, 60_000]);
  const count = () => {
    if (isExtreme) return random.pick([MAX_COUNT, random.int(1, MAX_COUNT), random.magnitude(MAX_COUNT)]);
    return random.chance(0.02) ? 0 : random.int(1, 12);
  };
  const refillFor = (size) => Math.max(count(), Math.ceil(size / Math.floor(MAX_FILL_MS / per)) + 1);
  const anyAlign = () => random.pick(['epoch', 'first-call']);
  const usualAlign = anyAlign();
  const anyCalendar = () => ({
    ...(random.chance(0.7) && { timeZone: random.pick(ZONES) }),
    ...(random.chance(0.6) && { anchor: random.pick(ANCHORS) }),
  });
  if (kind === 'calendarWindow') {
    const usual = { algorithm: kind, per: random.pick(Object.keys(UNIT_MS)), ...anyCalendar() };
    return () => ({ ...usual, limit: count(), ...(random.chance(0.3) && anyCalendar()) });
  }
  return () => {
    const limit = count();
    const align = isWild ? anyAlign() : usualAlign;
    if (kind === 'concurrency') return { algorithm: kind, limit: random.int(1, 4), lease: random.pick([600_000, DAY]) };
    if (kind === 'fixedWindow') return { algorithm: kind, limit, per, align };
    if (kind === 'slidingWindow' && random.chance(0.6)) {
      return { algorithm: kind, limit, per, precision: random.magnitude(per) };
    }
    if (kind === 'gcra' && random.chance(0.5)) return { algorithm: kind, limit: refillFor(limit), per, burst: limit };
    if (kind !== 'tokenBucket' && kind !== 'stepped') return { algorithm: kind, limit, per };
    const bucket = { algorithm: 'tokenBucket', capacity: limit, refill: refillFor(limit), per };
    return (isWild ? random.chance(0.5) : kind === 'stepped') ? { ...bucket, stepped: true, align } : bucket;
  };
}

function growingBlocks(random) {
  const blockFor = random.list(1, 4, () => (random.chance(0.03) ? Infinity : random.magnitude(5000)));
  return { blockFor, ...(random.chance(0.7) && { forgetAfter: random.magnitude(200_000) }) };
}

/**
 * A random run of every kind of call. The model plays along, so that times and costs can aim at the edges: exactly
 * what is left, or a millisecond before the wait ends. `backMs` is how far the clock may fall behind its highest time.
 * `hasStrikes` and `hasMerges` add blocks that grow and merged limits, which release 0.1.0 lacks.
 */
export async function mixedScenario(random, { turnCount = 50, backMs = 0, hasShadow = false, ...shape }) {
  const families = random.list(1, 3, () => familyOf(random, shape));
  const names = NAMES.slice(0, families.length);
  const limitsOf = (chosen) => Object.fromEntries(chosen.map((name) => [name, families[NAMES.indexOf(name)]()]));
  const someLimits = () => {
    if (random.chance(0.05)) return 'unlimited';
    const chosen = names.filter(() => random.chance(0.7));
    return limitsOf(chosen.length === 0 ? [random.pick(names)] : random.chance(0.3) ? chosen.reverse() : chosen);
  };
  const limiters = random.list(1, 2, (index) => ({
    name: `limiter${index}`,
    limits: limitsOf(names),
    tiers: { pro: someLimits() },
    ...(random.chance(0.25) && { blockFor: random.magnitude(20_000) }),
    ...(shape.hasStrikes && random.chance(0.9) && growingBlocks(random)),
    ...(hasShadow && random.chance(0.5) && { shadow: true }),
  }));
  const periods = Object.values(limiters[0].limits).map(periodMsOf);
  const hasPlaces = Object.values(limiters[0].limits).some(({ lease }) => lease);
  const isNew = shape.hasStrikes || shape.hasMerges;
  const changeRate = random.pick([0, 0.05, 0.3]);

  const model = playerOf(MODEL, limiters);
  const permits = [];
  let statuses = [];
  let nextId = 0;

  function amount(name) {
    const known = statuses.filter((status) => (name ?? status.name) === status.name && status.perMs > 0);
    if (known.length === 0 || random.chance(0.3)) return random.pick([0, 1, 1, 1, 2, 3]);
    const { limit, remaining } = known.reduce((a, b) => (b.limit < a.limit ? b : a));
    const part = random.int(0, Math.ceil(limit / 3));
    return Math.min(MAX_COUNT, random.pick([remaining, remaining + 1, limit, part, part, random.int(0, limit + 1)]));
  }
  const byName = (amountOf) =>
    Object.fromEntries(names.filter(() => random.chance(0.7)).map((name) => [name, amountOf(name)]));
  const choiceOfLimits = () => ({
    ...(random.chance(changeRate) && { tier: 'pro' }),
    ...(random.chance(changeRate) && { limits: someLimits() }),
  });
  const callOptions = (isByName) => ({
    cost: isByName ? byName(amount) : amount(),
    ...(random.chance(0.2) && { label: `label ${random.int(0, 99)}` }),
    ...choiceOfLimits(),
    ...(shape.hasHeadroom && random.chance(0.5) && { headroom: random.int(0, 99) / 100 }),
  });
  const target = () => ({ limiter: random.int(0, limiters.length - 1), key: random.chance(0.75) ? 'a' : 'b' });

  function decisionCall(method) {
    const { limiter, key } = target();
    const isByName = random.chance(0.2);
    const options = { ...callOptions(isByName), ...(!isByName && random.chance(0.2) && { partial: true }) };
    return { method, limiter, args: [key, options], isByName };
  }

  function jointCall(method) {
    const isByName = random.chance(0.2);
    const entries = [];
    for (const entry of random.list(1, 4, () => ({ ...target(), ...callOptions(isByName) }))) {
      const twin = entries.find(({ limiter, key }) => limiter === entry.limiter && key === entry.key);
      if (!twin || shape.isWild) entries.push(entry);
      else if (method === 'tryConsumeAll') entries.push({ ...twin, cost: entry.cost });
    }
    return { method, entries, isByName };
  }

  function permitCall(method) {
    if (permits.length === 0) return decisionCall('tryAcquire');
    const { id, isByName, sizes } = random.pick(permits.slice(-6));
    if (method !== 'settle') return { method, permit: id };
    const least = Math.min(MAX_COUNT, ...sizes);
    const actual = () => {
      if (shape.isWild && random.chance(0.2)) return random.magnitude(MAX_COUNT);
      return random.int(0, Math.min(MAX_COUNT, random.pick([Math.ceil(least / 3), least, 3 * least])));
    };
    return { method, permit: id, args: [isByName ? byName(actual) : actual()] };
  }

  function anyCall() {
    const method = random.weighted({
      ...{ tryConsume: hasPlaces ? 4 : 24, tryAcquire: 20, peek: 8, tryConsumeAll: 6, tryAcquireAll: 5 },
      ...{ settle: 12, refund: 8, release: hasPlaces ? 8 : 1, history: 4, reset: 1, block: 1, unblock: 2 },
      ...{ setLimits: changeRate > 0 ? 2 : 0, getLimits: 1, clearLimits: 2 },
      ...(isNew && { inspect: 8, merge: shape.hasMerges ? 8 : 0 }),
    });
    if (method.endsWith('All')) return jointCall(method);
    if (['tryConsume', 'tryAcquire', 'peek'].includes(method)) return decisionCall(method);
    if (['settle', 'refund', 'release'].includes(method)) return permitCall(method);
    const { limiter, key } = target();
    const page = () => (random.chance(0.5) ? { max: random.int(1, 4), offset: random.int(0, 3) } : {});
    // A jump back to before a ttl's end finds the limits or not, as clean-up has or has not run.
    const ttl = () => (random.chance(0.5) && backMs <= 2000 ? { ttl: random.magnitude(100_000) } : {});
    if (method === 'merge') {
      const limits = limitsOf(random.list(1, 2, () => random.pick(names)));
      if (random.chance(0.15)) limits[random.pick(names)] = 'unlimited';
      return { method: 'setLimits', limiter, args: [key, limits, { ...ttl(), merge: true }] };
    }
    const more = {
      block: () => [random.chance(0.1) ? Infinity : random.magnitude(20_000)],
      setLimits: () => [someLimits(), ttl()],
      history: () => [{ ...choiceOfLimits(), ...page() }],
    };
    return { method, limiter, args: [key, ...(more[method]?.() ?? [])] };
  }

  function stepMs() {
    const per = random.pick(periods);
    const edges = statuses.flatMap(({ retryAfterMs, resetAfterMs }) => [retryAfterMs, resetAfterMs]);
    const edge = random.pick([per, ...edges.filter((ms) => ms > 0 && ms <= MAX_FILL_MS)]);
    if (backMs > 0 && random.chance(0.15)) return -random.pick([1, 2000, 2001, per, random.magnitude(backMs)]);
    return random.pick([0, 0, 1, random.magnitude(per), random.magnitude(per), random.int(0, per), edge - 1, edge]);
  }

  const turns = [];
  let at = START + random.int(0, DAY);
  let highest = at;
  while (turns.length < turnCount) {
    at = Math.max(highest - backMs, at + stepMs());
    highest = Math.max(highest, at);
    // Like calls side by side are what a store merges.
    const drafts = random
      .list(1, random.pick([1, 1, 5]), anyCall)
      .flatMap((call) => Array(random.chance(0.15) ? random.int(2, 6) : 1).fill(call));
    const calls = drafts.map(({ isByName, ...call }) =>
      /Acquire/.test(call.method) ? { ...call, id: nextId++ } : call,
    );
    turns.push({ at, calls });
    for (const [index, result] of (await model.play({ at, calls })).entries()) {
      if (!result?.limits) continue;
      statuses = result.limits;
      const { id } = calls[index];
      if (id === undefined || !(result.allowed || random.chance(0.1))) continue;
      const sizes = statuses.filter(({ perMs }) => perMs > 0).map(({ limit }) => limit);
      permits.push({ id, isByName: drafts[index].isByName, sizes });
    }
  }
  const lastLook = limiters.flatMap((_, limiter) => KEYS.map((key) => ({ method: 'peek', limiter, args: [key] })));
  return { limiters, turns: [...turns, { at, calls: lastLook }] };
}

/** Grows a log or a fine window to about `size` entries, refunds in its middle, and lets runs of it expire. */
export function longScenario(random, size) {
  const isLog = random.chance(0.5);
  const unit = random.pick([1, 1, 1000, Math.floor(MAX_COUNT / size / 4)]);
  const per = size * 3;
  const limit = size * 2 * unit;
  const sliding = isLog ? { algorithm: 'slidingLog' } : { algorithm: 'slidingWindow', precision: random.pick([1, 2]) };
  const limits = {
    x: { ...sliding, limit, per },
    ...(random.chance(0.3) && { y: { algorithm: 'fixedWindow', limit: MAX_COUNT, per: 1000 } }),
  };
  const on = (method, options) => ({ method, limiter: 0, args: ['a', options] });
  let nextId = 0;
  const charge = () => {
    const options = {
      cost: random.int(1, 3) * unit,
      ...(random.chance(0.1) && { label: 'n'.repeat(random.int(1, 40)) }),
    };
    return random.chance(0.5) ? on('tryConsume', options) : { ...on('tryAcquire', options), id: nextId++ };
  };
  const disturbances = {
    refund: () => [{ method: 'refund', permit: random.int(Math.max(0, nextId - size), nextId) }],
    refundRun: () => {
      const last = nextId - random.pick([1, random.magnitude(size)]);
      return random.list(1, size >> 3, (index) => ({ method: 'refund', permit: last - index }));
    },
    settle: () => [{ method: 'settle', permit: nextId - random.magnitude(size), args: [random.int(0, 5) * unit] }],
    bigCost: () => [on(random.pick(['peek', 'tryConsume']), { cost: random.int(limit / 2, limit) })],
    history: () => [
      on('history', random.chance(0.2) ? {} : { max: random.magnitude(size), offset: random.int(0, size) }),
    ],
  };

  const turns = [];
  let at = START;
  for (let phase = 0; phase < 3; phase++) {
    for (let made = 0; made < (phase === 0 ? size : size / 3); ) {
      at += random.int(1, 3);
      const calls = random.list(1, isLog ? 12 : 1, charge);
      made += calls.length;
      turns.push({ at, calls });
      if (!random.chance(isLog ? 0.3 : 0.08)) continue;
      const kind = random.weighted({
        refund: 8,
        refundRun: 1,
        settle: 4,
        bigCost: made > size / 2 ? 6 : 0,
        history: 2,
      });
      turns.push({ at, calls: disturbances[kind]() });
    }
    const oldest = turns.find((turn) => turn.at > at - per).at;
    at = random.chance(0.15) ? at - random.int(1, 9000) : random.int(oldest, at) + per;
    turns.push({ at, calls: [on('peek', { cost: limit }), on('history', {}), charge()] });
  }
  return { limiters: [{ name: 'long', limits }], turns };
}

/** Keeps one small limit in use without a break, and gives back permits of every age: live, spent and long gone. */
export function refundScenario(random) {
  const per = 1000;
  const limit = { ...familyOf(random, { kinds: [...RATE_KINDS, ...Array(6).fill('slidingWindow')] })(), per };
  if (limit.algorithm === 'slidingWindow') limit.precision = random.pick([1, 30, 300, 700, 1000]);
  const longestStepMs = random.pick([100, 400, 900]);
  const turns = [];
  for (let id = 0, at = START; id < 60; id++, at += random.int(0, longestStepMs)) {
    turns.push({ at, calls: [{ method: 'tryAcquire', limiter: 0, id, args: ['a', { cost: random.int(1, 2) }] }] });
    const calls = random.list(0, 2, () => ({
      permit: id + 1 - random.magnitude(12),
      ...(random.chance(0.6) ? { method: 'refund' } : { method: 'settle', args: [random.int(0, 3)] }),
    }));
    if (random.chance(0.5)) turns.push({ at, calls: [...calls, { method: 'peek', limiter: 0, args: ['a'] }] });
  }
  return { limiters: [{ name: 'refunds', limits: { x: limit } }], turns };
}
