import { Entry } from './entry.ts';
import { alb } from './formats/alb.ts';
import { combined } from './formats/combined.ts';
import { csv } from './formats/csv.ts';
import { envoy } from './formats/envoy.ts';
import type { FileContext, Format, LineReader, Reading, Wrapped } from './formats/format.ts';
import { haproxy } from './formats/haproxy.ts';
import { json } from './formats/json.ts';
import { prefixed } from './formats/prefixes.ts';
import { w3c } from './formats/w3c.ts';
import { MAX_LINE_BYTES, OTHER_FORMAT, Skip, TOO_LONG, UNKNOWN_FORMAT } from './reasons.ts';
import type { LogFormat } from './types.ts';

const FORMATS: Record<LogFormat, Format[]> = {
  combined: [combined],
  caddy: [json],
  traefik: [combined, json],
  haproxy: [haproxy],
  envoy: [envoy],
  alb: [alb],
  w3c: [w3c],
  json: [json],
  csv: [csv],
};
/** Those that take any row come last. */
const ALL_FORMATS = [combined, json, haproxy, envoy, alb, w3c, csv];

/** As in a syslog line from docker compose, with colours and a time. */
const MAX_WRAPPINGS = 6;

export type Parsed = Exclude<Reading, Wrapped>;

/** Recognises each line of one file by itself, so formats and other output can be mixed. */
export class LineParser {
  /** How long the last line was, with any pieces that were joined to it. */
  length = 0;
  private readonly readers: LineReader[];
  private readonly unknown: Skip;
  /** The start of a line that a collector has split, for each of its two streams. */
  private readonly pieces = new Map<string, string>();

  constructor(format: LogFormat | undefined, file: FileContext) {
    const formats = format === undefined ? ALL_FORMATS : FORMATS[format];
    // Any format may come wrapped in Docker's JSON.
    const wrappers = formats.includes(json) ? [prefixed] : [onlyWrapped(json), prefixed];
    this.readers = [...formats, ...wrappers].map((make) => make(file));
    this.unknown = format === undefined ? UNKNOWN_FORMAT : OTHER_FORMAT;
  }

  /** A split line whose end has not come. */
  get unjoined(): string | undefined {
    return this.pieces.values().next().value;
  }

  parse(line: string): Parsed {
    this.length = line.length;
    let text = line;
    for (let depth = 0; depth <= MAX_WRAPPINGS; depth++) {
      if (text === '') return 'heading';
      const reading = this.read(text);
      if (!isWrapped(reading)) return reading;
      text = reading.inner;
      if (reading.stream === undefined) continue;
      const start = this.pieces.get(reading.stream) ?? '';
      text = start.length > MAX_LINE_BYTES ? start : start + text;
      if (reading.isPartial) {
        this.pieces.set(reading.stream, text);
        return 'heading';
      }
      this.pieces.delete(reading.stream);
      if (text.length > MAX_LINE_BYTES) return TOO_LONG;
      this.length = Math.max(this.length, text.length);
    }
    return this.unknown;
  }

  private read(text: string): Reading {
    for (const reader of this.readers) {
      const reading = reader(text);
      if (reading !== undefined) return reading;
    }
    return this.unknown;
  }
}

function isWrapped(reading: Reading): reading is Wrapped {
  return !(reading instanceof Entry || reading instanceof Skip || typeof reading === 'string');
}

function onlyWrapped(format: Format): Format {
  return (file) => {
    const read = format(file);
    return (line) => {
      const reading = read(line);
      return reading !== undefined && isWrapped(reading) ? reading : undefined;
    };
  };
}
