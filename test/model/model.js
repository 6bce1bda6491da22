// A slow, plain limiter with headgate's methods. It takes limits only as a named record of limit data.
import { endOf, FOREVER, KeyRecord, usageId } from './record.js';
import { leaseOf, max, min, sizeOf } from './usage.js';

const UNKNOWN_WAIT_MS = 1000;
const MAX_OTHER_LIMITS = 256;
const NO_LIMIT = { limit: Infinity, remaining: Infinity, retryAfterMs: 0, resetAfterMs: 0 };
const REASONS = ['too-large', 'blocked', 'limited'];

const isPlaces = (limit) => limit.algorithm === 'concurrency';
const invalid = () => Object.assign(new Error('Invalid argument'), { code: 'INVALID_ARGUMENT' });
const gravest = (reasons) => REASONS.find((reason) => reasons.includes(reason));
const compare = (a, b) => (a < b ? -1 : a > b ? 1 : 0);
const sum = (amounts) => amounts.reduce((total, amount) => total + amount, 0n);

/** One key's part of a call: the entries on it, and a row for each limit that they name. */
function partsOf(entries, now, mode) {
  const parts = new Map();
  for (const entry of entries) {
    const { limiter, key, cost = 1 } = entry;
    const record = limiter.record(key);
    if (!parts.has(record)) parts.set(record, { limiter, record, label: entry.label, rows: new Map() });
    const { rows } = parts.get(record);
    const limits = limiter.limitsFor(key, entry);
    const named = [limits, limiter.unstoredLimits(entry)].flatMap(Object.values);
    if (mode === 'consume' && named.some(isPlaces)) throw invalid();
    for (const [name, limit] of Object.entries(limits)) {
      const id = usageId(name, limit);
      if (!rows.has(id)) rows.set(id, { name, limit, costs: [] });
      rows.get(id).costs.push(BigInt(typeof cost === 'number' ? cost : (cost[name] ?? 1)));
    }
    parts.get(record).headroom = Math.max(parts.get(record).headroom ?? 0, entry.headroom ?? 0);
  }
  for (const part of parts.values()) {
    if (mode === 'peek') part.record = part.record.forReading(now);
    part.time = part.record.timeFor(now);
    part.rows = [...part.rows.values()];
    for (const row of part.rows) {
      row.usage = part.record.usage(row.name, row.limit);
      row.cost = isPlaces(row.limit) ? 1n : sum(row.costs);
      // Scenarios give headroom in whole hundredths.
      row.reserve = (sizeOf(row.limit) * BigInt(Math.round(part.headroom * 100))) / 100n;
    }
  }
  return [...parts.values()];
}

const leftOf = ({ usage, limit }, time) => max(0n, sizeOf(limit) - usage.used(limit, time));

/** Cuts a partial call's cost to what is left, or to the one unit that it must wait for. */
function cutToFit({ rows, time }, cost) {
  const rates = rows.filter(({ limit }) => !isPlaces(limit));
  const fits = rates.reduce((least, row) => min(least, max(1n, leftOf(row, time) - row.reserve)), BigInt(cost));
  for (const row of rates) row.cost = fits;
  return Number(fits);
}

function judge(part) {
  const { rows, record, time } = part;
  for (const row of rows) {
    const room = sizeOf(row.limit) - row.cost - row.reserve;
    if (room < 0n) row.waitMs = Infinity;
    else row.waitMs = Number(row.usage.timeWhenAtMost(row.limit, time, room) - time);
    if (isPlaces(row.limit) && room >= 0n && row.waitMs > 0) row.waitMs = UNKNOWN_WAIT_MS;
  }
  if (rows.some(({ limit, cost, reserve }) => cost + reserve > sizeOf(limit))) part.reason = 'too-large';
  else if (record.blockWait(time) > 0) part.reason = 'blocked';
  else if (rows.some(({ waitMs }) => waitMs > 0)) part.reason = 'limited';
}

