import { Entry, present, setHeader, setRequestLine, setTarget, setValue, statusOf } from '../entry.ts';
import { NO_TIME, NOT_HTTP, type Skip } from '../reasons.ts';
import type { TimeReader } from '../time.ts';
import type { Field, Role } from './field-names.ts';

/** What Caddy and Traefik write in place of a secret. As a key, it would make all clients one. */
const REDACTED = 'REDACTED';
const TIME_OF_DAY = /^\d\d?:\d\d/;
const METHOD = /^[\w-]+$/;

/** The fields of one line of a log that names its fields, by role. */
export class FieldRecord {
  private readonly best = new Map<Role, { text: string; rank: number }>();

  add(fields: readonly Field[], text: string): void {
    if (present(text) === undefined || text === REDACTED) return;
    for (const { role, rank } of fields) {
      if (rank < (this.best.get(role)?.rank ?? Infinity)) this.best.set(role, { text, rank });
    }
  }

  get(role: Role): string | undefined {
    return this.best.get(role)?.text;
  }

  /** Nothing, if no field has one. `zone` follows a time that the format says is in that zone. */
  readTime(times: TimeReader, zone = ''): number | Skip | undefined {
    const [date, time] = [this.get('date'), this.get('time')];
    const isSplit = date !== undefined && time !== undefined && TIME_OF_DAY.test(time);
    const text = isSplit ? `${date} ${time}${zone}` : (time ?? date);
    return text === undefined ? undefined : times.read(text);
  }

  toEntry(format: string, times: TimeReader, zone = ''): Entry | Skip {
    const timeMs = this.readTime(times, zone) ?? NO_TIME;
    if (typeof timeMs !== 'number') return timeMs;
    const entry = new Entry(format, timeMs, '');
    return this.fill(entry) ? entry : NOT_HTTP;
  }

  /** Lays all but the time over what `entry` has. False if it is plainly no HTTP request. */
  fill(entry: Entry): boolean {
    for (const [role, { text }] of this.best) {
      if (role.startsWith('header:')) setHeader(entry, role.slice('header:'.length), text);
      else if (role.startsWith('value:')) setValue(entry, role.slice('value:'.length), text);
    }
    entry.address = this.get('address') ?? entry.address;
    entry.status = statusOf(this.get('status')) ?? entry.status;
    const [request, method, query] = [this.get('request'), this.get('method'), this.get('query')];
    // The request line is as the client sent it, where a path may have been tidied or rewritten.
    if (request !== undefined && setRequestLine(entry, request)) return true;
    const path = this.get('path') ?? (request?.startsWith('/') ? request : undefined);
    if (path !== undefined) {
      setTarget(entry, query === undefined || path.includes('?') ? path : `${path}?${query.replace(/^\?/, '')}`);
    }
    entry.method = method?.toUpperCase() ?? entry.method;
    return (request === undefined || path !== undefined) && (method === undefined || METHOD.test(method));
  }
}
