// The fields that a site has added to a server's usual line.

import { addressIn } from '../client.ts';
import { type Entry, present } from '../entry.ts';
import type { Skip } from '../reasons.ts';
import type { FileContext } from './format.ts';
import { FieldRecord } from './record.ts';

export interface Extra {
  /** Of one written as `name=value`. */
  name?: string | undefined;
  text: string;
  /** Whether it is written as a header would be. An upstream's address is usually bare. */
  isQuoted: boolean;
}

const FORWARDED_NAME = /^(?:xff|(?:http[_-])?(?:x[_-])?forwarded[_-]?for)$/i;
const HOST_NAME = /^(?:http_|v)?host$/i;
/** The dot tells IPv4 from the first group of an IPv6 address, which may be all digits. */
const WITH_PORT = /^\d+\.[\d.]+:|\]:/;
/** nginx's `$msec`. */
const MSEC = /^\d{10}\.\d{3}$/;

/** Finds X-Forwarded-For, the host and a finer time among `extras`, and what `--field` names by number or by name. */
export function withExtras(entry: Entry, extras: readonly Extra[], { names, times }: FileContext): Entry | Skip {
  const { given } = names;
  const record = given.size > 0 ? new FieldRecord() : undefined;
  for (let index = 0; index < extras.length; index++) {
    const { name, text, isQuoted } = extras[index];
    // A guess must not stand in for the field that was asked for.
    if (name === undefined ? isQuoted && endsInClient(text) : FORWARDED_NAME.test(name)) {
      if (!given.has('header:x-forwarded-for')) entry.forwardedFor ??= present(text);
    } else if (name !== undefined && HOST_NAME.test(name)) {
      if (!given.has('header:host')) entry.host ??= present(text);
    } else if (!given.has('time') && isSameSecond(text, entry.timeMs)) {
      entry.timeMs = times.read(text) as number;
    }
    if (record === undefined) continue;
    const roles = [...names.rolesGivenTo(String(index + 1)), ...(name === undefined ? [] : names.rolesGivenTo(name))];
    record.add(
      roles.map((role) => ({ role, rank: 0 })),
      text,
    );
  }
  if (record === undefined) return entry;
  const timeMs = record.readTime(times) ?? entry.timeMs;
  if (typeof timeMs !== 'number') return timeMs;
  entry.timeMs = timeMs;
  record.fill(entry);
  return entry;
}

const isSameSecond = (text: string, timeMs: number): boolean =>
  MSEC.test(text) && Number.parseInt(text, 10) * 1000 === timeMs;

/** Only the last entry is a proxy's own work. An address with a port is an upstream's. */
function endsInClient(text: string): boolean {
  const last = text.slice(text.lastIndexOf(',') + 1).trim();
  return last.length > 1 && !WITH_PORT.test(last) && addressIn(last) !== undefined;
}