/** Whether a call that would pass starts one more limit on a key that has all that it may. */
function hasTooManyLimits({ rows, record, time, reason }) {
  if (reason || rows.every(({ usage, limit }) => usage.used(limit, time) > 0n)) return false;
  const ids = rows.map(({ name, limit }) => usageId(name, limit));
  return record.countOthersInUse(ids, time) >= MAX_OTHER_LIMITS;
}

function blockIfLimited({ limiter, record, rows, reason, time }) {
  const isOver = ({ limit, usage, cost }) => !isPlaces(limit) && usage.used(limit, time) + cost > sizeOf(limit);
  const isRateLimited = reason === 'limited' && rows.some(isOver);
  const { blockFor, forgetAfter = 86_400_000 } = limiter;
  if (!isRateLimited || !blockFor) return;
  record.block(time, Array.isArray(blockFor) ? record.offend(time, blockFor, forgetAfter) : blockFor, 'blockFor');
}

function charge(part) {
  const { record, time } = part;
  part.isCharged = true;
  part.afterOffence = record.latestOffence(time)?.name;
  if (part.afterOffence && !record.hasPassedSinceOffence) Object.assign(record, { hasPassedSinceOffence: true, time });
  for (const row of part.rows.filter(({ cost }) => cost > 0n)) {
    row.receipt = row.usage.charge(row.limit, part.time, row.cost, part.label);
    part.record.time = part.time;
  }
}

/** A status for each limit, with what is needed to choose the binding one. */
function reportsOf({ limiter, record, rows, time }) {
  const blockMs = record.blockWait(time);
  return rows.map((row) => {
    const { name, limit, usage, waitMs, costs } = row;
    const left = blockMs > 0 ? 0n : leftOf(row, time);
    const period = usage.period?.(limit, time);
    const status = {
      limiter: limiter.name,
      name,
      limit: Number(sizeOf(limit)),
      perMs: limit.per ?? 0,
      used: Number(usage.used(limit, time)),
      remaining: Number(left),
      retryAfterMs: Math.max(waitMs, blockMs),
      resetAfterMs: Number(usage.timeWhenAtMost(limit, time, 0n) - time),
      ...(period && {
        perMs: Number(period.end - period.start),
        periodStart: Number(period.start),
        periodEnd: Number(period.end),
      }),
    };
    return { status, waitMs, left, cost: isPlaces(limit) ? 1n : max(sum(costs), 1n) };
  });
}

function bindingOf(reports) {
  return reports.toSorted(
    (a, b) =>
      compare(b.status.retryAfterMs, a.status.retryAfterMs) ||
      compare(b.waitMs, a.waitMs) ||
      compare(a.left * b.cost, b.left * a.cost) ||
      compare(b.status.resetAfterMs, a.status.resetAfterMs),
  )[0]?.status;
}

function decide(entries, mode) {
  const [{ limiter, cost = 1, partial }] = entries;
  const parts = partsOf(entries, limiter.now(), mode);
  const amount = partial ? cutToFit(parts[0], cost) : typeof cost === 'number' ? cost : 1;
  parts.forEach(judge);
  if (mode !== 'peek' && parts.some(hasTooManyLimits)) throw invalid();
  const refusing = parts.filter((part) => part.reason && !part.limiter.shadow);
  const allowed = refusing.length === 0;
  if (mode !== 'peek') {
    parts.forEach(blockIfLimited);
    if (allowed) parts.filter(({ reason }) => !reason).forEach(charge);
  }
  const enforcing = parts.filter((part) => !part.limiter.shadow);
  const deciding = enforcing.length > 0 ? enforcing : parts;
  const { limit, remaining, resetAfterMs, retryAfterMs } = bindingOf(deciding.flatMap(reportsOf)) ?? NO_LIMIT;
  const blockMs = Math.max(0, ...enforcing.map(({ record, time }) => record.blockWait(time)));
  const isBlocked = blockMs > 0 || (limit === Infinity && deciding.some(({ reason }) => reason === 'blocked'));
  return {
    allowed,
    reason: gravest((allowed ? parts : refusing).map(({ reason }) => reason)),
    granted: parts[0].isCharged ? amount : 0,
    retryAfterMs: allowed ? 0 : Math.max(retryAfterMs, blockMs),
    limit,
    remaining: isBlocked ? 0 : remaining,
    resetAfterMs,
    degraded: false,
    limits: parts.flatMap(reportsOf).map(({ status }) => status),
    ...(mode === 'acquire' && permitOf(parts.filter(({ isCharged }) => isCharged))),
  };
}

