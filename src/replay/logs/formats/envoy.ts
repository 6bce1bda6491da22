import { Entry, present, setRequestLine, statusOf } from '../entry.ts';
import { CUT_SHORT, NOT_HTTP } from '../reasons.ts';
import type { Format } from './format.ts';

/** Time, request and status. Envoy escapes nothing. */
const START = /^\[(\d{4}-[^\]]{10,40})\] "(.*?)" (\d{1,3}) /s;
/** Bytes in and out and two timings, before the quoted headers. Istio has more fields before them. */
const COUNTS = / \d+ \d+ (?:\d+|-) (?:\d+|-) "/;
/** What Istio adds: the upstream's cluster, two local addresses and the peer. */
const ISTIO_END = /^[^"]*" \S+ \S+ \S+ (\S+:\d+)(?: |$)/;

/** The default formats of Envoy and Istio. */
export const envoy: Format = (file) => (line) => {
  const start = START.exec(line);
  if (start === null) return undefined;
  const rest = line.slice(start[0].length);
  const counts = COUNTS.exec(rest);
  if (counts === null) return undefined;
  const [forwardedFor, userAgent, , host, end] = rest.slice(counts.index + counts[0].length).split('" "', 5);
  if (end === undefined) return CUT_SHORT;
  const timeMs = file.times.read(start[1]);
  if (typeof timeMs !== 'number') return timeMs;
  const entry = new Entry('Envoy', timeMs, ISTIO_END.exec(end)?.[1] ?? '');
  entry.status = statusOf(start[3]);
  entry.forwardedFor = present(forwardedFor);
  entry.userAgent = present(userAgent);
  entry.host = present(host);
  return setRequestLine(entry, start[2]) ? entry : NOT_HTTP;
};
