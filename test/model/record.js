import { copyUsage, max, newUsage } from './usage.js';

const SKEW_MS = 2000n;
export const FOREVER = 1n << 200n;

export const endOf = (time, durationMs) => (durationMs === Infinity ? FOREVER : time + BigInt(durationMs));

export const usageId = (name, limit) => JSON.stringify([name, limit.algorithm, limit.per]);

/** All that the model knows of one key. */
export class KeyRecord {
  time = 0n;
  usages = new Map();
  /** When each kind of block ends. A refund lifts only that of `blockFor`. */
  blocks = { manual: 0n, blockFor: 0n };
  /** The blocks under a `blockFor` that grows, oldest first, since strikes were last forgotten. */
  offences = [];
  hasPassedSinceOffence = false;
  stored;
  merges = new Map();

  /** The time that a call at `now` counts as. Clamps the record if `now` is far behind it. */
  timeFor(now) {
    if (this.time - now <= SKEW_MS) return max(now, this.time);
    for (const usage of this.usages.values()) usage.clamp(this.time, now);
    const rewind = (until) => (until === FOREVER ? until : until - (this.time - now));
    this.blocks = { manual: rewind(this.blocks.manual), blockFor: rewind(this.blocks.blockFor) };
    this.offences = this.offences.map((offence) => ({ ...offence, endsAt: rewind(offence.endsAt) }));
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

  /** What was stored plainly, if it still applies, and then each merge that does. */
  storedParts(now) {
    return [this.stored, ...this.merges.values()].filter((part) => part && now < part.until);
  }

  latestOffence(time) {
    const latest = this.offences.at(-1);
    return latest && time < latest.endsAt + latest.forgetAfter ? latest : undefined;
  }

  /** Returns the length of its block. */
  offend(time, lengths, forgetAfter) {
    const latest = this.latestOffence(time);
    const strikes = latest ? latest.strikes + Number(this.hasPassedSinceOffence) : 1;
    const length = lengths[strikes - 1] ?? lengths.at(-1);
    const offence = { name: Symbol(), strikes, endsAt: endOf(time, length), forgetAfter: BigInt(forgetAfter) };
    this.offences = [...(latest ? this.offences : []), offence];
    this.hasPassedSinceOffence = false;
    return length;
  }

  /** For a permit taken after the offence of that name. Says whether the block goes. One that a pardon bared stays. */
  pardon(time, name) {
    const latest = this.latestOffence(time);
    if (!latest) return true;
    const previous = this.offences.at(-2);
    if (latest.isBared || name === latest.name || (previous && name !== previous.name)) return false;
    this.offences = previous ? [...this.offences.slice(0, -2), { ...previous, isBared: true }] : [];
    this.hasPassedSinceOffence = true;
    return true;
  }

  blockWait(time) {
    const until = max(this.blocks.manual, this.blocks.blockFor);
    return until === FOREVER ? Infinity : Number(max(0n, until - time));
  }

  block(time, durationMs, kind) {
    this.blocks[kind] = max(this.blocks[kind], endOf(time, durationMs));
    this.time = time;
  }
}
