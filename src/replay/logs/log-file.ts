import { HeadgateError } from '../../errors.ts';
import { unpacked } from './bytes.ts';
import { clientOf } from './client.ts';
import { Entry } from './entry.ts';
import type { FileContext } from './formats/format.ts';
import { objectPerLine } from './json-objects.ts';
import { LineParser, type Parsed } from './line-parser.ts';
import { type LineKind, LineSplitter } from './lines.ts';
import type { Settings } from './options.ts';
import { BAD_JSON, CUT_SHORT, MAX_LINE_BYTES, OTHER_OUTPUT, Skip, TOO_LONG, UNKNOWN_FORMAT } from './reasons.ts';
import { type Source, unreadable } from './sources.ts';
import { excerptOf, type Tally } from './tally.ts';
import { TimeReader } from './time.ts';

/** A longer line takes more places in the window, which so bounds memory too. */
const CHARACTERS_PER_PLACE = 1024;
/** Requests take more room than their bytes, and hundreds of files may be waiting for their turns. */
const STEP_BYTES = 8 * 1024;
/** How many lines a quoted cell may run over. */
const MAX_ROW_LINES = 20;

interface Line {
  line: number;
  text: string;
}

/** Turns one source into requests, in the order of its lines. */
export class LogFile {
  private readonly source: Source;
  private readonly settings: Settings;
  private readonly tally: Tally;
  private readonly context: FileContext;
  private readonly parser: LineParser;
  private readonly splitter = new LineSplitter((text, kind) => this.takeLine(text, kind));
  private readonly raw: AsyncGenerator<Buffer>;
  private readonly text: AsyncGenerator<Buffer>;
  private readonly chunks: AsyncGenerator<Buffer>;
  private unsplit: Buffer = Buffer.alloc(0);
  private entries: Entry[] = [];
  private line = 0;
  private hasEnded = false;
  private hasHadTarget = false;
  private hasHadRequest = false;
  private hasHadForwardedFor = false;
  private isUnderstood = false;
  /** The line to show if nothing is understood. */
  private example: (Line & { skip: Skip }) | undefined;
  /** A row that ended inside quotes. */
  private unfinished: Line | undefined;

  constructor(source: Source, settings: Settings, tally: Tally) {
    this.source = source;
    this.settings = settings;
    this.tally = tally;
    this.context = { times: new TimeReader(settings.zone), names: settings.names, isUnended: false };
    this.parser = new LineParser(settings.format, this.context);
    this.raw = this.readRaw();
    this.text = unpacked(this.raw, source.name, (problem) => tally.warn(`${source.name} ${problem}`));
    this.chunks = objectPerLine(this.text);
  }

  /** The next requests: at least `count`, unless the file ends first. */
  async read(count: number): Promise<Entry[]> {
    while (this.entries.length < count && !this.hasEnded) {
      if (this.unsplit.length > 0) {
        this.splitter.push(this.unsplit.subarray(0, STEP_BYTES));
        this.unsplit = this.unsplit.subarray(STEP_BYTES);
        continue;
      }
      const { done, value } = await this.chunks.next();
      if (done) this.end();
      else this.unsplit = value;
    }
    const { entries } = this;
    this.entries = [];
    return entries;
  }

  async close(): Promise<void> {
    for (const stage of [this.chunks, this.text, this.raw]) await stage.return(undefined);
  }

  private async *readRaw(): AsyncGenerator<Buffer> {
    try {
      for await (const chunk of this.source.open()) {
        const bytes = Buffer.isBuffer(chunk) ? chunk : Buffer.from(chunk);
        this.tally.addBytes(bytes.length);
        yield bytes;
      }
    } catch (error) {
      throw unreadable(this.source.name, error);
    }
  }

  private takeLine(text: string, kind: LineKind): void {
    this.line++;
    this.context.isUnended = kind === 'unended';
    const parsed = kind === 'too long' ? TOO_LONG : this.parse(text);
    if (this.unfinished === undefined) this.take(parsed, this.line, text);
    else this.finishRow(this.unfinished, parsed, text);
  }

  /** A line that is a request by itself shows that the row before it was cut, and does not go on. */
  private finishRow(row: Line, alone: Parsed, text: string): void {
    this.unfinished = undefined;
    const joined = `${row.text}\n${text}`;
    if (alone instanceof Entry || this.line - row.line >= MAX_ROW_LINES || joined.length > MAX_LINE_BYTES) {
      this.skip(CUT_SHORT, row.line, row.text);
      this.take(alone, this.line, text);
    } else {
      this.take(this.parse(joined), row.line, joined);
    }
  }

  private parse(text: string): Parsed {
    const entry = this.parser.parse(text);
    if (!(entry instanceof Entry)) return entry;
    // Among requests with paths, a line that has only a time and an address is the application's own.
    if (entry.target === '' && this.hasHadTarget) return OTHER_OUTPUT;
    const client = clientOf(entry, this.settings.trust);
    if (client instanceof Skip) return client;
    entry.address = client;
    return entry;
  }

  private take(parsed: Parsed, line: number, text: string): void {
    if (parsed instanceof Entry) {
      parsed.line = line;
      parsed.weight = Math.ceil(this.parser.length / CHARACTERS_PER_PLACE);
      this.hasHadTarget ||= parsed.target !== '';
      this.hasHadRequest = true;
      this.hasHadForwardedFor ||= parsed.forwardedFor !== undefined;
      this.context.times.confirm(parsed.format);
      this.isUnderstood = true;
      this.entries.push(parsed);
    } else if (parsed === 'unfinished') {
      this.unfinished = { line, text };
    } else if (parsed !== 'heading') {
      const isCut = this.context.isUnended && this.isUnderstood && (parsed === UNKNOWN_FORMAT || parsed === BAD_JSON);
      this.skip(isCut ? CUT_SHORT : parsed, line, text);
    }
  }

  private skip(skip: Skip, line: number, text: string): void {
    this.tally.skip(skip, this.source.name, line, text);
    if (skip.advice === undefined) this.isUnderstood = true;
    // A line that was half understood says more than a banner does.
    else if (this.example === undefined || (this.example.skip === UNKNOWN_FORMAT && skip !== UNKNOWN_FORMAT)) {
      this.example = { skip, line, text };
    }
  }

  private end(): void {
    this.hasEnded = true;
    this.splitter.end();
    const { unjoined } = this.parser;
    if (unjoined !== undefined) this.skip(CUT_SHORT, this.line, unjoined);
    if (this.unfinished !== undefined) this.skip(CUT_SHORT, this.unfinished.line, this.unfinished.text);
    if (this.isUnderstood) {
      this.tally.addTimes(this.source.name, this.context.times);
      if (this.hasHadRequest && !this.hasHadForwardedFor) this.tally.addUnforwarded(this.source.name);
    } else if (this.example !== undefined) {
      const { skip, line, text } = this.example;
      throw new HeadgateError(
        'INVALID_ARGUMENT',
        `No line of ${this.source.name} could be read as a request. Line ${line} (${skip.reason}):\n` +
          `  ${excerptOf(text)}\n${skip.advice}`,
      );
    }
  }
}
