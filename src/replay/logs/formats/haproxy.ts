import { withoutPort } from '../client.ts';
import { Entry, setRequestLine, statusOf } from '../entry.ts';
import { CUT_SHORT, NOT_HTTP } from '../reasons.ts';
import { unescapeHashes } from './escapes.ts';
import { withExtras } from './extras.ts';
import type { Format } from './format.ts';

/** Client, time, frontend, backend, five timers and status; then counters, captured headers and the request. */
const LINE =
  /^((?:[\da-fA-F:.[\]]+|unix):\d+) \[([^\]]{10,40})\] \S+ \S+ (?:[+-]?\d+\/){4}\+?\d+ (-?\d+) [^"{]*(?:\{([^}]*)\}[^"]*)?"([^"]*)("?)/;
/** HAProxy's ingress controller logs the host before the path. */
const HOST_AND_PATH = /^([\w.-]+(?::\d+)?)(\/.*)/s;
const MAX_CAPTURES = 64;

/** `option httplog` and `option httpslog`. */
export const haproxy: Format = (file) => (line) => {
  const match = LINE.exec(line);
  if (match === null) return undefined;
  const [, client, time, status, captures, request, closingQuote] = match;
  // HAProxy itself cuts a line at 1,024 bytes, and such a request still counts.
  if (closingQuote === '' && file.isUnended) return CUT_SHORT;
  const timeMs = file.times.read(time);
  if (typeof timeMs !== 'number') return timeMs;
  const entry = new Entry('HAProxy', timeMs, withoutPort(client));
  entry.status = statusOf(status);
  if (!setRequestLine(entry, unescapeHashes(request))) return NOT_HTTP;
  const joined = HOST_AND_PATH.exec(entry.target);
  if (joined !== null) [, entry.host, entry.target] = joined;
  if (captures === undefined) return entry;
  const extras = captures.split('|', MAX_CAPTURES).map((text) => ({ text: unescapeHashes(text), isQuoted: true }));
  return withExtras(entry, extras, file);
};
