import { copyUsage, max, newUsage } from './usage.js';

const SKEW_MS = 2000n;
export const FOREVER = 1n << 200n;

export const usageId = (name, limit) => JSON.stringify([name, limit.algorithm, limit.per]);

/** All that the model knows of one key. */
export class KeyRecord {
  time = 0n;
  usages = new Map();
  /** When each kind of block ends. A refund lifts only that of `blockFor`. */
  blocks = { manual: 0n, blockFor: 0n };
  stored;

  /** The time that a call at `now` counts as. Clamps the record if `now` is far behind it. */
  timeFor(now) {
    if (this.time - now <= SKEW_MS) return max(now, this.time);
    for (const usage of this.usages.values()) usage.clamp(this.time, now);
    const rewind = (until) => (until === FOREVER ? until : until - (this.time - now));
    this.blocks = { manual: rewind(this.blocks.manual), blockFor: rewind(this.blocks.blockFor) };
    this.time = now;
    return now;
  }

  /** For calls that must not store a clamp. */
  forReading(now) {
    if (this.time - now <= SKEW_MS) return this;
    const usages = new Map([...this.usages].map(([id, usage]) => [id, copyUsage(usage)]));
    return Object.assign(new KeyRecord(), this, { usages });
  }

  usage(name, limit) {
    const id = usageId(name, limit);
    if (!this.usages.has(id)) this.usages.set(id, newUsage(limit));
    return this.usages.get(id);
  }

  /** How many limits that are not among `ids` have usage. */
  countOthersInUse(ids, time) {
    return [...this.usages].filter(([id, usage]) => !ids.includes(id) && usage.isInUse(time)).length;
  }

  storedLimits(now) {
    return this.stored && now < this.stored.until ? this.stored.limits : undefined;
  }

  blockWait(time) {
    const until = max(this.blocks.manual, this.blocks.blockFor);
    return until === FOREVER ? Infinity : Number(max(0n, until - time));
  }

  block(time, durationMs, kind) {
    const until = durationMs === Infinity ? FOREVER : time + BigInt(durationMs);
    this.blocks[kind] = max(this.blocks[kind], until);
    this.time = time;
  }
}
