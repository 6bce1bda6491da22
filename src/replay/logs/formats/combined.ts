// The common log format, and what nginx, Apache, ingress-nginx and Traefik add to it.

import { Entry, present, setRequestLine, setValue, statusOf } from '../entry.ts';
import { CUT_SHORT, NOT_HTTP } from '../reasons.ts';
import { QUOTED, unescapeBackslashes } from './escapes.ts';
import { type Extra, withExtras } from './extras.ts';
import type { Format } from './format.ts';

const HOST = String.raw`[\w.*-]+(?::\d+)?`;
const IP = String.raw`(?:\d+\.[\d.]+(?::\d+)?|\[?[\da-fA-F]*:[\da-fA-F]*:[\w:.%\]]*)`;
/** A virtual host, the client and the identity. Only an address tells them from the words of a prefix. */
const SENDER = String.raw`(?:(?:(${HOST}) )?(${IP}(?:, ?${IP})*) \S+|([\w.-]+|unix:) -)`;
/** The client chooses its user name, which may hold spaces and brackets, but no bare quote. */
const USER = '(""|[^"\\\\]*?(?:\\\\.[^"\\\\]*?)*?)';
const LINE = new RegExp(
  String.raw`^${SENDER} ${USER} \[([^\]]{10,40})\] (?:"?(${HOST})"? )?${QUOTED} (\d{1,3}|-) [\d-]+(?: ${QUOTED} ${QUOTED})?(?= |$)`,
  's',
);
/** A list such as X-Forwarded-For or `$upstream_addr` is one field, though it has a space after each comma. */
const BARE = String.raw`(\S+(?:(?<=,) [^\s="]+(?= |$)){0,64})`;
const EXTRA = new RegExp(String.raw` +(?:([\w.-]{1,64})=)?(?:${QUOTED}(?= |$)|${BARE})`, 'sy');
const INGRESS_END = /^ \d+ (\d+\.\d+) \[/;
const TRAEFIK_END = /" \d+ (?:"[^"]*"|-) (?:"[^"]*"|-) \d+ms$/;
const MAX_EXTRAS = 64;

export const combined: Format = (file) => (line) => {
  const match = LINE.exec(line);
  if (match === null) return undefined;
  const timeMs = file.times.read(match[5]);
  if (typeof timeMs !== 'number') return timeMs;
  const rest = line.slice(match[0].length);
  const hasAgent = match[10] !== undefined;
  if (!hasAgent && rest.startsWith(' "') && (file.isUnended || !rest.endsWith('"'))) return CUT_SHORT;

  const entry = new Entry(hasAgent ? 'combined' : 'common', timeMs, match[2] ?? match[3]);
  entry.host = present(match[1] ?? match[6]);
  entry.status = statusOf(match[8]);
  if (!setRequestLine(entry, unescapeBackslashes(match[7]))) return NOT_HTTP;
  if (match[4] !== '-' && match[4] !== '""') setValue(entry, 'user', unescapeBackslashes(match[4]));
  if (hasAgent) {
    entry.referer = present(unescapeBackslashes(match[9]));
    entry.userAgent = present(unescapeBackslashes(match[10]));
  }
  if (rest === '') return entry;

  const traefikEndAt = hasAgent && rest.endsWith('ms') ? line.search(TRAEFIK_END) : -1;
  if (traefikEndAt >= 0) {
    entry.format = 'Traefik';
    // Traefik escapes nothing in a header.
    entry.userAgent = present(line.slice(match[0].length - 1 - match[10].length, traefikEndAt));
    return entry;
  }
  const seconds = INGRESS_END.exec(rest)?.[1];
  if (seconds !== undefined) {
    entry.format = 'ingress-nginx';
    entry.timeMs = file.times.startOf(timeMs, Number(seconds) * 1000);
  }
  return withExtras(entry, extrasIn(rest), file);
};

function extrasIn(rest: string): Extra[] {
  const extras: Extra[] = [];
  EXTRA.lastIndex = 0;
  while (extras.length < MAX_EXTRAS) {
    const match = EXTRA.exec(rest);
    if (match === null) break;
    extras.push({ name: match[1], text: unescapeBackslashes(match[2] ?? match[3]), isQuoted: match[2] !== undefined });
  }
  return extras;
}
