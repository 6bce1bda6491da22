// A record as bytes. docs/row-format.md has the format.

import { Holders } from '../../algorithms/holders.ts';
import { LateRefunds } from '../../algorithms/late-refunds.ts';
import { type List, ListKind, type PackedList, SLOT_WIDTH } from '../../algorithms/meter.ts';
import { LETTERS, Plan } from '../../algorithms/plan.ts';
import { Series } from '../../algorithms/series.ts';
import { Cache } from '../../limits/cache.ts';
import type { NamedLimit } from '../../limits/types.ts';
import type { StoredPart, Strikes } from '../../rules/record.ts';
import { ByteReader, type ByteWriter, DAMAGED, NEWER } from './bytes.ts';
import { layoutIn } from './layout.ts';
import type { LoadedRecord } from './record.ts';

// The kinds of section, after those of `ListKind`.
const MANUAL_BLOCK = 4;
const STRIKES = 5;
const STORED_LIMITS = 6;

/** In place of a slot's index, for a section of the whole record. */
const WHOLE_RECORD = 0xffff;
/** Plans take some ten times the memory of their text. */
const MAX_CACHED_CHARACTERS = 4_000_000;

const UNPACKERS: Record<number, ((packed: PackedList) => List) | undefined> = {
  [ListKind.SERIES]: Series.unpack,
  [ListKind.HOLDERS]: Holders.unpack,
  [ListKind.LATE_REFUNDS]: LateRefunds.unpack,
};

export function encodeRecord(record: LoadedRecord, writer: ByteWriter): Uint8Array {
  const { manualBlockUntilMs, strikes, storedLimits } = record;
  writer.number(record.timeMs);
  writer.number(record.blockedUntilMs);
  writer.text(record.layout.text);
  writer.numbers(record.cells);
  for (const [slot, list] of record.lists) {
    const { numbers, labels } = list.pack();
    const hasLabels = labels?.some((label) => typeof label === 'string');
    writeSection(writer, list.kind, slot / SLOT_WIDTH, numbers, hasLabels ? JSON.stringify(labels) : '');
  }
  if (manualBlockUntilMs > -Infinity) writeSection(writer, MANUAL_BLOCK, WHOLE_RECORD, [manualBlockUntilMs]);
  if (strikes !== undefined) writeSection(writer, STRIKES, WHOLE_RECORD, numbersOfStrikes(strikes));
  for (const { name, plan, untilMs } of storedLimits ?? []) {
    writeSection(writer, STORED_LIMITS, WHOLE_RECORD, [untilMs], `[${JSON.stringify(name ?? null)},${plan.text}]`);
  }
  for (const section of record.unknownSections ?? []) writer.raw(section);
  return writer.finish();
}

function writeSection(writer: ByteWriter, kind: number, index: number, numbers: ArrayLike<number>, text = ''): void {
  writer.word(kind + index * 2 ** 16);
  writer.word(numbers.length);
  writer.numbers(numbers);
  writer.text(text);
}

/** Fills a blank record. Throws `DAMAGED` or `NEWER`. */
export function decodeRecord(bytes: Uint8Array, record: LoadedRecord): void {
  const reader = new ByteReader(bytes);
  record.timeMs = reader.number();
  record.blockedUntilMs = reader.number();
  const layout = layoutIn(reader.text());
  if (layout === undefined) throw NEWER;
  record.layout = layout;
  record.cells = reader.numbers(layout.meters.length * SLOT_WIDTH);
  while (!reader.isAtEnd) readSection(reader, record);
}

function readSection(reader: ByteReader, record: LoadedRecord): void {
  const start = reader.position;
  const word = reader.word();
  const [kind, index] = [word & 0xffff, word >>> 16];
  const numbers = reader.numbers(reader.word());
  const text = reader.text();
  if (index !== WHOLE_RECORD) {
    const unpack = UNPACKERS[kind];
    if (unpack === undefined) throw NEWER;
    if (index >= record.meters.length) throw DAMAGED;
    record.lists.set(index * SLOT_WIDTH, unpack({ numbers, labels: text === '' ? undefined : JSON.parse(text) }));
  } else if (kind === MANUAL_BLOCK) record.manualBlockUntilMs = numbers[0];
  else if (kind === STRIKES) record.strikes = strikesIn(numbers);
  else if (kind === STORED_LIMITS) {
    const { name, plan } = storedPartIn(text);
    record.storedLimits = [...(record.storedLimits ?? []), { name, plan, untilMs: numbers[0] }];
  } else record.unknownSections = [...(record.unknownSections ?? []), reader.bytes.subarray(start, reader.position)];
}

function numbersOfStrikes(strikes: Strikes): number[] {
  const { count, isArmed, forgetAtMs, forgetAfterMs, blockId, previousBlockId, previousForgetAtMs } = strikes;
  return [count, Number(isArmed), forgetAtMs, forgetAfterMs, blockId, previousBlockId, previousForgetAtMs];
}

function strikesIn(numbers: Float64Array): Strikes {
  const [count, armed, forgetAtMs, forgetAfterMs, blockId, previousBlockId, previousForgetAtMs] = numbers;
  return { count, isArmed: armed === 1, forgetAtMs, forgetAfterMs, blockId, previousBlockId, previousForgetAtMs };
}

const storedParts = new Cache<StoredPart>(MAX_CACHED_CHARACTERS, (text) => text.length);

function storedPartIn(text: string): StoredPart {
  const known = storedParts.get(text);
  if (known !== undefined) return known;
  const [name, limits]: [string | null, NamedLimit[]] = JSON.parse(text);
  if (!limits.every(({ limit }) => Object.hasOwn(LETTERS, limit.algorithm))) throw NEWER;
  return storedParts.set(text, { name: name ?? undefined, plan: new Plan(limits) });
}
