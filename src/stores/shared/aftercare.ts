import type { Call } from '../../rules/call.ts';

/** Where a record is. */
export interface RecordName {
  readonly key: string;
  readonly shard: number;
}

/** An operation as its aftercare knows it. It has a call if it is a decision on one record. */
export interface CaredFor extends RecordName {
  readonly call: Call | undefined;
}

/** Learns what became of an operation whose caller was told that it failed. */
export interface Aftercare {
  /** For how long that is worth finding out. */
  readonly keepMs: number;
  /** There is no result if its record had a fault. */
  ran(operation: CaredFor, result: unknown): void;
  didNotRun(): void;
}
