import type { Trust } from '../../http/core/proxies.ts';

/** The formats that `--format` can insist on. `combined` is every format of nginx and Apache. */
export const LOG_FORMATS = ['combined', 'caddy', 'traefik', 'haproxy', 'envoy', 'alb', 'w3c', 'json', 'csv'] as const;

export type LogFormat = (typeof LOG_FORMATS)[number];

/** Text is taken as the command's flags give it. An error names the flag. */
export interface LogOptions {
  /** Files in any order, plain or gzipped. `-` is standard input. */
  paths: readonly string[];
  /** `--format`: one of `LOG_FORMATS`, or a server's name such as `nginx`. By default each line's is recognised. */
  format?: string | undefined;
  /** `--field`, once for each: `time=ts`, `address=client.ip`, `header:x-api-key=apiKey`, `value:plan=user.plan`. */
  fields?: readonly string[] | undefined;
  /** `--time-zone`: the zone of times that name none. UTC by default. */
  timeZone?: string | undefined;
  /** `--trust-proxy`: the number of proxies in front of the server that wrote the log, or their ranges. */
  trustProxy?: number | string | readonly string[] | Trust | undefined;
  /** `--reorder`: how many lines from its place in time a request may be. 50,000 by default. */
  reorder?: number | string | undefined;
  /** What `-` reads, in place of `process.stdin`. */
  stdin?: AsyncIterable<Uint8Array> | undefined;
  /** Called for each piece read, with bytes as they are on disk. A pipe has no total. */
  onProgress?: ((readBytes: number, totalBytes: number | undefined) => void) | undefined;
}

/** Its text may be a slice of the line, and so keep that alive: `ownCopy` what is kept for long. */
export interface LoggedRequest {
  /** Whole milliseconds since 1970: when the request began, if the log says, and otherwise when it ended. */
  timeMs: number;
  /** The client, after `trustProxy`: an IP address that `addressKey` takes, with no port. */
  address: string;
  /** Empty if the log has none. */
  method: string;
  /** As the client sent it, with its query: usually a path, but perhaps `http://host/path` or `*`. Empty if none. */
  target: string;
  /** As logged, so perhaps with a port. */
  host: string | undefined;
  /** `undefined` if none was logged, or no answer was sent. */
  status: number | undefined;
  userAgent: string | undefined;
  referer: string | undefined;
  forwardedFor: string | undefined;
  /** Other headers, by lower-case name. `headerOf` reads these and the four above alike. */
  headers: ReadonlyMap<string, string> | undefined;
  /** What `value:NAME` reads: `user` where the log has one, and the values that `fields` names. */
  values: ReadonlyMap<string, string> | undefined;
}

export interface SkippedLine {
  path: string;
  /** From 1. */
  line: number;
  reason: string;
  /** The start of the line, with control characters written as escapes. */
  text: string;
}

export interface LogSummary {
  /** How many were delivered. */
  requests: number;
  /** `undefined` if there was no request. */
  firstMs: number | undefined;
  lastMs: number | undefined;
  /** Names for a person, such as `combined` or `Caddy JSON`, the commonest first. */
  formats: { name: string; requests: number }[];
  /** The step of the coarsest file's times: 1, 1000 or 60,000. */
  resolutionMs: number;
  /** What at least one request had: `method`, `path`, `host`, `status`, `header:NAME` and `value:NAME`. */
  sources: ReadonlySet<string>;
  /** Lines that gave no request. Blank lines and a format's own headings are not counted. */
  skipped: number;
  /** The first five. */
  skippedLines: SkippedLine[];
  /** Every reason, the commonest first. */
  skippedReasons: { reason: string; lines: number }[];
  reorderLines: number;
  /** Requests too far out of order to be put in their place. They are left out, and counted in `skipped` too. */
  late: number;
  /** Whole sentences for the user: a gzip file cut short, times with no zone, lines beyond the window, and so on. */
  warnings: string[];
}
