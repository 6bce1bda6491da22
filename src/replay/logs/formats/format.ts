import type { Entry } from '../entry.ts';
import type { Skip } from '../reasons.ts';
import type { TimeReader } from '../time.ts';
import type { FieldNames } from './field-names.ts';

/** What the formats share while they read one file. */
export interface FileContext {
  readonly times: TimeReader;
  readonly names: FieldNames;
  /** Whether the line is the file's last and has no line end, so that it may be cut short. */
  isUnended: boolean;
}

/**
 * `'heading'` is a line of the format that holds no request, and `'unfinished'` one that goes on in the next.
 * `inner` is a line that a collector has wrapped.
 */
export type Reading = Entry | Skip | 'heading' | 'unfinished' | Wrapped;

export interface Wrapped {
  inner: string;
  /** The stream, such as `stdout`, of a collector that splits long lines. */
  stream?: string | undefined;
  isPartial?: boolean;
}

/** Gives `undefined` for a line that is not in this format. */
export type LineReader = (line: string) => Reading | undefined;

/** Makes the reader for one file, which may remember that file's headings. */
export type Format = (file: FileContext) => LineReader;
