import type { Match } from '../types.ts';
import type { GlobSet } from './glob.ts';
import type { RequestView } from './request.ts';

/** Whether the match holds under the path's reading of that number. `inDoubt` is the answer where the request is unclear. */
export function holds(match: Match, request: RequestView, reading: number, inDoubt: boolean): boolean {
  const { methods, paths, hosts, addresses } = match;
  if (methods !== undefined && !methods.has(request.method)) return false;
  if (paths !== undefined && !(request.path.isDoubtful ? inDoubt : paths.has(request.path.readings[reading])))
    return false;
  if (hosts !== undefined && !(request.isHostDoubtful ? inDoubt : hosts.has(request.host))) return false;
  for (const [name, values] of match.headers) if (!hasHeader(values, request.header(name), inDoubt)) return false;
  if (addresses !== undefined && !addresses.has(request.point)) return false;
  for (const other of match.not) if (holds(other, request, reading, !inDoubt)) return false;
  return true;
}

/** Of a header that was sent twice, a server may take either value, or both joined. */
function hasHeader(values: GlobSet, sent: string | readonly string[] | undefined, inDoubt: boolean): boolean {
  if (typeof sent !== 'object') return sent !== undefined && values.has(sent);
  const fits = (value: string) => values.has(value);
  return inDoubt ? sent.some(fits) || fits(sent.join(', ')) : sent.every(fits);
}

/** The match and all those under its `not`. */
export function withNested(match: Match): Match[] {
  return [match, ...match.not.flatMap(withNested)];
}

/** What the matches read of a request, written as sources. */
export function readsOf(matches: readonly Match[]): string[] {
  const reads = new Set<string>();
  const note = ({ methods, paths, hosts, addresses, headers, not }: Match): void => {
    if (methods) reads.add('method');
    if (paths) reads.add('path');
    if (hosts) reads.add('host');
    if (addresses) reads.add('address');
    for (const [name] of headers) reads.add(`header:${name}`);
    not.forEach(note);
  };
  matches.forEach(note);
  return [...reads];
}
