// Logged requests as a policy sees them, and what every report says of the logs that it was made from.

import type { PolicyRequest } from '../http/core/policy.ts';
import { BalancerWatch } from './balancer.ts';
import { balancerWarning } from './caveats.ts';
import { headerOf, type LoggedRequest, type LogOptions, type LogSummary, readLogs } from './logs/index.ts';

/** One object shows each request in turn. */
class RequestView implements PolicyRequest {
  method = '';
  target = '';
  host: string | undefined;
  address = '';
  #logged: LoggedRequest | undefined;

  show(logged: LoggedRequest): this {
    this.#logged = logged;
    this.method = logged.method;
    this.target = logged.target;
    this.host = logged.host;
    this.address = logged.address;
    return this;
  }

  header(name: string): string | undefined {
    return headerOf(this.#logged as LoggedRequest, name);
  }

  value(name: string): string | undefined {
    return this.#logged?.values?.get(name);
  }
}

/** Gives each request of the logs to `visit`, in time order. */
export async function readTraffic(
  options: LogOptions,
  visit: (request: PolicyRequest, logged: LoggedRequest) => void,
): Promise<LogSummary> {
  const view = new RequestView();
  const watch = new BalancerWatch();
  // Async, so that the promises of a batch's refunds are settled and freed before the next.
  const summary = await readLogs(options, async (batch) => {
    for (const logged of batch) {
      watch.add(logged.address);
      visit(view.show(logged), logged);
    }
  });
  const balancer = watch.find();
  if (balancer === undefined) return summary;
  const warning = balancerWarning(balancer, summary, options.trustProxy !== undefined);
  return { ...summary, warnings: [...summary.warnings, warning] };
}

export interface LogFacts {
  readonly requests: number;
  /** Lines that gave no request, the late ones among them. */
  readonly skipped: number;
  readonly late: number;
  /** The times of the first and last requests. `null` if there was none. */
  readonly from: string | null;
  readonly to: string | null;
  readonly resolutionMs: number;
  readonly formats: LogSummary['formats'];
  readonly skippedReasons: LogSummary['skippedReasons'];
  readonly skippedLines: LogSummary['skippedLines'];
}

const isoOf = (timeMs: number | undefined): string | null =>
  timeMs === undefined ? null : new Date(timeMs).toISOString();

/** `reads` is what the policy reads of a request. */
export function factsOf(summary: LogSummary, reads: readonly string[]): LogFacts {
  const { requests, skipped, late, resolutionMs, formats, skippedReasons } = summary;
  const skippedLines = summary.skippedLines.map((line) => ({ ...line, text: maskedLine(line.text, reads) }));
  const [from, to] = [isoOf(summary.firstMs), isoOf(summary.lastMs)];
  return { requests, skipped, late, from, to, resolutionMs, formats, skippedReasons, skippedLines };
}

const MASK = '***';
/** A value in a query or a cookie. JSON may spell `&` as an escape. */
const PAIR_VALUE = /((?:[?&;]|\\u0026) ?[^\s=?&;"]+=)[^\s&;"]+/g;
const SECRET_HEADERS = ['authorization', 'cookie', 'key', 'token', 'secret'];

/** A line that was not understood has no fields to go by, so this hides all that looks like such a value. */
function maskedLine(text: string, reads: readonly string[]): string {
  const headers = reads.flatMap((source) => /^header:(.+)/.exec(source)?.[1].replace(/\W/g, '.?') ?? []);
  const name = [...SECRET_HEADERS, ...headers].join('|');
  const namedValue = new RegExp(String.raw`((?:${name})\\?"?\s*[:=]\s*\[?\\?"?)[^"]+`, 'gi');
  return text.replace(PAIR_VALUE, `$1${MASK}`).replace(namedValue, `$1${MASK}`);
}
