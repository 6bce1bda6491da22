import { escapeUnprintable } from '../../limits/printable.ts';
import { ownCopy } from '../../limits/text.ts';
import { type Entry, HEADER_FIELDS } from './entry.ts';
import type { Settings } from './options.ts';
import { LATE, type Skip } from './reasons.ts';
import type { TimeReader } from './time.ts';
import type { LogSummary, SkippedLine } from './types.ts';

const MAX_SKIPPED_LINES = 5;
const MAX_WARNINGS = 20;
/** Clients choose the names of headers. */
const MAX_NAMES = 1000;
const EXCERPT_LENGTH = 200;
const FORWARDED_ADVICE = 'Add that header to the log, or name its field, as in --field x-forwarded-for=2.';

const counted = (count: number): string => count.toLocaleString('en-US');

/** The start of a line, with nothing in it that a terminal would act on. */
export function excerptOf(text: string): string {
  const start = text.length > EXCERPT_LENGTH ? `${text.slice(0, EXCERPT_LENGTH)}...` : text;
  return ownCopy(escapeUnprintable(start.replaceAll('\t', ' ')));
}

/** Counts what reading has found, for the summary. */
export class Tally {
  onBytes: ((readBytes: number) => void) | undefined;
  private readBytes = 0;
  private firstMs: number | undefined;
  private lastMs: number | undefined;
  private resolutionMs = 1;
  private nameWithoutZone: string | undefined;
  private readonly namesUnforwarded: string[] = [];
  private readonly formats = new Map<string, number>();
  private readonly sources = new Set<string>();
  private readonly headers = new Set<string>();
  private readonly values = new Set<string>();
  private readonly skips = new Map<Skip, number>();
  private readonly skippedLines: SkippedLine[] = [];
  private readonly warnings: string[] = [];
  private furtherWarnings = 0;

  addBytes(bytes: number): void {
    this.readBytes += bytes;
    this.onBytes?.(this.readBytes);
  }

  /** Takes requests in order, at least one. */
  addRequests(entries: readonly Entry[]): void {
    this.firstMs ??= entries[0].timeMs;
    this.lastMs = entries[entries.length - 1].timeMs;
    for (const { format, headers, values } of entries) {
      this.formats.set(format, (this.formats.get(format) ?? 0) + 1);
      if (headers !== undefined) addNames(this.headers, headers);
      if (values !== undefined) addNames(this.values, values);
    }
    const note = (source: string, has: (entry: Entry) => unknown): void => {
      if (!this.sources.has(source) && entries.some(has)) this.sources.add(source);
    };
    note('method', (entry) => entry.method);
    note('path', (entry) => entry.target);
    note('status', (entry) => entry.status);
    note('host', (entry) => entry.host);
    for (const [name, field] of HEADER_FIELDS) note(`header:${name}`, (entry) => entry[field]);
  }

  /** Takes what the times of a whole file have shown. */
  addTimes(name: string, { resolutionMs, hasLackedZone }: TimeReader): void {
    this.resolutionMs = Math.max(this.resolutionMs, resolutionMs);
    if (hasLackedZone) this.nameWithoutZone ??= name;
  }

  /** Takes a file none of whose requests has X-Forwarded-For. */
  addUnforwarded(name: string): void {
    this.namesUnforwarded.push(name);
  }

  /** `text` may be a function, since few lines are shown. */
  skip(skip: Skip, path: string, line: number, text: string | (() => string)): void {
    this.skips.set(skip, (this.skips.get(skip) ?? 0) + 1);
    if (this.skippedLines.length === MAX_SKIPPED_LINES) return;
    this.skippedLines.push({
      path,
      line,
      reason: skip.reason,
      text: excerptOf(typeof text === 'string' ? text : text()),
    });
  }

  warn(sentence: string): void {
    if (this.warnings.length < MAX_WARNINGS) this.warnings.push(sentence);
    else this.furtherWarnings++;
  }

  summary(settings: Settings): LogSummary {
    const formats = commonestFirst(this.formats).map(([name, requests]) => ({ name, requests }));
    const skippedReasons = commonestFirst(this.skips).map(([{ reason }, lines]) => ({ reason, lines }));
    const requests = formats.reduce((sum, format) => sum + format.requests, 0);
    const named = (kind: string, names: Set<string>): string[] => [...names].map((name) => `${kind}:${name}`);
    return {
      requests,
      firstMs: this.firstMs,
      lastMs: this.lastMs,
      formats,
      resolutionMs: this.resolutionMs,
      sources: new Set([...this.sources, ...named('header', this.headers), ...named('value', this.values)]),
      skipped: skippedReasons.reduce((sum, { lines }) => sum + lines, 0),
      skippedLines: this.skippedLines,
      skippedReasons,
      reorderLines: settings.reorderLines,
      late: this.skips.get(LATE) ?? 0,
      warnings: [...this.warnings, ...(requests > 0 ? this.lastWarnings(settings) : [])],
    };
  }

  private *lastWarnings({ zone, trust, names, reorderLines }: Settings): Generator<string> {
    if (this.furtherWarnings > 0) yield `${counted(this.furtherWarnings)} more files have warnings like those.`;
    const late = this.skips.get(LATE);
    if (late !== undefined) {
      yield `${counted(late)} ${late === 1 ? 'request was' : 'requests were'} left out for being more than ` +
        `${counted(reorderLines)} lines out of order. Name each file in place of joining them, or raise --reorder.`;
    }
    if (this.nameWithoutZone !== undefined && zone === undefined) {
      yield `The times in ${this.nameWithoutZone} name no zone, so they were read as UTC. If they are local, give --time-zone.`;
    }
    if (trust !== undefined && !this.sources.has('header:x-forwarded-for')) {
      yield `--trust-proxy changed nothing, since no X-Forwarded-For was found. ${FORWARDED_ADVICE}`;
    } else if (trust !== undefined && this.namesUnforwarded.length > 0) {
      const [name, ...others] = this.namesUnforwarded;
      const files = others.length === 0 ? name : `${name} and ${counted(others.length)} more`;
      yield `No X-Forwarded-For was found in ${files}, so a proxy's clients count as one there. ${FORWARDED_ADVICE}`;
    }
    for (const [role, name] of names.given) {
      if (!names.found.has(role)) yield `--field ${role}=${name} changed nothing, since no line has that field.`;
    }
  }
}

function addNames(names: Set<string>, from: ReadonlyMap<string, string>): void {
  for (const name of from.keys()) if (names.size < MAX_NAMES) names.add(name);
}

function commonestFirst<Key>(counts: ReadonlyMap<Key, number>): [Key, number][] {
  return [...counts].sort((a, b) => b[1] - a[1]);
}