/** Renews a part's places each third of their shortest lease. One that has lapsed is taken back if there is room. */
function keepRenewing({ limiter, record, rows }) {
  const places = rows.filter(({ limit }) => isPlaces(limit));
  if (places.length === 0) return;
  const periodMs = Math.ceil(Math.min(...places.map(({ limit }) => leaseOf(limit))) / 3);
  limiter.store.setTimer(periodMs, () => {
    if (places[0].cost === 0n) return;
    keepRenewing({ limiter, record, rows });
    const time = record.timeFor(limiter.now());
    for (const row of places) {
      const { name, limit, receipt } = row;
      const usage = record.usage(name, limit);
      if (!usage.refund(limit, time, receipt) && usage.used(limit, time) >= sizeOf(limit)) continue;
      Object.assign(row, { usage, receipt: usage.charge(limit, time) });
      record.time = time;
    }
  });
}

function permitOf(parts) {
  let isSettled = false;
  parts.forEach(keepRenewing);

  /** Brings each row's charge to what `costOf` says. */
  function correct(costOf) {
    for (const { limiter, record, rows, label } of parts) {
      const changed = rows.filter((row) => costOf(row) !== row.cost);
      if (changed.length === 0) continue;
      const time = record.timeFor(limiter.now());
      for (const row of changed) {
        const usage = record.usage(row.name, row.limit);
        const extra = costOf(row) - row.cost;
        row.cost += extra;
        if (extra > 0n) usage.charge(row.limit, time, extra, label);
        else if (usage !== row.usage || !usage.refund(row.limit, time, row.receipt, -extra)) continue;
        record.time = time;
      }
    }
  }

  function settleWith(costOf) {
    if (isSettled) return;
    isSettled = true;
    correct((row) => (isPlaces(row.limit) ? 0n : costOf(row)));
  }

  return {
    release: () => correct((row) => (isPlaces(row.limit) ? 0n : row.cost)),
    settle: (cost) =>
      settleWith((row) => {
        const amount = typeof cost === 'number' ? cost : cost[row.name];
        return amount === undefined ? row.cost : BigInt(amount) * BigInt(row.costs.length);
      }),
    refund() {
      for (const { limiter, record, afterOffence } of isSettled ? [] : parts) {
        const time = record.timeFor(limiter.now());
        if (!Array.isArray(limiter.blockFor) || record.pardon(time, afterOffence)) record.blocks.blockFor = 0n;
      }
      settleWith(() => 0n);
    },
  };
}

class Limiter {
  constructor(options) {
    Object.assign(this, { shadow: false }, options);
  }

  now() {
    return BigInt(this.store.clock.now());
  }

  record(key) {
    const id = JSON.stringify([this.name, key]);
    if (!this.store.records.has(id)) this.store.records.set(id, new KeyRecord());
    return this.store.records.get(id);
  }

  limitsFor(key, options) {
    const record = this.record(key);
    const isReplaced = record.storedParts(this.now()).includes(record.stored);
    const all = { ...(!isReplaced && this.unstoredLimits(options)), ...this.getLimits(key) };
    return Object.fromEntries(Object.entries(all).filter(([, limit]) => limit !== 'unlimited'));
  }

