// What one limit has used, in BigInt and with no cleverness: waits are found by searching, not by formula.
// Nothing here is shared with src/, so that the two can only agree by both following the documented rules.
import { periodAt } from './periods.js';

const MAX_USED = 2n * 10n ** 15n;
/** No usage lasts longer than this, some 71,000 years, so that times stay exact as numbers. */
const LONGEST_MS = 1n << 51n;

// biome-ignore-start lint/complexity/useMathMinMax: Math takes no BigInt
export const max = (a, b) => (a > b ? a : b);
export const min = (a, b) => (a < b ? a : b);
// biome-ignore-end lint/complexity/useMathMinMax: Math takes no BigInt
const floorTo = (time, step) => time - (time % step);

export const sizeOf = (limit) => BigInt(limit.capacity ?? limit.burst ?? limit.limit);
export const leaseOf = (limit) => limit.lease ?? 30_000;

/** The first time from `from` on at which `holds`, which stays true once it is. */
function firstTime(from, holds) {
  let span = 1n;
  while (span < LONGEST_MS && !holds(from + span)) span *= 8n;
  let [low, high] = [from, from + span];
  while (low < high) {
    const middle = (low + high) / 2n;
    if (holds(middle)) high = middle;
    else low = middle + 1n;
  }
  return low;
}

/** Usage that drains by a rule. It ends when it would have under the limit of its last write, if not before. */
class Draining {
  endsAt = 0n;
  /** Changes whenever usage starts from nothing, which voids the refunds of earlier charges. */
  spell = 0;

  used(limit, time) {
    return time >= this.endsAt ? 0n : this.left(limit, time);
  }

  isInUse(time) {
    return time < this.endsAt;
  }

  timeWhenAtMost(limit, time, amount) {
    return firstTime(time, (later) => this.used(limit, later) <= amount);
  }

  charge(limit, time, cost) {
    if (this.used(limit, time) === 0n) {
      this.spell++;
      this.start(limit, time);
    }
    this.change(limit, time, cost);
    return { spell: this.spell, at: time };
  }

  refund(limit, time, charge, amount) {
    if (!this.holds(limit, time, charge.spell)) return false;
    const admitted = this.admit(limit, time, charge, amount);
    if (admitted > 0n) this.change(limit, time, -admitted);
    return admitted > 0n;
  }

  /** A bucket takes back nothing as old as its time to fill, and one capacity of what is older than its last line. */
  admit(limit, time, { spell, at }, amount) {
    if (at === time) return amount;
    const fillMs = firstTime(0n, (spanMs) => this.gainIn(limit, spanMs) >= sizeOf(limit));
    if (time - at >= fillMs) return 0n;
    const isLineLive = this.line?.spell === spell && this.line.at <= time && time - this.line.at < fillMs;
    const line = isLineLive ? this.line : { spell, at: time, returned: 0n };
    const admitted = at < line.at ? max(0n, min(amount, sizeOf(limit) - line.returned)) : amount;
    if (admitted > 0n) this.line = { ...line, returned: line.returned + (at < line.at ? admitted : 0n) };
    return admitted;
  }

  holds(limit, time, spell) {
    return spell === this.spell && this.used(limit, time) > 0n;
  }

  change(limit, time, amount) {
    this.add(limit, time, amount);
    this.endsAt = firstTime(time, (later) => this.left(limit, later) === 0n);
  }

  clamp(recordTime, now) {
    if (this.endsAt <= recordTime) this.endsAt = 0n;
    else if (this.since > now) [this.since, this.endsAt] = [now, this.endsAt - (this.since - now)];
  }
}

/** Counts in parts of 1/per of a token, of which `refill` come back each millisecond. */
class SmoothBucket extends Draining {
  start(_limit, time) {
    this.parts = 0n;
    this.since = time;
  }

  gainIn(limit, spanMs) {
    return (max(1n, BigInt(limit.refill ?? limit.limit)) * spanMs) / BigInt(limit.per);
  }

