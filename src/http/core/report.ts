import type { Decision, LimitStatus } from '../../index.ts';

/** What one middleware has to tell the client about one request. */
export interface Report {
  /** The middleware. */
  readonly source: object;
  readonly decision: Decision;
  /** The decision's limits, without those of shadow rules. */
  readonly statuses: (decision: Decision) => readonly LimitStatus[];
  readonly styles: readonly HeaderWriter[];
}

/** Where headers go. A Node response is one. */
export interface HeaderSink {
  setHeader(name: string, value: string): unknown;
  removeHeader(name: string): unknown;
}

/** Writes one style of headers, for the binding decision and every limit of the request. */
export type HeaderWriter = (sink: HeaderSink, binding: Decision, reports: readonly Report[]) => void;

// Global, since middlewares from the ES module and the CommonJS build may be stacked.
const REPORTS = Symbol.for('headgate.reports');
const shared = globalThis as { [REPORTS]?: WeakMap<object, Report[]> };
shared[REPORTS] ??= new WeakMap();
// Not a property of the holder: each one added to an Express response gives it a shape of its own, which V8 is slow on.
const reportsByHolder = shared[REPORTS];

/** The reports of all the middlewares that a request has met. `holder` is an object that lives as long as it does. */
export function reportsOf(holder: object): Report[] {
  const reports = reportsByHolder.get(holder) ?? [];
  if (reports.length === 0) reportsByHolder.set(holder, reports);
  return reports;
}

export function forgetReports(holder: object): void {
  reportsByHolder.delete(holder);
}

/** A middleware that sees a request twice, as in two GraphQL resolvers, reports once. */
export function addReport(reports: Report[], report: Report): void {
  const index = reports.findIndex(({ source }) => source === report.source);
  if (index < 0) reports.push(report);
  else if (reports[index].decision.allowed) reports[index] = report;
}

/** Writes the headers of stacked middlewares, each in its own styles, all for the limit that binds. */
export function writeReports(sink: HeaderSink, reports: readonly Report[]): void {
  if (reports.length === 0) return;
  let binding = reports[0].decision;
  for (const { decision } of reports) if (bindsTighter(decision, binding)) binding = decision;
  for (const { styles } of reports) for (const write of styles) write(sink, binding, reports);
}

function bindsTighter(a: Decision, b: Decision): boolean {
  if (a.retryAfterMs !== b.retryAfterMs) return a.retryAfterMs > b.retryAfterMs;
  const callsLeftInA = a.remaining / Math.max(a.granted, 1);
  const callsLeftInB = b.remaining / Math.max(b.granted, 1);
  return callsLeftInA === callsLeftInB ? a.resetAfterMs > b.resetAfterMs : callsLeftInA < callsLeftInB;
}

export function statusesOf(reports: readonly Report[]): readonly LimitStatus[] {
  if (reports.length === 1) return reports[0].statuses(reports[0].decision);
  return reports.flatMap(({ statuses, decision }) => statuses(decision));
}
