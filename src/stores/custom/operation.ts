import type { Call } from '../../rules/call.ts';
import type { Aftercare, CaredFor } from '../shared/aftercare.ts';
import type { LoadedRecord } from './record.ts';

/** Applies rules to some records. It may be run again, each time on fresh copies. */
export interface Work<Result = unknown> {
  /** The records' ids. */
  readonly ids: readonly string[];
  /** About how many limits it reads. */
  readonly weight: number;
  /** If it is a decision on one record. */
  readonly call?: Call | undefined;
  /** Sets `isTouched` on each record that it may have changed. */
  run(recordOf: (id: string) => LoadedRecord, clockMs: number): Result;
}

/** One caller's request. */
export class Operation implements CaredFor {
  readonly key: string;
  readonly shard = 0;
  readonly call: Call | undefined;
  readonly work: Work;
  /** The user's clock when it was made. */
  readonly clockMs: number | undefined;
  readonly aftercare: Aftercare | undefined;
  resolve!: (result: unknown) => void;
  reject!: (error: unknown) => void;
  readonly result: Promise<unknown> = new Promise((resolve, reject) => {
    this.resolve = resolve;
    this.reject = reject;
  });

  constructor(work: Work, clockMs: number | undefined, aftercare: Aftercare | undefined) {
    this.key = work.ids[0];
    this.call = work.call;
    this.work = work;
    this.clockMs = clockMs;
    this.aftercare = aftercare;
  }

  /** For one that is known not to have run. */
  fail(error: unknown): void {
    this.reject(error);
    this.aftercare?.didNotRun();
  }
}
