import { withoutPort } from '../client.ts';
import { Entry, present, setRequestLine, statusOf } from '../entry.ts';
import { NOT_HTTP } from '../reasons.ts';
import { QUOTED, unescapeBackslashes } from './escapes.ts';
import type { Format } from './format.ts';

const TIME = String.raw`(\d{4}-\d\d-\d\dT[\d:.]+Z)`;
/** Type, end, balancer, client, target, three timings, two statuses, two sizes, request and user agent. */
const LINE = new RegExp(
  String.raw`^(?:\w+ )?${TIME} \S+ (\S+:\d+) \S+ (?:-?[\d.]+ ){3}(\d+|-) \S+ \d+ \d+ ${QUOTED} ${QUOTED}(?= |$)`,
  's',
);
/** Cipher, protocol, target group, trace, domain, certificate, priority and start. Older logs stop sooner. */
const LATER_FIELDS = new RegExp(String.raw`^ \S+ \S+ \S+ (?:"[^"]*"|[^\s"]+) \S+ \S+ \S+ ${TIME}`);
const ORIGIN = /^\w+:\/\/[^/?]*/;
const USUAL_PORT = /:(?:80|443)$/;

/** AWS's Application Load Balancer, and the Classic one, whose lines have no type. */
export const alb: Format = (file) => (line) => {
  const match = LINE.exec(line);
  if (match === null) return undefined;
  const [whole, end, client, status, request, userAgent] = match;
  const timeMs = file.times.read(LATER_FIELDS.exec(line.slice(whole.length))?.[1] ?? end);
  if (typeof timeMs !== 'number') return timeMs;
  const entry = new Entry('AWS ALB', timeMs, withoutPort(client));
  entry.status = statusOf(status);
  entry.userAgent = present(unescapeBackslashes(userAgent));
  if (!setRequestLine(entry, unescapeBackslashes(request))) return NOT_HTTP;
  // The balancer makes up the whole URL; the client sent a path and a Host header.
  entry.target = entry.target.replace(ORIGIN, '') || '/';
  entry.host = entry.host?.replace(USUAL_PORT, '');
  return entry;
};
