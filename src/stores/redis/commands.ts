// Each operation but a decision on one record: its fields for lua/batch/operations.lua, and how to read its result.

import type { Plan } from '../../algorithms/plan.ts';
import { escapeText, unescapeText } from '../../limits/escape.ts';
import type { Adjustment } from '../../rules/adjust.ts';
import { ALLOWED, type Call, type Outcome } from '../../rules/call.ts';
import type { HistoryEntry } from '../../rules/history.ts';
import type { StoredLimits, StoredPart } from '../../rules/record.ts';
import type { Command, Numbering } from './operation.ts';
import {
  NO_LOG,
  OP_ADJUST,
  OP_BLOCK,
  OP_GET_LIMITS,
  OP_HAS_USAGE,
  OP_HISTORY,
  OP_IN_TURN,
  OP_JOINT,
  OP_MERGE_LIMITS,
  OP_RESET,
  OP_SET_LIMITS,
  OP_UNBLOCK,
  TOO_MUCH_TO_JOIN,
} from './protocol.ts';
import type { Reader } from './reply.ts';
import { mergeOnWire, storedPlanOnWire } from './stored-limits.ts';
import { MAX_BATCH_WEIGHT, weightOf } from './weight.ts';
import { labelOnWire, spanOnWire } from './wire.ts';

function onKey<Result>(
  code: number,
  weight: number,
  fieldsOf: (numbering: Numbering) => unknown[],
  read: (reader: Reader) => Result,
): Command<Result> {
  return {
    weight,
    write: (keyIndex, numbering) => [code, keyIndex, ...fieldsOf(numbering)],
    read(reader) {
      // The result starts with DONE, which shows that it was run.
      reader.number();
      return read(reader);
    },
  };
}

const nothing = (): void => {};
const change = (code: number, ...fields: unknown[]): Command<void> => onKey(code, 1, () => fields, nothing);

export const reset = (): Command<void> => change(OP_RESET);
export const unblock = (): Command<void> => change(OP_UNBLOCK);
export const block = (durationMs: number): Command<void> => change(OP_BLOCK, spanOnWire(durationMs));

export function setLimits(plan: Plan | undefined, ttlMs: number): Command<void> {
  const fields = [plan !== undefined && storedPlanOnWire(plan), spanOnWire(ttlMs)];
  return onKey(OP_SET_LIMITS, plan ? weightOf(plan) : 1, () => fields, nothing);
}

export function mergeLimits(merges: readonly StoredPart[], ttlMs: number): Command<boolean> {
  const fields = [merges.map((merge) => [escapeText(merge.name as string), mergeOnWire(merge)]), spanOnWire(ttlMs)];
  const read = (reader: Reader): boolean => reader.number() === 1;
  return onKey(OP_MERGE_LIMITS, merges.length, () => fields, read);
}

export function getLimits(): Command<StoredLimits<StoredPart> | undefined> {
  const read = (reader: Reader): StoredLimits<StoredPart> | undefined => reader.storedLimits();
  return onKey(OP_GET_LIMITS, 1, () => [], read);
}

export function hasUsage(): Command<boolean> {
  const read = (reader: Reader): boolean => reader.number() === 1;
  return onKey(OP_HAS_USAGE, 1, () => [], read);
}

export function adjust({ charged, changes, liftsBlock, afterBlockId, label }: Adjustment): Command<void> {
  const { plan, gauges } = charged;
  const fieldsOf = (numbering: Numbering): unknown[] => [
    numbering.planNumber(plan),
    changes.map((amount, index) => [amount, gauges[index].run, gauges[index].mark]),
    liftsBlock,
    afterBlockId ?? false,
    labelOnWire(label),
  ];
  return onKey(OP_ADJUST, weightOf(plan), fieldsOf, nothing);
}

/** Takes as many of the calls as fit in a batch. */
export function decideInTurn(allCalls: readonly Call[]): Command<Outcome[]> {
  const calls: Call[] = [];
  let weight = 0;
  for (const call of allCalls) {
    if (weight >= MAX_BATCH_WEIGHT) break;
    weight += weightOf(call.plan);
    calls.push(call);
  }
  const read = (reader: Reader): Outcome[] => {
    const outcomes: Outcome[] = [];
    for (const call of calls) {
      const outcome = reader.outcome(call);
      outcomes.push(outcome);
      if (outcome.verdict !== ALLOWED || reader.isAtEnd) break;
    }
    return outcomes;
  };
  return onKey(OP_IN_TURN, weight, (numbering) => calls.map((call) => numbering.callNumber(call)), read);
}

/** `keys` are the names of the calls' records. Gives no outcomes if they hold too much for one script. */
export function decideJointly(keys: readonly string[], calls: readonly Call[]): Command<Outcome[] | undefined> {
  return {
    otherKeys: keys.slice(1),
    jointCalls: calls,
    // Each is checked, and then decided.
    weight: calls.reduce((sum, { plan }) => sum + 2 * weightOf(plan), 0),
    write: (_, numbering) => [
      OP_JOINT,
      ...calls.flatMap((call, index) => [numbering.keyIndex(keys[index]), numbering.callNumber(call)]),
    ],
    read: (reader) => (reader.takes(TOO_MUCH_TO_JOIN) ? undefined : calls.map((call) => reader.outcome(call))),
  };
}

/** Where a page of history starts: how many entries to pass over, and after the first page, from which. */
export interface HistoryCursor {
  readonly offset: number;
  readonly run?: number;
  readonly finish?: number;
}

export interface HistoryPage {
  readonly entries: HistoryEntry[];
  readonly next: HistoryCursor | undefined;
}

/** Gives no page if the limits in force have no log. */
export function history(plan: Plan, max: number, cursor: HistoryCursor): Command<HistoryPage | undefined> {
  const read = (reader: Reader): HistoryPage | undefined => {
    const length = reader.number();
    if (length === NO_LOG) return undefined;
    const entries = Array.from({ length }, () => {
      const entry = { at: reader.number(), cost: reader.number() };
      const label = reader.next();
      return typeof label === 'string' ? { ...entry, label: unescapeText(label.slice(1)) } : entry;
    });
    const finish = reader.number();
    return { entries, next: finish === 0 ? undefined : { finish, run: reader.number(), offset: reader.number() } };
  };
  const weight = Math.min(MAX_BATCH_WEIGHT / 2, 1 + max + cursor.offset);
  return onKey(OP_HISTORY, weight, (numbering) => [numbering.planNumber(plan), max, cursor], read);
}
