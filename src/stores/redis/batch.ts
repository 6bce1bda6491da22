import type { Plan } from '../../algorithms/plan.ts';
import { HeadgateError } from '../../errors.ts';
import { listOf } from '../../runtime.ts';
import { type Call, CONSUME } from '../backend.ts';
import { Code, callOnWire, fitsInPlace, isSameCall, NEWER_FORMAT, planOnWire, Reader } from './wire.ts';

/** Small enough that Redis, which runs one script at a time, is never held for long. */
const MAX_OPERATIONS = 64;
/** Like calls on one key are one operation, up to this many in a batch. */
const MAX_CALLS = 512;

/** Any operation but a decision on one record. */
export interface Command {
  /** The records beyond the operation's own. */
  readonly otherKeys?: readonly string[];
  /** Sent even to a lane that is known to be down. */
  readonly isInsistent?: boolean;
  /** Its fields on the wire, given its key's index. */
  write(keyIndex: number, batch: Batch): unknown[];
  /** Takes its result from the reply. An error is returned, not thrown. */
  read(reader: Reader): unknown;
}

/** Where a record is. */
export interface Place {
  readonly key: string;
  readonly shard: number;
}

/** One caller's request: a decision on one record, or a command. */
export class Operation {
  readonly key: string;
  readonly shard: number;
  /** The user's clock when it was made. */
  readonly clockMs: number | undefined;
  readonly call: Call | undefined;
  readonly command: Command | undefined;
  resolve!: (result: unknown) => void;
  reject!: (error: unknown) => void;
  readonly result: Promise<unknown> = new Promise((resolve, reject) => {
    this.resolve = resolve;
    this.reject = reject;
  });

  constructor({ key, shard }: Place, clockMs: number | undefined, call?: Call, command?: Command) {
    this.key = key;
    this.shard = shard;
    this.clockMs = clockMs;
    this.call = call;
    this.command = command;
  }
}

let newerFormat: HeadgateError | undefined;

/** Always the same error, so that it is warned of once. */
export function newerFormatError(): HeadgateError {
  newerFormat ??= new HeadgateError(
    'STORE_ERROR',
    'A record in Redis was written by a later release of headgate, and is left alone. Upgrade this process.',
    { cause: new Error('The record has a newer format version.') },
  );
  return newerFormat;
}

/** Operations that travel in one script call, in order. */
export class Batch {
  /** The records. The script counts from 1 and has the receipt first, so the first one's index is 2. */
  readonly keys: string[] = [];
  callCount = 0;
  /** Each is an operation, and the like calls merged with it. */
  private readonly groups: Operation[][] = [];
  private readonly groupKeyIndexes: number[] = [];
  private readonly keyIndexes = new Map<string, number>();
  /** By key index, the group that a like call may join. */
  private readonly lastGroups: (Operation[] | undefined)[] = [undefined, undefined];
  /** The indexes of the keys that more than one group touches. */
  private readonly sharedKeys = new Set<number>();
  private readonly plans: Plan[] = [];
  private readonly callTexts: string[] = [];
  private lastCall: Call | undefined;

  get isFull(): boolean {
    return this.groups.length >= MAX_OPERATIONS || this.keys.length >= MAX_OPERATIONS || this.callCount >= MAX_CALLS;
  }

  get operations(): Operation[] {
    return this.groups.flat();
  }

  add(operation: Operation): void {
    const { call, command } = operation;
    const knownKeyCount = this.keys.length;
    const keyIndex = this.keyIndex(operation.key);
    const last = this.lastGroups[keyIndex];
    this.callCount++;
    if (last && call && last[0].clockMs === operation.clockMs && isSameCall(last[0].call as Call, call)) {
      last.push(operation);
      return;
    }
    if (this.keys.length === knownKeyCount) this.sharedKeys.add(keyIndex);
    const group = listOf(operation);
    this.groups.push(group);
    this.groupKeyIndexes.push(keyIndex);
    this.lastGroups[keyIndex] = call && canMerge(call) ? group : undefined;
    if (command?.otherKeys === undefined) return;
    for (const otherIndex of command.otherKeys.map((key) => this.keyIndex(key))) {
      this.lastGroups[otherIndex] = undefined;
      this.sharedKeys.add(otherIndex);
    }
  }

  keyIndex(key: string): number {
    let index = this.keyIndexes.get(key);
    if (index === undefined) {
      index = this.keys.push(key) + 1;
      this.keyIndexes.set(key, index);
    }
    return index;
  }

  planNumber(plan: Plan): number {
    return this.plans.indexOf(plan) + 1 || this.plans.push(plan);
  }

  callNumber(call: Call): number {
    if (this.lastCall === undefined || !isSameCall(this.lastCall, call)) {
      this.lastCall = call;
      this.callTexts.push(callOnWire(call, this.planNumber(call.plan)));
    }
    return this.callTexts.length;
  }

  /** The plans, the calls and the operations, as JSON. A run of new keys with one call is one operation. */
  encode(): string {
    const fields: unknown[][] = [];
    let run: number[] | undefined;
    let clockMs: number | undefined;
    for (let index = 0; index < this.groups.length; index++) {
      const group = this.groups[index];
      const keyIndex = this.groupKeyIndexes[index];
      const { call, command } = group[0];
      if (group[0].clockMs !== clockMs) {
        clockMs = group[0].clockMs;
        fields.push([Code.CLOCK, clockMs]);
        run = undefined;
      }
      if (command) {
        fields.push(command.write(keyIndex, this));
        run = undefined;
        continue;
      }
      const callNumber = this.callNumber(call as Call);
      const code = fitsInPlace(call as Call) && !this.sharedKeys.has(keyIndex) ? Code.DECIDE_IN_PLACE : Code.DECIDE;
      if (run?.[0] === code && run[2] === keyIndex - 1 && run[3] === callNumber && run[4] === group.length) {
        run[2] = keyIndex;
      } else {
        run = [code, keyIndex, keyIndex, callNumber, group.length];
        fields.push(run);
      }
    }
    return `[${this.plans.map(planOnWire)}],[${this.callTexts}],${JSON.stringify(fields)}`;
  }

  answer(reply: readonly unknown[]): void {
    const reader = new Reader(reply);
    for (const group of this.groups) {
      const { call, command } = group[0];
      if (command) {
        const result = command.read(reader);
        if (result instanceof Error) group[0].reject(result);
        else group[0].resolve(result);
        continue;
      }
      for (let answered = 0; answered < group.length; ) {
        const last = reader.outcome(call as Call);
        if (!(reader.callCount > 0)) throw new Error('The reply is not one that the script gives.');
        for (let later = reader.callCount - 1; later >= 0; later--) {
          const operation = group[answered++];
          if (last.verdict === NEWER_FORMAT) operation.reject(newerFormatError());
          else operation.resolve([reader.before(last, call as Call, later)]);
        }
      }
    }
  }

  fail(error: unknown): void {
    for (const group of this.groups) for (const operation of group) operation.reject(error);
  }
}

/** A permit, a partial grant and a log's entry are each a call's own. */
function canMerge(call: Call): boolean {
  return call.mode === CONSUME && !call.isPartial && call.plan.longestLog === undefined;
}