  unstoredLimits({ limits, tier }) {
    const chosen = limits ?? (tier ? this.tiers[tier] : this.limits);
    return chosen === 'unlimited' ? {} : chosen;
  }

  tryConsume(key, options) {
    return decide([{ limiter: this, key, ...options }], 'consume');
  }

  tryAcquire(key, options) {
    return decide([{ limiter: this, key, ...options }], 'acquire');
  }

  peek(key, options) {
    return decide([{ limiter: this, key, ...options }], 'peek');
  }

  reset(key) {
    const record = this.record(key);
    Object.assign(record, new KeyRecord(), { stored: record.stored, merges: record.merges });
  }

  block(key, durationMs) {
    const record = this.record(key);
    record.block(record.timeFor(this.now()), durationMs, 'manual');
  }

  unblock(key) {
    const record = this.record(key);
    const time = record.offences.length > 0 && record.timeFor(this.now());
    const latest = time && record.latestOffence(time);
    if (latest) latest.endsAt = min(latest.endsAt, time);
    record.blocks = { manual: 0n, blockFor: 0n };
  }

  setLimits(key, limits, { ttl = Infinity, merge } = {}) {
    const record = this.record(key);
    const until = endOf(this.now(), ttl);
    if (!merge) {
      Object.assign(record, { stored: { limits: limits === 'unlimited' ? {} : limits, until }, merges: new Map() });
      return;
    }
    for (const [name, part] of record.merges) if (part.until <= this.now()) record.merges.delete(name);
    for (const name of Object.keys(limits)) record.merges.set(name, { limits: { [name]: limits[name] }, until });
  }

  getLimits(key) {
    const parts = this.record(key).storedParts(this.now());
    return parts.length > 0 ? Object.assign({}, ...parts.map(({ limits }) => limits)) : undefined;
  }

  clearLimits(key) {
    Object.assign(this.record(key), { stored: undefined, merges: new Map() });
  }

  inspect(key) {
    const record = this.record(key).forReading(this.now());
    const time = record.timeFor(this.now());
    const storedLimits = this.getLimits(key);
    const storedUntil = record.storedParts(this.now()).reduce((soonest, { until }) => min(soonest, until), FOREVER);
    return {
      key,
      label: key,
      limits: this.peek(key).limits,
      blockedForMs: record.blockWait(time),
      strikes: record.latestOffence(time)?.strikes ?? 0,
      storedLimits,
      storedLimitsForMs: storedLimits && (storedUntil === FOREVER ? Infinity : Number(storedUntil - this.now())),
    };
  }

  history(key, { max: most = Infinity, offset = 0, ...options } = {}) {
    const [longest] = Object.entries(this.limitsFor(key, options))
      .filter(([, limit]) => limit.algorithm === 'slidingLog')
      .sort(([, a], [, b]) => b.per - a.per);
    if (!longest) throw invalid();
    const record = this.record(key).forReading(this.now());
    const time = record.timeFor(this.now());
    const entries = record.usage(...longest).live(time);
    return entries
      .reverse()
      .slice(offset, offset + most)
      .map(({ at, cost, label }) => ({ at: Number(at), cost: Number(cost), label }));
  }
}

export function modelStore({ clock }) {
  let elapsedMs = 0;
  let timers = [];
  return {
    clock,
    records: new Map(),
    setTimer: (delayMs, ring) => timers.push({ dueMs: elapsedMs + delayMs, ring }),
    runTimers(durationMs) {
      elapsedMs += durationMs;
      const due = timers.filter(({ dueMs }) => dueMs <= elapsedMs).sort((a, b) => a.dueMs - b.dueMs);
      timers = timers.filter(({ dueMs }) => dueMs > elapsedMs);
      for (const { ring } of due) ring();
    },
  };
}

export const createLimiter = (options) => new Limiter(options);
export const tryConsumeAll = (entries) => decide(entries, 'consume');
export const tryAcquireAll = (entries) => decide(entries, 'acquire');
