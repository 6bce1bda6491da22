// Gets one batch run by Redis at most once, and only while its callers wait.

import { monotonicMs, sleep } from '../../runtime.ts';
import type { Batch } from './batch.ts';
import { errorKind } from './client-errors.ts';
import type { Argument, Connection } from './clients.ts';
import { DECLARED, DONE, MOVING, NO_TIME, ROUTED, SOLO } from './protocol.ts';
import { Request } from './request.ts';
import { SCRIPT, SCRIPT_SHA } from './script.generated.ts';

/** How long a receipt outlives the timeout: the longest stall after which a batch can safely be sent again. */
const RECEIPT_MARGIN_MS = 10_000;
const MOVING_RETRY_MS = 20;

/** A batch on its way. */
export interface Flight {
  readonly batch: Batch;
  /** The start of the receipt's name, which puts it in the batch's slot. */
  readonly shardPrefix: string;
  readonly isSolo: boolean;
  /** A probe writes its receipt in any case, so that a full or read-only server does not pass for healthy. */
  readonly isProbe: boolean;
  /** When its callers stop waiting, on the monotonic clock. */
  expiresMs: number;
  isOver: boolean;
}

/** The reply; or why nothing was run: the slot is migrating, the keys are in several, or the time ran out. */
export type Delivery = readonly unknown[] | 'moving' | 'cross-slot' | 'late';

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

  constructor(connection: Connection, timeoutMs: number) {
    this.connection = connection;
    this.timeoutMs = timeoutMs;
  }

  /** `beforeResend` may put off the flight's expiry. */
  async deliver(flight: Flight, beforeResend: () => void): Promise<Delivery> {
    const { batch, isSolo } = flight;
    const receipt = this.freeReceipts.pop() ?? this.newReceipt();
    const sequence = ++this.lastSequence;
    const receiptTtlMs = this.timeoutMs + RECEIPT_MARGIN_MS;
    const request = new Request(batch, {
      sequence,
      routing: isSolo ? SOLO : this.connection.isCluster ? ROUTED : DECLARED,
      shardPrefix: flight.shardPrefix,
      receiptName: receipt,
      receiptMs: receiptTtlMs,
      mustWrite: flight.isProbe,
    });
    const firstSentMs = monotonicMs();
    // The first batch brings the script, which saves a round trip on a server that lacks it.
    let command: 'EVAL' | 'EVALSHA' = sequence === 1 ? 'EVAL' : 'EVALSHA';
    try {
      for (let sentMs = firstSentMs; ; sentMs = monotonicMs()) {
        const args = this.argumentsOf(request, flight, sentMs);
        let status: unknown;
        try {
          const reply = await this.connection.run(
            command,
            command === 'EVAL' ? SCRIPT : SCRIPT_SHA,
            request.keys,
            args,
            flight,
          );
          status = this.readStatus(reply, sentMs);
          if (status === DONE) return reply as unknown[];
        } catch (error) {
          const kind = errorKind(error);
          if (kind === 'cross-slot') return kind;
          if (kind === 'try-again') status = MOVING;
          else if (kind === 'no-script' && command === 'EVALSHA') command = 'EVAL';
          else throw error;
        }
        if (status === MOVING && !isSolo) return 'moving';
        if (status === MOVING) await sleep(MOVING_RETRY_MS);
        beforeResend();
        // Past its receipt's life, a batch that did run would look like one that did not.
        if (flight.isOver || monotonicMs() >= Math.min(flight.expiresMs, firstSentMs + receiptTtlMs)) return 'late';
      }
    } finally {
      this.freeReceipts.push(receipt);
    }
  }

  private newReceipt(): string {
    // Not made sooner, because workerd has no random numbers at module scope.
    this.senderId ??= Array.from(crypto.getRandomValues(new Uint32Array(2)), (word) => word.toString(36)).join('');
    return `${this.senderId}.${this.receiptCount++}`;
  }

  /** They hold the first and last moments, in Redis's time, at which the batch may run. */
  private argumentsOf(request: Request, { expiresMs }: Flight, nowMs: number): Argument[] {
    const { takesBytes } = this.connection;
    if (this.offsetMs !== undefined)
      return request.argumentsFor(0, Math.floor(expiresMs + this.offsetMs) - 1, takesBytes);
    // Until Redis has told its time, ours stands in, with a margin each way. If they differ more, the reply corrects
    // it.
    const marginMs = Math.floor((expiresMs - nowMs) / 2);
    return request.argumentsFor(Date.now() - marginMs, Date.now() + marginMs, takesBytes);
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
