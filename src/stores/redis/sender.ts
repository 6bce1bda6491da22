// Gets one batch run by Redis at most once, and only while its callers wait.

import { afterMs, monotonicMs } from '../../runtime.ts';
import type { Batch } from './batch.ts';
import { errorKind } from './client-errors.ts';
import type { Caller } from './clients/first-connection.ts';
import type { Argument, Connection } from './clients.ts';
import type { Flight } from './flight.ts';
import { DECLARED, DONE, LATE, MOVING, NO_TIME, ROUTED, SOLO } from './protocol.ts';
import { type Envelope, Request } from './request.ts';
import { SCRIPT, SCRIPT_SHA } from './script.generated.ts';

/** How long a receipt outlives the timeout: the longest stall after which a batch can safely be sent again. */
const RECEIPT_MARGIN_MS = 10_000;
const MOVING_RETRY_MS = 20;
/** For a command that need not wait for a first connection. */
const NOBODY: Caller = { isOver: true };

/** A batch under its number and its receipt's name. However often it is sent, it runs at most once. */
export class Parcel {
  readonly request: Request;
  readonly isSolo: boolean;
  /** A probe writes its receipt in any case, so that a full or read-only server does not pass for healthy. */
  readonly isProbe: boolean;
  readonly shardPrefix: string;
  readonly receiptName: string;
  readonly packedMs: number = monotonicMs();
  /** Whether the script itself goes with it. Only a server that asks is sent it: on a narrow link that takes long. */
  hasScript = false;
  /** The last moment of Redis's time at which it may run. */
  deadlineMs = 0;
  private readonly receiptMs: number;

  constructor(batch: Batch, envelope: Envelope) {
    this.request = new Request(batch, envelope);
    this.isSolo = envelope.routing === SOLO;
    this.isProbe = envelope.mustWrite;
    this.shardPrefix = envelope.shardPrefix;
    this.receiptName = envelope.receiptName;
    this.receiptMs = envelope.receiptMs;
  }

  /** Past its receipt's life, a batch that did run would look like one that did not. */
  get isReceiptKept(): boolean {
    return monotonicMs() < this.packedMs + this.receiptMs;
  }
}

/**
 * The reply; or why nothing was run: the slot is migrating, the keys are in several, the deadline had passed, the
 * server lacks the script, or a lone record was on its way to another node.
 */
export type Delivery = readonly unknown[] | 'moving' | 'cross-slot' | 'late' | 'no-script' | 'not-yet';

/** Is told how each delivery ends. These are callbacks because a promise would cost a lone call two more microtasks. */
export interface Recipient {
  receive(flight: Flight, delivery: Delivery): void;
  fail(flight: Flight, cause: unknown): void;
}

export class Sender {
  /** Whether Redis has ever answered. */
  isGreeted = false;
  private readonly connection: Connection;
  private readonly timeoutMs: number;
  /** Redis's time less the monotonic clock, erring low so that deadlines err early. */
  private offsetMs: number | undefined;
  private senderId: string | undefined;
  private lastSequence = 0;
  /** Receipts' names are reused, so that Redis holds no more of them than there were batches in flight. */
  private readonly freeReceipts: string[] = [];
  private receiptCount = 0;
  /** When the script was last sent to a server that lacked it, by shard prefix. */
  private readonly scriptSentMs = new Map<string, number>();

  constructor(connection: Connection, timeoutMs: number) {
    this.connection = connection;
    this.timeoutMs = timeoutMs;
  }

  /** `shardPrefix` is the start of the receipt's key, which puts it in the batch's slot. */
  pack(batch: Batch, shardPrefix: string, isSolo: boolean, isProbe: boolean): Parcel {
    return new Parcel(batch, {
      sequence: ++this.lastSequence,
      routing: isSolo ? SOLO : this.connection.isCluster ? ROUTED : DECLARED,
      shardPrefix,
      receiptName: this.freeReceipts.pop() ?? this.newReceipt(),
      receiptMs: this.timeoutMs + RECEIPT_MARGIN_MS + batch.aftercareMs,
      mustWrite: isProbe,
    });
  }

  /** Frees its receipt's name. A copy of it that is still on its way will not run after the name's next user. */
  release(parcel: Parcel): void {
    this.freeReceipts.push(parcel.receiptName);
  }

