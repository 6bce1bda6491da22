import type { Plan } from '../../algorithms/plan.ts';
import type { Calendar } from '../../limits/calendar.ts';
import { type Call, type Outcome, PEEK } from '../../rules/call.ts';
import { isSameCost } from '../../rules/cost.ts';
import { listOf } from '../../runtime.ts';
import { faultError, reportReplaced } from './faults.ts';
import type { Command, Numbering, Operation } from './operation.ts';
import { calendarsFor, calendarsStoredOn, takeQuestion } from './periods.ts';
import { LEAN_LEFT, MOVING, NEEDS_PERIODS, OP_CLOCK, OP_DECIDE, RECEIPT } from './protocol.ts';
import { Reader } from './reply.ts';
import { isLean, type Stretch } from './stretch.ts';
import { MAX_BATCH_WEIGHT, WEIGHT_PER_CALENDAR, weightOf } from './weight.ts';
import { callOnWire, planOnWire } from './wire.ts';

/** Small enough that Redis, which runs one script at a time, is never held for long. */
const MAX_OPERATIONS = 64;
/** Like calls on one key are one operation, up to this many in a batch. */
const MAX_CALLS = 512;

/** An operation, and the like calls merged with it. */
class Group {
  readonly operations: Operation[];
  readonly keyIndex: number;
  /** Whether no other group touches its keys. */
  isAlone = true;
  /** Whether it has been offered to the lean path. */
  isInStretch = false;
  /** How many of its operations have their result. */
  answered = 0;

  constructor(operation: Operation, keyIndex: number) {
    this.operations = listOf(operation);
    this.keyIndex = keyIndex;
  }
}

/** A batch as the script is sent it. */
export interface Contents {
  readonly stretches: readonly Stretch[];
  /** The joint decisions that the lean path is offered, each as a stretch for each key. */
  readonly joints: readonly (readonly Stretch[])[];
  /** Whether some operation is in no stretch. */
  readonly hasGeneralWork: boolean;
  /** The times of the user's clock, if there is one. */
  readonly clocksMs: readonly number[] | undefined;
  /** Those whose periods the general path may need, if any. */
  readonly calendars: readonly Calendar[] | undefined;
  /** The plans, the calls and every operation: three JSON lists, with commas between them. */
  readonly lists: string;
}

/** Operations that the script did not run, in order: it was out of time, it lacked a period, or their slot is migrating. */
export interface Leftovers {
  readonly operations: readonly Operation[];
  readonly isMoving: boolean;
}

/** Operations that travel in one script call, in order. */
export class Batch implements Numbering {
  /** The records. Their indexes come after the receipt's. */
  readonly keys: string[] = [];
  /** Its turn in its lane. Batches that are made of its operations inherit it. */
  readonly rank: number;
  callCount = 0;
  /** The longest that any operation's aftercare needs the receipt. */
  aftercareMs = 0;
  private weight = 0;
  private readonly groups: Group[] = [];
  /** Of all keys but the first, so that a lone call makes no map. */
  private keyIndexes: Map<string, number> | undefined;
  /** For each of `keys`, the last group that touches it. */
  private readonly lastGroups: Group[] = [];
  private readonly plans: Plan[] = [];
  private readonly callTexts: string[] = [];
  private lastCall: Call | undefined;

  constructor(rank: number) {
    this.rank = rank;
  }

  get isFull(): boolean {
    const hasMostOperations = this.groups.length >= MAX_OPERATIONS || this.keys.length >= MAX_OPERATIONS;
    return hasMostOperations || this.callCount >= MAX_CALLS || this.weight >= MAX_BATCH_WEIGHT;
  }

  /** From 0 to 1, by the bound that it is nearest to. */
  get fullness(): number {
    const operationCount = Math.max(this.groups.length, this.keys.length);
    const nearest = Math.max(
      operationCount / MAX_OPERATIONS,
      this.callCount / MAX_CALLS,
      this.weight / MAX_BATCH_WEIGHT,
    );
    return Math.min(1, nearest);
  }

  get operations(): Operation[] {
    return this.groups.flatMap(({ operations }) => operations);
  }

