// A batch as the keys and arguments of a script call. lua/main.lua reads them.
import { bytesToHex } from '@noble/hashes/utils';
import type { Batch, Contents } from './batch.ts';
import type { Argument } from './clients.ts';
import { periodsOnWire } from './periods.ts';
import { HAS_CLOCK, HAS_GENERAL_WORK, HEADER_SIZE, JOINT_HEADER_SIZE, MUST_WRITE, ROUTED, SOLO } from './protocol.ts';
import { sizeOfStretch, writeJoint, writeStretch } from './stretch.ts';

/** How one batch is to be delivered. */
export interface Envelope {
  readonly sequence: number;
  readonly routing: number;
  /** The start of the receipt's key, which puts it in the batch's slot. */
  readonly shardPrefix: string;
  readonly receiptName: string;
  /** How long the receipt must be kept. */
  readonly receiptMs: number;
  /** Whether the receipt is written though nothing else is. */
  readonly mustWrite: boolean;
}

interface NodeBuffer extends Uint8Array {
  write(text: string, offset: number, encoding: 'latin1'): number;
}

/** Clients that speak to Redis's own port take bytes only as a Buffer. Where they run, there is one. */
const { Buffer } = globalThis as { Buffer?: { allocUnsafe(size: number): NodeBuffer } };

export class Request {
  readonly keys: string[];
  private readonly envelope: Envelope;
  private readonly contents: Contents;
  private readonly routedKeys: readonly string[];
  /** The start of the JSON, which is the same each time that it is sent. */
  private readonly lists: string;
  private readonly stamp = 1 + Math.floor(Math.random() * 2 ** 48);

  constructor(batch: Batch, envelope: Envelope) {
    const { routing, shardPrefix, receiptName } = envelope;
    const allKeys = [`${shardPrefix}:${receiptName}`, ...batch.keys];
    this.envelope = envelope;
    this.contents = batch.encode(routing !== SOLO);
    this.keys = routing === SOLO ? batch.keys : routing === ROUTED ? allKeys.slice(0, 1) : allKeys;
    this.routedKeys = routing === ROUTED ? allKeys : [];
    this.lists = `[${this.contents.lists},${routing === SOLO ? `"${receiptName}"` : 0}`;
  }

  /** For a batch that may run between these moments of Redis's time, which is now about `redisMs`. */
  argumentsFor(earliestMs: number, deadlineMs: number, takesBytes: boolean, redisMs: number): Argument[] {
    const { lists, routedKeys } = this;
    const { calendars, clocksMs } = this.contents;
    const json = calendars === undefined ? `${lists}]` : `${lists},${periodsOnWire(calendars, clocksMs ?? [redisMs])}]`;
    let size = HEADER_SIZE;
    for (const stretch of this.contents.stretches) size += sizeOfStretch(stretch);
    for (const joint of this.contents.joints) {
      size += JOINT_HEADER_SIZE;
      for (const stretch of joint) size += sizeOfStretch(stretch);
    }
    if (takesBytes && Buffer !== undefined) {
      const buffer = Buffer.allocUnsafe(size + json.length);
      this.writeBytes(buffer, size, earliestMs, deadlineMs, redisMs);
      buffer.write(json, size, 'latin1');
      return [buffer, ...routedKeys];
    }
    const bytes = new Uint8Array(size);
    this.writeBytes(bytes, size, earliestMs, deadlineMs, redisMs);
    return ['', ...routedKeys, bytesToHex(bytes) + json];
  }

  private writeBytes(target: Uint8Array, size: number, earliestMs: number, deadlineMs: number, redisMs: number): void {
    const { envelope, contents } = this;
    const view = new DataView(target.buffer, target.byteOffset, size);
    view.setFloat64(0, envelope.sequence, true);
    view.setFloat64(8, earliestMs, true);
    view.setFloat64(16, deadlineMs, true);
    view.setFloat64(24, envelope.receiptMs, true);
    view.setFloat64(32, this.stamp, true);
    target[40] = envelope.routing;
    target[41] =
      (envelope.mustWrite ? MUST_WRITE : 0) |
      (contents.clocksMs ? HAS_CLOCK : 0) |
      (contents.hasGeneralWork ? HAS_GENERAL_WORK : 0);
    let offset = HEADER_SIZE;
    for (const stretch of contents.stretches) offset = writeStretch(target, view, offset, stretch, redisMs);
    // Lua counts from 1.
    view.setUint32(42, offset + 1, true);
    view.setUint32(46, size + 1, true);
    for (const joint of contents.joints) offset = writeJoint(target, view, offset, joint, redisMs);
  }
}
