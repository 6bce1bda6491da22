// The fields that a site has added to a server's usual line.

import { addressIn } from '../client.ts';
import { type Entry, present } from '../entry.ts';
import type { FieldNames } from './field-names.ts';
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
const WITH_PORT = /^[\d.]+:|\]:/;

/** Finds X-Forwarded-For and the host among `extras`, and what `--field` names by number or by name. */
export function takeExtras(entry: Entry, extras: readonly Extra[], names: FieldNames): void {
  const record = names.given.size > 0 ? new FieldRecord() : undefined;
  for (let index = 0; index < extras.length; index++) {
    const { name, text, isQuoted } = extras[index];
    if (name === undefined ? isQuoted && endsInClient(text) : FORWARDED_NAME.test(name)) {
      entry.forwardedFor ??= present(text);
    } else if (name !== undefined && HOST_NAME.test(name)) {
      entry.host ??= present(text);
    }
    if (record === undefined) continue;
    const roles = [...names.rolesGivenTo(String(index + 1)), ...(name === undefined ? [] : names.rolesGivenTo(name))];
    record.add(
      roles.map((role) => ({ role, rank: 0 })),
      text,
    );
  }
  record?.fill(entry);
}

/** Only the last entry is a proxy's own work. An address with a port is an upstream's. */
function endsInClient(text: string): boolean {
  const last = text.slice(text.lastIndexOf(',') + 1).trim();
  return last.length > 1 && !WITH_PORT.test(last) && addressIn(last) !== undefined;
}