  deliver(flight: Flight, recipient: Recipient): void {
    const { parcel } = flight;
    const sentMs = monotonicMs();
    flight.deliveredMs = sentMs;
    this.run(parcel, this.argumentsOf(flight, sentMs), flight).then(
      (reply) => {
        let status: number;
        try {
          status = this.readStatus(reply, sentMs);
        } catch (error) {
          recipient.fail(flight, error);
          return;
        }
        if (status === MOVING) reportMoving(flight, recipient);
        else recipient.receive(flight, status === DONE ? (reply as unknown[]) : 'late');
      },
      (error) => {
        const kind = errorKind(error);
        if (kind === 'cross-slot') recipient.receive(flight, kind);
        else if (kind === 'try-again') reportMoving(flight, recipient);
        else if (kind === 'no-script' && !parcel.hasScript) {
          this.addScriptOnce(parcel, sentMs);
          recipient.receive(flight, kind);
        } else recipient.fail(flight, error ?? 'The client rejected the command');
      },
    );
  }

  /** Of the batches that were in flight when a server lost the script, only the first brings it: it is big. */
  private addScriptOnce(parcel: Parcel, sentMs: number): void {
    if (sentMs < (this.scriptSentMs.get(parcel.shardPrefix) ?? 0)) return;
    this.scriptSentMs.set(parcel.shardPrefix, monotonicMs());
    parcel.hasScript = true;
  }

  /** Sends a parcel with a deadline long past, which gets its first reply if it ran, and cannot run it. Never rejects. */
  async fateOf(parcel: Parcel): Promise<readonly unknown[] | 'not-run' | 'unknown'> {
    const sentMs = monotonicMs();
    try {
      const args = parcel.request.argumentsFor(0, 0, this.connection.takesBytes, Date.now());
      const reply = (await this.run(parcel, args, NOBODY)) as number[];
      const status = this.readStatus(reply, sentMs);
      if (status === DONE) return reply;
      // Before its deadline, the first copy may still arrive.
      const isTooLate = (status === LATE || status === MOVING) && reply[1] > parcel.deadlineMs;
      return isTooLate && parcel.isReceiptKept ? 'not-run' : 'unknown';
    } catch (error) {
      const kind = errorKind(error);
      if (kind !== 'no-script' || parcel.hasScript) return kind === 'cross-slot' ? 'not-run' : 'unknown';
      parcel.hasScript = true;
      return this.fateOf(parcel);
    }
  }

  private run({ request, hasScript }: Parcel, args: Argument[], caller: Caller): Promise<unknown> {
    const script = hasScript ? SCRIPT : SCRIPT_SHA;
    return this.connection.run(hasScript ? 'EVAL' : 'EVALSHA', script, request.keys, args, caller);
  }

  private newReceipt(): string {
    // Not made sooner, because workerd has no random numbers at module scope.
    this.senderId ??= Array.from(crypto.getRandomValues(new Uint32Array(2)), (word) => word.toString(36)).join('');
    return `${this.senderId}.${this.receiptCount++}`;
  }

  /** They hold the first and last moments, in Redis's time, at which the batch may run. */
  private argumentsOf({ parcel, expiresMs }: Flight, nowMs: number): Argument[] {
    let earliestMs = 0;
    if (this.offsetMs !== undefined) {
      parcel.deadlineMs = Math.floor(expiresMs + this.offsetMs) - 1;
    } else {
      // Until Redis has told its time, ours stands in, with a margin each way. If they differ more, the reply corrects
      // it.
      const marginMs = Math.floor((expiresMs - nowMs) / 2);
      earliestMs = Date.now() - marginMs;
      parcel.deadlineMs = Date.now() + marginMs;
    }
    const redisMs = this.offsetMs === undefined ? Date.now() : nowMs + this.offsetMs;
    return parcel.request.argumentsFor(earliestMs, parcel.deadlineMs, this.connection.takesBytes, redisMs);
  }

  private readStatus(reply: unknown, sentMs: number): number {
    if (!Array.isArray(reply) || typeof reply[0] !== 'number')
      throw new Error('The reply is not one that the script gives.');
    const status = reply[0] < 0 ? reply[0] : DONE;
    const redisMs: number = status === DONE ? reply[0] : reply[1];
    if (status === NO_TIME) {
      throw new Error(
        'The server refuses TIME in scripts. Allow it (+time), or pass clock: { now: Date.now } to redisStore',
      );
    }
    this.isGreeted = true;
    if (redisMs > 0) {
      // Redis read its clock between our sending and now. An estimate within those bounds stands.
      const lowMs = redisMs - monotonicMs();
      const { offsetMs = -Infinity } = this;
      if (offsetMs < lowMs || offsetMs > redisMs + 1 - sentMs) this.offsetMs = lowMs;
    }
    return status;
  }
}

/** A batch of one record cannot be split further, so it waits a little for its key to arrive. */
function reportMoving(flight: Flight, recipient: Recipient): void {
  if (flight.parcel.isSolo) afterMs(MOVING_RETRY_MS, () => recipient.receive(flight, 'not-yet'));
  else recipient.receive(flight, 'moving');
}
