import type { LoggedRequest } from './types.ts';

/** A request on its way from a line to the caller. Every format makes this one shape, which keeps the path fast. */
export class Entry implements LoggedRequest {
  timeMs: number;
  /** As logged, until `client.ts` has settled it. */
  address: string;
  /** The other end of the socket, where the log gives that beside its own idea of the client. */
  peer: string | undefined = undefined;
  method = '';
  target = '';
  host: string | undefined = undefined;
  status: number | undefined = undefined;
  userAgent: string | undefined = undefined;
  referer: string | undefined = undefined;
  forwardedFor: string | undefined = undefined;
  headers: Map<string, string> | undefined = undefined;
  values: Map<string, string> | undefined = undefined;
  /** The format's name, for a person. */
  format: string;
  /** The file's place among the files, the oldest first. */
  fileRank = 0;
  line = 0;
  /** How many places it takes in the window that puts requests in order. */
  weight = 1;

  constructor(format: string, timeMs: number, address: string) {
    this.format = format;
    this.timeMs = timeMs;
    this.address = address;
  }
}

/** The headers that most logs have, which so need no map. */
export const HEADER_FIELDS: ReadonlyMap<string, 'host' | 'userAgent' | 'referer' | 'forwardedFor'> = new Map([
  ['host', 'host'],
  ['user-agent', 'userAgent'],
  ['referer', 'referer'],
  ['x-forwarded-for', 'forwardedFor'],
] as const);

/** A logged header, by its name in lower case. */
export function headerOf(request: LoggedRequest, name: string): string | undefined {
  const field = HEADER_FIELDS.get(name);
  return field === undefined ? request.headers?.get(name) : request[field];
}

export function setHeader(entry: Entry, name: string, value: string): void {
  const field = HEADER_FIELDS.get(name);
  if (field !== undefined) entry[field] = value;
  else entry.headers = (entry.headers ?? new Map()).set(name, value);
}

export function setValue(entry: Entry, name: string, value: string): void {
  entry.values = (entry.values ?? new Map()).set(name, value);
}

/** Logs write a dash, or nothing, for what a request lacked. */
export function present(text: string | undefined): string | undefined {
  return text === '-' || text === '' ? undefined : text;
}

export function statusOf(text: string | undefined): number | undefined {
  const status = Number.parseInt(text ?? '', 10);
  return status >= 100 && status <= 999 ? status : undefined;
}

const METHOD = /^[A-Za-z][\w-]{0,31}$/;
const VERSION = / HTTP\/\d(?:\.\d)?$/;
const LONGEST_VERSION = ' HTTP/1.1'.length;
const ABSOLUTE_TARGET = /^[a-z]{2,5}:\/\/(?:[^/?#@]*@)?([^/?#]*)/i;

/** Takes the method and target from a line such as `GET /a HTTP/1.1`. False if it is not one. */
export function setRequestLine(entry: Entry, text: string): boolean {
  const space = text.indexOf(' ');
  const method = text.slice(0, Math.max(space, 0));
  if (method !== 'GET' && !METHOD.test(method)) return false;
  const versionAt = text.endsWith(' HTTP/1.1') ? text.length - LONGEST_VERSION : text.search(VERSION);
  const target = text.slice(space + 1, versionAt < 0 ? text.length : versionAt);
  // HTTP/0.9 names no version, and nor does a line that the server has shortened.
  if (target === '' || (versionAt < 0 && target[0] !== '/' && !ABSOLUTE_TARGET.test(target))) return false;
  entry.method = method;
  setTarget(entry, target);
  return true;
}

export function setTarget(entry: Entry, target: string): void {
  entry.target = target;
  if (target[0] !== '/') entry.host ??= ABSOLUTE_TARGET.exec(target)?.[1];
}
