// `suggest`: the lowest limits that would have left nearly all clients of some logs alone.

import { countWhile } from '../algorithms/search.ts';
import type { Verdict } from '../http/core/policy.ts';
import { formatDuration } from '../limits/duration.ts';
import { keyText } from '../limits/key.ts';
import { slidingWindow } from '../limits/limit.ts';
import { rateText } from '../limits/limit-text.ts';
import { PolicyEnforcer } from '../policy/enforcer.ts';
import type { RuleEntry, RuleSet } from '../policy/types.ts';
import { isInLog, TOO_MANY_KEYS } from './caveats.ts';
import { KeyNumbers, KeyRoom, MAX_KEYS } from './key-numbers.ts';
import type { LogOptions, LogSummary } from './logs/index.ts';
import { Peaks } from './peaks.ts';
import { factsOf, type LogFacts, readTraffic } from './traffic.ts';

const PERIODS = [
  { name: 'second', perMs: 1000 },
  { name: 'minute', perMs: 60_000 },
  { name: 'hour', perMs: 3_600_000 },
] as const;

/** Shares of the clients, in thousandths, so that counting them is exact. */
const SHARES_SHOWN = [500, 900, 990, 999, 1000];
const SHARES_SUGGESTED = [990, 999];

export interface Rate {
  readonly limit: number;
  /** As `limits` takes it. */
  readonly limits: string;
  readonly clientsRefused: number;
}

/** For each period, the lowest limit that on its own leaves this share of the clients alone. */
export type PeakRow = { readonly share: number } & Readonly<Record<(typeof PERIODS)[number]['name'], Rate>>;

/** Limits that together leave this share of the clients alone. */
export interface Suggestion {
  readonly share: number;
  readonly limits: string;
  readonly clientsRefused: number;
}

/** What `--json` prints. */
export interface SuggestResult extends LogFacts {
  readonly matched: number;
  readonly clients: number;
  readonly peaks: readonly PeakRow[];
  readonly suggestions: readonly Suggestion[];
  readonly warnings: readonly string[];
}

interface Period {
  readonly name: string;
  readonly perMs: number;
  readonly peaks: Peaks;
  readonly sorted: Float64Array;
}

/** The one rule of `ruleSet` says which requests count, and who a client is. */
export async function suggest(ruleSet: RuleSet, logs: LogOptions): Promise<SuggestResult> {
  const enforcer = new PolicyEnforcer({ current: ruleSet });
  const [keys, room] = [new KeyNumbers(), new KeyRoom(MAX_KEYS)];
  // The same windows as rate text stands for, so that a replay of a suggestion counts just as this does.
  const windows = PERIODS.map(({ perMs }) => new Peaks(slidingWindow({ limit: 0, per: perMs })));
  let matched = 0;
  const summary = await readTraffic(logs, (request, { timeMs }) => {
    const verdict = enforcer.judge(request) as Verdict<RuleEntry>;
    if (typeof verdict === 'string' || verdict.length === 0) return;
    matched++;
    const keyNumber = keys.numberOf(keyText(verdict[0].key), room);
    if (keyNumber !== undefined) for (const peaks of windows) peaks.add(keyNumber, timeMs, 1);
  });

  const periods = PERIODS.map((period, index) => ({
    ...period,
    peaks: windows[index],
    sorted: windows[index].sorted(),
  }));
  const usable = usablePeriods(periods, summary);
  const isEmpty = keys.size === 0;
  return {
    ...factsOf(summary, ruleSet.reads),
    matched,
    clients: keys.size,
    peaks: isEmpty ? [] : SHARES_SHOWN.map((share) => peakRow(periods, share)),
    suggestions: isEmpty ? [] : SHARES_SUGGESTED.map((share) => suggestion(usable, share)),
    warnings: [
      ...summary.warnings,
      ...sourceWarnings(ruleSet, summary),
      ...(isEmpty ? [] : periodWarnings(periods, usable, summary)),
      ...(keys.isFull ? [TOO_MANY_KEYS] : []),
    ],
  };
}

const spanOf = ({ firstMs = 0, lastMs = 0, resolutionMs }: LogSummary): number => lastMs - firstMs + resolutionMs;

/** A log that covers nearly all of a period shows its peaks well enough. */
const MIN_SHARE_OF_PERIOD = 0.9;

/** Those that the log is fine enough and long enough for; at least one. */
function usablePeriods(periods: readonly Period[], summary: LogSummary): Period[] {
  const resolved = periods.filter(({ perMs }) => perMs >= summary.resolutionMs);
  return resolved.filter(({ perMs }, index) => index === 0 || perMs * MIN_SHARE_OF_PERIOD <= spanOf(summary));
}

/** The limit that all but `outliers` of the clients stay within. */
const limitFor = ({ sorted }: Period, outliers: number): number => sorted[sorted.length - 1 - outliers];
const mostRefused = (clients: number, share: number): number => Math.floor((clients * (1000 - share)) / 1000);

function peakRow(periods: readonly Period[], share: number): PeakRow {
  const rates = periods.map((period) => {
    const { name, perMs, sorted } = period;
    const limit = limitFor(period, mostRefused(sorted.length, share));
    const clientsRefused = sorted.length - 1 - sorted.lastIndexOf(limit);
    return [name, { limit, limits: rateText(limit, perMs), clientsRefused }];
  });
  return { share: share / 1000, ...Object.fromEntries(rates) };
}

/** Each limit refuses other clients, so each must spare more than the share. They all give way evenly until it holds. */
function suggestion(periods: readonly Period[], share: number): Suggestion {
  const clients = periods[0].sorted.length;
  const refusedAt = (outliers: number): number => {
    const limits = periods.map((period) => limitFor(period, outliers));
    let refused = 0;
    for (let key = 0; key < clients; key++) if (periods.some(({ peaks }, at) => peaks.of(key) > limits[at])) refused++;
    return refused;
  };
  const most = mostRefused(clients, share);
  const outliers = countWhile(most + 1, (each) => refusedAt(each) <= most) - 1;
  const limits = periods.map((period) => rateText(limitFor(period, outliers), period.perMs)).join('; ');
  return { share: share / 1000, limits, clientsRefused: refusedAt(outliers) };
}

function sourceWarnings({ reads, rules: [{ key }] }: RuleSet, summary: LogSummary): string[] {
  return reads
    .filter((source) => summary.requests > 0 && !isInLog(source, summary))
    .map((source) => {
      const isKey = key.some(({ text }) => text === source);
      return `The log lacks ${source}, so ${isKey ? "the client's address stood in for it" : 'no request had one'}.`;
    });
}

function periodWarnings(periods: readonly Period[], usable: readonly Period[], summary: LogSummary): string[] {
  const resolution = `The log's resolution is ${formatDuration(summary.resolutionMs)}`;
  return periods.flatMap((period) => {
    const { name, perMs } = period;
    if (perMs === summary.resolutionMs) {
      return `${resolution}, which hides bursts that straddle two ${name}s. Real peaks per ${name} may be up to twice these.`;
    }
    if (usable.includes(period)) return [];
    const problem = perMs < summary.resolutionMs ? resolution : `The log covers less than one ${name}`;
    return `${problem}, so its peaks per ${name} say little, and the suggestions have no such limit.`;
  });
}