  add(operation: Operation): void {
    const { call, command } = operation;
    const keyIndex = this.keyIndex(operation.key);
    const last = this.lastGroups[keyIndex - RECEIPT - 1];
    this.callCount++;
    this.aftercareMs = Math.max(this.aftercareMs, operation.aftercare?.keepMs ?? 0);
    if (last !== undefined && canMerge(last.operations[0], operation)) {
      last.operations.push(operation);
      return;
    }
    const group = new Group(operation, keyIndex);
    this.groups.push(group);
    this.weight += command?.weight ?? weightOf((call as Call).plan);
    this.claim(keyIndex, group);
    for (const key of command?.otherKeys ?? NO_KEYS) this.claim(this.keyIndex(key), group);
  }

  private claim(keyIndex: number, group: Group): void {
    const last = this.lastGroups[keyIndex - RECEIPT - 1];
    if (last === undefined) {
      this.weight += calendarsStoredOn(this.keys[keyIndex - RECEIPT - 1]).length * WEIGHT_PER_CALENDAR;
    } else {
      last.isAlone = false;
      group.isAlone = false;
    }
    this.lastGroups[keyIndex - RECEIPT - 1] = group;
  }

  keyIndex(key: string): number {
    if (this.keys.length === 0) this.keys.push(key);
    if (key === this.keys[0]) return RECEIPT + 1;
    this.keyIndexes ??= new Map();
    let index = this.keyIndexes.get(key);
    if (index === undefined) {
      index = RECEIPT + this.keys.push(key);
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

  /** One call on neighbouring keys is one operation on the wire, and one stretch if the lean path can take it. */
  encode(mayBeLean: boolean): Contents {
    const stretches: Stretch[] = [];
    const joints: Stretch[][] = [];
    const texts: string[] = [];
    let clockMs: number | undefined;
    let clocksMs: number[] | undefined;
    let hasGeneralWork = false;
    for (let index = 0; index < this.groups.length; ) {
      const group = this.groups[index];
      const [{ call, command, clockMs: ownClockMs }] = group.operations;
      if (ownClockMs !== clockMs) {
        texts.push(`[${OP_CLOCK},${ownClockMs}]`);
        clocksMs ??= [];
        clocksMs.push(ownClockMs as number);
      }
      clockMs = ownClockMs;
      if (call === undefined) {
        texts.push(JSON.stringify(command?.write(group.keyIndex, this)));
        group.isInStretch = mayBeLean && group.isAlone && command?.jointCalls?.every(isLean) === true;
        if (group.isInStretch) joints.push(this.stretchesOfJoint(group));
        else hasGeneralWork = true;
        index++;
        continue;
      }
      const isInStretch = mayBeLean && group.isAlone && isLean(call);
      const start = index;
      do this.groups[index++].isInStretch = isInStretch;
      while (index < this.groups.length && isNextInRow(this.groups[index - 1], this.groups[index]));
      const firstKey = group.keyIndex;
      const lastKey = firstKey + index - start - 1;
      const count = group.operations.length;
      texts.push(`[${OP_DECIDE},${firstKey},${lastKey},${this.callNumber(call)},${count}]`);
      if (isInStretch) stretches.push({ firstKey, lastKey, call, count, clockMs });
      else hasGeneralWork = true;
    }
    const lists = `${jsonList(this.plans.map(planOnWire))},${jsonList(this.callTexts)},${jsonList(texts)}`;
    return { stretches, joints, hasGeneralWork, clocksMs, calendars: calendarsFor(this.plans, this.keys), lists };
  }

  private stretchesOfJoint({ operations: [{ command, clockMs }], keyIndex }: Group): Stretch[] {
    const { jointCalls, otherKeys } = command as Required<Command>;
    return jointCalls.map((call, index) => {
      const firstKey = index === 0 ? keyIndex : this.keyIndex(otherKeys[index - 1]);
      return { firstKey, lastKey: firstKey, call, count: 1, clockMs };
    });
  }

  /** Gives each operation its result, and returns those that have none. */
  answer(reply: readonly unknown[]): Leftovers | undefined {
    const reader = new Reader(reply);
    let isWhole = true;
    for (const group of this.groups) {
      const { call, clockMs } = group.operations[0];
      const outcome = group.isInStretch && call !== undefined ? reader.leanOutcome(call, clockMs) : undefined;
      group.answered = 0;
      if (outcome !== undefined) answerCalls(group, reader, outcome, group.operations.length);
    }
    for (const group of this.groups) {
      if (group.isInStretch && group.operations[0].call === undefined) answerLeanJoint(group, reader);
      if (group.answered === 0) isWhole = false;
    }
    if (isWhole) return undefined;

    const replacedCount = reader.number();
    if (replacedCount > 0) reportReplaced();
    for (const group of this.groups) {
      while (group.answered < group.operations.length && !reader.isAtEnd) {
        const fault = reader.fault();
        if (fault === undefined) answerNext(group, reader);
        else {
          this.takeFault(group, fault);
          break;
        }
      }
    }
    const operations = this.groups.flatMap((group) => group.operations.slice(group.answered));
    return operations.length === 0 ? undefined : { operations, isMoving: replacedCount === MOVING };
  }

  /** Rejects what is left of the group, unless it only has to be sent again with some periods. */
  private takeFault(group: Group, fault: string): void {
    const keyAt = (index: number): string => this.keys[index - RECEIPT - 1];
    const error = fault.startsWith(NEEDS_PERIODS) ? takeQuestion(fault, keyAt) : faultError(fault);
    while (error !== undefined && group.answered < group.operations.length)
      group.operations[group.answered++].reject(error);
  }

  fail(error: unknown): void {
    for (const group of this.groups) for (const operation of group.operations) operation.reject(error);
  }
}

const NO_KEYS: readonly string[] = [];

/** Most lists have one item, and joining costs more than the rest of encoding it. */
const jsonList = (items: readonly string[]): string => `[${items.length === 1 ? items[0] : items.join()}]`;

function answerLeanJoint(group: Group, reader: Reader): void {
  if (reader.takes(LEAN_LEFT)) return;
  const { command, clockMs } = group.operations[0];
  group.operations[group.answered++].resolve(command?.jointCalls?.map((call) => reader.leanOutcome(call, clockMs)));
}

/** Takes one result of the general path. */
function answerNext(group: Group, reader: Reader): void {
  const { operations } = group;
  const { call, command } = operations[0];
  if (call === undefined) operations[group.answered++].resolve(command?.read(reader));
  else answerCalls(group, reader, reader.outcome(call), reader.callCount);
}

/** `last` is the outcome of the last of the group's next `count` calls. */
function answerCalls(group: Group, reader: Reader, last: Outcome, count: number): void {
  const call = group.operations[0].call as Call;
  for (let later = count - 1; later >= 0; later--) {
    group.operations[group.answered++].resolve(listOf(reader.before(last, call, later)));
  }
}

/** Whether one call on the wire can stand for both. */
function isSameCall(a: Call, b: Call): boolean {
  if (a === b) return true;
  const isAlike = a.plan === b.plan && a.mode === b.mode && a.blockForMs === b.blockForMs && a.label === b.label;
  return (
    isAlike &&
    a.growth === b.growth &&
    a.isShadow === b.isShadow &&
    a.isPartial === b.isPartial &&
    a.headroom === b.headroom &&
    isSameCost(a.cost, b.cost)
  );
}

function isLike(a: Operation, b: Operation): boolean {
  return a.call !== undefined && b.call !== undefined && a.clockMs === b.clockMs && isSameCall(a.call, b.call);
}

/** A partial grant, a place and a log's entry are each a call's own. */
function canMerge(earlier: Operation, later: Operation): boolean {
  if (!isLike(earlier, later)) return false;
  const { mode, isPartial, plan } = later.call as Call;
  return mode !== PEEK && !isPartial && !plan.hasConcurrency && plan.longestLog === undefined;
}

function isNextInRow(previous: Group, next: Group): boolean {
  const isNeighbour = next.keyIndex === previous.keyIndex + 1 && next.isAlone === previous.isAlone;
  return (
    isNeighbour &&
    next.operations.length === previous.operations.length &&
    isLike(previous.operations[0], next.operations[0])
  );
}
