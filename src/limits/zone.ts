// Time zones, from the runtime's own data. A wall time is what a zone's clocks show, in milliseconds as if it were UTC.

import { HeadgateError, type InputCode } from '../errors.ts';
import { Cache } from './cache.ts';
import { describe } from './check.ts';
import { DAY_MS } from './duration.ts';
import { ownCopy } from './text.ts';

/** Twice what the runtime has, since a name can be written in either case. */
const MAX_CACHED_ZONES = 2400;

const MAX_NAME_LENGTH = 64;
/** Leaves out offsets such as `+02:00`, which only some runtimes take. */
const ZONE_NAME = /^[a-z][\w+/-]*$/i;
/** Some runtimes also take other abbreviations, and guess: `BST` is Bangladesh there. */
const FOREIGN_ABBREVIATION = /^(?!UTC|UCT|GMT|[EMH]ST|[CEMW]ET|PRC|RO[CK])[a-z]{3}$/i;
const OFFSET = /GMT(?:([+\u2212-])(\d\d):(\d\d)(?::(\d\d))?)?/;

export class Zone {
  private readonly format: Intl.DateTimeFormat | undefined;

  /** Throws if the runtime has no such zone. */
  constructor(timeZone: string) {
    // The first formatter takes some 20 ms to make, which UTC can be spared.
    if (timeZone !== 'UTC') this.format = new Intl.DateTimeFormat('en-US', { timeZone, timeZoneName: 'longOffset' });
  }

  wallTimeAt(ms: number): number {
    return ms + this.offsetAt(ms);
  }

  /** A wall time that daylight saving skips moves later by the gap, and one that it repeats is the first. */
  momentOf(wallMs: number): number {
    const offsetBefore = this.offsetAt(wallMs - DAY_MS);
    const byOffsetBefore = wallMs - offsetBefore;
    if (this.offsetAt(byOffsetBefore) === offsetBefore) return byOffsetBefore;
    const byOffsetAfter = wallMs - this.offsetAt(wallMs + DAY_MS);
    return this.wallTimeAt(byOffsetAfter) === wallMs ? byOffsetAfter : byOffsetBefore;
  }

  private offsetAt(ms: number): number {
    if (this.format === undefined) return 0;
    const [, sign, hours = 0, minutes = 0, seconds = 0] = OFFSET.exec(this.format.format(ms)) as RegExpExecArray;
    const offsetMs = ((Number(hours) * 60 + Number(minutes)) * 60 + Number(seconds)) * 1000;
    return sign === '+' ? offsetMs : -offsetMs;
  }
}

const zones = new Cache<Zone>(MAX_CACHED_ZONES);

/** `undefined` if the runtime has no zone of that name. */
export function zoneNamed(name: string): Zone | undefined {
  const known = zones.get(name);
  if (known !== undefined || !ZONE_NAME.test(name) || FOREIGN_ABBREVIATION.test(name)) return known;
  try {
    return zones.set(ownCopy(name), new Zone(name));
  } catch {
    return undefined;
  }
}

export function checkZone(name: unknown, code: InputCode): string {
  if (typeof name === 'string' && name.length <= MAX_NAME_LENGTH && zoneNamed(name) !== undefined) return name;
  throw new HeadgateError(
    code,
    `timeZone is ${describe(name)}, which is not the IANA name of a time zone that this runtime knows. Write one such as ` +
      "'Europe/Berlin' or 'America/New_York', or leave it out for UTC. An offset or an abbreviation cannot follow " +
      'daylight saving.',
  );
}