  partsAt(limit, time) {
    return max(0n, this.parts - max(1n, BigInt(limit.refill ?? limit.limit)) * (time - this.since));
  }

  left(limit, time) {
    const per = BigInt(limit.per);
    return (this.partsAt(limit, time) + per - 1n) / per;
  }

  add(limit, time, amount) {
    const per = BigInt(limit.per);
    this.parts = min(MAX_USED * per, max(0n, this.partsAt(limit, time) + amount * per));
    this.since = time;
  }
}

class Stepped extends Draining {
  start(limit, time) {
    this.count = 0n;
    this.debt = 0n;
    this.since = this.stepStart(limit, time);
  }

  stepStart(limit, time) {
    return limit.align === 'first-call' ? time : floorTo(time, BigInt(limit.per));
  }

  steps(limit, time) {
    return (time - this.stepStart(limit, this.since)) / BigInt(limit.per);
  }

  catchUp(limit, time) {
    this.count = this.left(limit, time);
    this.since = this.stepStart(limit, this.since) + this.steps(limit, time) * BigInt(limit.per);
  }
}

class SteppedBucket extends Stepped {
  gainIn(limit, spanMs) {
    return (spanMs / BigInt(limit.per)) * BigInt(limit.refill);
  }

  left(limit, time) {
    return max(0n, this.count - this.steps(limit, time) * BigInt(limit.refill));
  }

  add(limit, time, amount) {
    this.catchUp(limit, time);
    this.count = min(MAX_USED, max(0n, this.count + amount));
  }
}

/** `debt` is the part of `count` that settles put above the limit, and all that the next window inherits. */
class FixedWindow extends Stepped {
  admit(_limit, _time, _charge, amount) {
    return amount;
  }

  left(limit, time) {
    const steps = this.steps(limit, time);
    return steps === 0n ? this.count : max(0n, this.owed(limit) - (steps - 1n) * sizeOf(limit));
  }

  /** A raised limit absorbs debt, and a limit of 0, which could never pay, has none. */
  owed(limit) {
    return sizeOf(limit) === 0n ? 0n : min(this.debt, max(0n, this.count - sizeOf(limit)));
  }

  holds(limit, time, spell) {
    return super.holds(limit, time, spell) && this.steps(limit, time) === 0n;
  }

  catchUp(limit, time) {
    const isNewWindow = this.steps(limit, time) > 0n;
    super.catchUp(limit, time);
    if (!isNewWindow) return;
    this.debt = this.count;
    this.spell++;
  }

  add(limit, time, amount) {
    this.catchUp(limit, time);
    const change = min(MAX_USED - this.count, amount);
    this.debt = max(0n, this.owed(limit) + change);
    this.count += change;
    this.debt = this.owed(limit);
  }
}

const DAY_MS = 86_400_000n;
const LONGEST_DAYS = { day: 2n, week: 8n, month: 32n, year: 367n };

/** It keeps the period in which its usage began. Only the one that holds that period's end inherits `debt`. */
class CalendarWindow {
  count = 0n;
  debt = 0n;
  start = 0n;
  end = 0n;
  spell = 0;

  constructor(limit) {
    this.longestMs = LONGEST_DAYS[limit.per] * DAY_MS;
  }

  owed(limit) {
    return FixedWindow.prototype.owed.call(this, limit);
  }

  period(limit, time) {
    return time < this.end ? this : periodAt(limit, time);
  }

  used(limit, time) {
    if (time < this.end) return this.count;
    return this.owed(limit) > 0n && time < periodAt(limit, this.end).end ? this.owed(limit) : 0n;
  }

  isInUse(time) {
    return time < this.end + (this.debt > 0n ? this.longestMs : 0n);
  }

  timeWhenAtMost(limit, time, amount) {
    if (this.used(limit, time) <= amount) return time;
    return this.timeWhenAtMost(limit, this.period(limit, time).end, amount);
  }

  charge(limit, time, cost) {
    if (time >= this.end) {
      Object.assign(this, { count: this.used(limit, time), debt: 0n, spell: this.spell + 1 }, periodAt(limit, time));
    }
    this.add(limit, min(cost, MAX_USED - this.count));
    return this.spell;
  }

