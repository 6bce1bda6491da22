import type { Plan } from '../../algorithms/plan.ts';
import type { Call } from '../../rules/call.ts';
import type { Aftercare, RecordName } from '../shared/aftercare.ts';
import type { Reader } from './reply.ts';

/** Gives the numbers by which a batch's operations name its keys, plans and calls. */
export interface Numbering {
  keyIndex(key: string): number;
  planNumber(plan: Plan): number;
  callNumber(call: Call): number;
}

/** Any operation but a decision on one record. */
export interface Command<Result = unknown> {
  /** The records beyond the operation's own. */
  readonly otherKeys?: readonly string[];
  /** Of a joint decision: the call on each record, its own first. */
  readonly jointCalls?: readonly Call[];
  /** How much work it is for the script: see `weightOf`. */
  readonly weight: number;
  /** Its fields on the wire, given its key's index. */
  write(keyIndex: number, numbering: Numbering): unknown[];
  /** Takes its result from the reply. */
  read(reader: Reader): Result;
}

/** One caller's request: a decision on one record, or a command. */
export class Operation {
  readonly key: string;
  readonly shard: number;
  /** The user's clock when it was made. */
  readonly clockMs: number | undefined;
  readonly call: Call | undefined;
  readonly command: Command | undefined;
  readonly aftercare: Aftercare | undefined;
  resolve!: (result: unknown) => void;
  reject!: (error: unknown) => void;
  readonly result: Promise<unknown> = new Promise((resolve, reject) => {
    this.resolve = resolve;
    this.reject = reject;
  });

  constructor(
    { key, shard }: RecordName,
    clockMs: number | undefined,
    call?: Call,
    command?: Command,
    aftercare?: Aftercare,
  ) {
    this.key = key;
    this.shard = shard;
    this.clockMs = clockMs;
    this.call = call;
    this.command = command;
    this.aftercare = aftercare;
  }

  /** For one that is known not to have run. */
  fail(error: unknown): void {
    this.reject(error);
    this.aftercare?.didNotRun();
  }

  /** Its caller has had an answer, so any later one goes to its aftercare. */
  abandon(): void {
    this.resolve = (result) => this.aftercare?.ran(this, result);
    this.reject = () => this.aftercare?.ran(this, undefined);
  }
}