  refund(limit, time, spell, amount) {
    if (spell !== this.spell || time >= this.end) return false;
    this.add(limit, -amount);
    if (this.count <= 0n) this.end = 0n;
    return true;
  }

  add(limit, amount) {
    this.debt = max(0n, this.owed(limit) + amount);
    this.count += amount;
    this.debt = this.owed(limit);
  }

  clamp(recordTime, now) {
    if (!this.isInUse(recordTime)) this.end = this.debt = 0n;
    else if (this.start - now > DAY_MS) [this.start, this.end] = [now, this.end - (this.start - now)];
  }
}

class Sliding {
  entries = [];

  constructor(limit) {
    this.per = BigInt(limit.per);
  }

  live(time) {
    const since = time - this.per;
    return this.entries.filter(({ at, cost }) => at > since && cost > 0n);
  }

  isInUse(time) {
    return this.live(time).length > 0;
  }

  used(_limit, time) {
    return this.live(time).reduce((sum, { cost }) => sum + cost, 0n);
  }

  timeWhenAtMost(limit, time, amount) {
    let used = this.used(limit, time);
    let when = time;
    for (const { at, cost } of this.live(time)) {
      if (used <= amount) break;
      used -= cost;
      when = at + this.per;
    }
    return when;
  }

  charge(limit, time, cost, label) {
    const precision = BigInt(limit.precision ?? Math.max(1, Math.floor(limit.per / 60)));
    this.entries = this.live(time);
    const last = this.entries.at(-1);
    const isSameSlice = last && last.at / precision === time / precision;
    if (limit.algorithm === 'slidingLog' || !isSameSlice) this.entries.push({ cost: 0n, label });
    const entry = this.entries.at(-1);
    entry.cost += min(cost, MAX_USED - this.used(limit, time));
    entry.at = time;
    return entry;
  }

  refund(_limit, time, entry, amount) {
    if (!this.live(time).includes(entry)) return false;
    entry.cost -= amount;
    return true;
  }

  clamp(recordTime, now) {
    this.entries = this.live(recordTime);
    for (const entry of this.entries) entry.at = min(entry.at, now);
  }
}

class Places {
  /** The first to end comes first. */
  leases = [];

  live(time) {
    return this.leases.slice(this.countEndedBy(time));
  }

  countEndedBy(time) {
    const index = this.leases.findIndex(({ endsAt }) => endsAt > time);
    return index < 0 ? this.leases.length : index;
  }

  isInUse(time) {
    return this.live(time).length > 0;
  }

  used(_limit, time) {
    return BigInt(this.live(time).length);
  }

  timeWhenAtMost(_limit, time, amount) {
    return this.live(time).at(-1 - Number(amount))?.endsAt ?? time;
  }

  charge(limit, time) {
    const lease = { endsAt: time + BigInt(leaseOf(limit)) };
    this.leases = this.live(time);
    this.leases.splice(this.leases.findLastIndex(({ endsAt }) => endsAt <= lease.endsAt) + 1, 0, lease);
    return lease;
  }

  refund(_limit, time, lease) {
    if (!this.live(time).includes(lease)) return false;
    this.leases.splice(this.leases.indexOf(lease), 1);
    return true;
  }

  clamp(recordTime, now) {
    this.leases = this.live(recordTime);
    for (const lease of this.leases) lease.endsAt -= recordTime - now;
  }
}

export function newUsage(limit) {
  if (limit.algorithm === 'concurrency') return new Places();
  if (limit.algorithm === 'calendarWindow') return new CalendarWindow(limit);
  if (limit.algorithm === 'fixedWindow') return new FixedWindow();
  if (limit.algorithm.startsWith('sliding')) return new Sliding(limit);
  return limit.stepped ? new SteppedBucket() : new SmoothBucket();
}

export const copyUsage = (usage) => Object.setPrototypeOf(structuredClone(usage), Object.getPrototypeOf(usage));
