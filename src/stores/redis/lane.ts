import { afterIo, detached, monotonicMs } from '../../runtime.ts';
import type { Health } from '../shared/health.ts';
import { Watchdog, type Watched } from '../shared/watchdog.ts';
import { Batch, type Leftovers } from './batch.ts';
import type { Operation } from './operation.ts';
import { Replies } from './replies.ts';
import type { Delivery, Flight, Sender } from './sender.ts';

/** How many calls may be in flight. The rest of a burst waits here, where its timeout has not begun. */
const MIN_WINDOW_CALLS = 1024;
/** The window widens with the round trip, so that a slow link still carries about this many calls a millisecond. */
const WINDOW_CALLS_PER_MS = 20;
const MAX_WINDOW_CALLS = 16_384;

/** Rejects an operation on several records that cannot be reached in one script. Nothing of it has run. */
export const CANNOT_JOIN: unique symbol = Symbol('cannot join');

/** What lanes share. */
export interface Network {
  readonly sender: Sender;
  readonly health: Health;
  readonly timeoutMs: number;
  /** Takes back the operations of a batch of mixed shards that the server refused. Says whether it did. */
  regroup(lane: number, operations: readonly Operation[]): boolean;
  /** Counts work that `close()` waits for. */
  addWork(change: 1 | -1): void;
}

interface LaneFlight extends Flight, Watched {
  readonly sentMs: number;
  /** Whether it is part of a burst, where an answer to an earlier batch restarts its timeout. */
  isInBurst: boolean;
}

/** Gathers operations for one server or one shard into batches, and sends them in order. */
export class Lane {
  private readonly network: Network;
  private readonly id: number;
  private readonly shardPrefix: string;
  /** Unsent batches from `waitingFrom` on. The last may have room. */
  private waiting: (Batch | undefined)[] = [];
  private waitingFrom = 0;
  private readonly flights = new Set<LaneFlight>();
  private readonly watchdog: Watchdog<LaneFlight>;
  private readonly replies: Replies;
  private callsInFlight = 0;
  private windowCalls = MIN_WINDOW_CALLS;
  private isFlushDue = false;
  private isInBurst = false;

  constructor(network: Network, id: number, shardPrefix: string) {
    this.network = network;
    this.id = id;
    this.shardPrefix = shardPrefix;
    this.replies = new Replies((change) => network.addWork(change));
    this.watchdog = new Watchdog(this.flights, network.timeoutMs, (flight) => this.fail(flight));
  }

  add(operation: Operation): void {
    const { health } = this.network;
    if (health.isDown(this.id) && !operation.command?.isInsistent) {
      if (health.claimProbe(this.id)) this.probe(operation);
      else operation.reject(health.error);
      return;
    }
    let batch = this.waiting[this.waiting.length - 1];
    if (batch === undefined || batch.isFull) {
      if (this.waiting.length === 0) this.network.addWork(1);
      batch = new Batch();
      this.waiting.push(batch);
      this.flushSoon();
    }
    batch.add(operation);
    // There is nothing to gain by holding a full batch.
    if (batch.isFull) detached(this.sendWaiting);
  }

  probe(operation: Operation): void {
    const batch = new Batch();
    batch.add(operation);
    this.send(batch, false, true);
  }

  /** An idle lane sends as soon as the caller yields. A busy one gathers the whole turn's calls first. */
  private flushSoon(): void {
    if (this.isFlushDue) return;
    this.isFlushDue = true;
    detached(this.flights.size === 0 && !this.replies.isBusy ? this.flush : this.flushAfterIo);
  }

  private readonly flushAfterIo = (): void => afterIo(this.flush);

  private readonly flush = (): void => {
    this.isFlushDue = false;
    this.sendWaiting();
  };

  /** Sends what there is room for. While a flush is due, a batch that is not yet full is left to it. */
  private readonly sendWaiting = (): void => {
    while (this.waiting.length > 0) {
      // The first batch goes alone: it loads the script and learns Redis's time.
      if (this.flights.size > 0 && !this.network.sender.isGreeted) return;
      if (this.callsInFlight >= this.windowCalls) {
        if (!this.isInBurst) for (const flight of this.flights) flight.isInBurst = true;
        this.isInBurst = true;
        return;
      }
      const batch = this.waiting[this.waitingFrom] as Batch;
      if (this.isFlushDue && !batch.isFull) return;
      this.waiting[this.waitingFrom++] = undefined;
      this.send(batch, false, false);
      if (this.waitingFrom === this.waiting.length) this.clearWaiting();
    }
  };

  private clearWaiting(): void {
    this.waiting = [];
    this.waitingFrom = 0;
    this.isInBurst = false;
    this.network.addWork(-1);
  }

  private send(batch: Batch, isSolo: boolean, isProbe: boolean, expiresMs?: number): void {
    const sentMs = monotonicMs();
    const flight: LaneFlight = {
      batch,
      shardPrefix: this.shardPrefix,
      isSolo,
      isProbe,
      sentMs,
      expiresMs: expiresMs ?? sentMs + this.network.timeoutMs,
      isOver: false,
      isInBurst: this.isInBurst,
      reprieves: 0,
    };
    this.flights.add(flight);
    this.callsInFlight += batch.callCount;
    this.network.addWork(1);
    this.watchdog.start();
    this.network.sender.deliver(flight, this.allowForStall).then(
      (delivery) => this.receive(flight, delivery),
      (error) => this.fail(flight, error ?? 'The client rejected the command'),
    );
  }

  private readonly allowForStall = (): void => this.watchdog.allowForStall();

  private receive(flight: LaneFlight, delivery: Delivery): void {
    const { network, id } = this;
    if (flight.isOver) {
      network.health.hint(id);
      // Its callers have had their answer, but a command may have something to undo.
      if (typeof delivery !== 'string') this.replies.add(flight.batch, delivery, () => {});
      return;
    }
    if (delivery === 'late') {
      this.fail(flight);
      return;
    }
    if (delivery === 'moving') this.sendSolo(flight, flight.batch.operations);
    else if (delivery !== 'cross-slot')
      this.replies.add(flight.batch, delivery, (left) => this.sendAgain(flight, left));
    else if (!network.regroup(id, flight.batch.operations)) {
      this.fail(flight, new Error('CROSSSLOT, for keys with one hash tag'));
      return;
    }
    if (flight.isProbe && typeof delivery !== 'string') network.health.recover(id);
    const nowMs = monotonicMs();
    this.windowCalls = Math.min(MAX_WINDOW_CALLS, MIN_WINDOW_CALLS + WINDOW_CALLS_PER_MS * (nowMs - flight.sentMs));
    if (flight.isInBurst) {
      const expiresMs = nowMs + network.timeoutMs;
      for (const later of this.flights)
        if (later.isInBurst && later.sentMs >= flight.sentMs) later.expiresMs = expiresMs;
    }
    this.land(flight);
    this.sendWaiting();
  }

  private sendAgain(flight: LaneFlight, { operations, isMoving }: Leftovers): void {
    if (isMoving) this.sendSolo(flight, operations);
    else for (const operation of operations) this.add(operation);
  }

  /** Sends a flight's operations again, a record to a script, because their slot is migrating. */
  private sendSolo({ isProbe, expiresMs }: LaneFlight, operations: readonly Operation[]): void {
    const batches = new Map<string, Batch>();
    for (const operation of operations) {
      if (operation.command?.otherKeys) {
        operation.reject(CANNOT_JOIN);
        continue;
      }
      if (!batches.has(operation.key)) batches.set(operation.key, new Batch());
      batches.get(operation.key)?.add(operation);
    }
    for (const solo of batches.values()) this.send(solo, true, isProbe, expiresMs);
  }

  /** Answers the callers of a flight that failed, or with no cause, timed out; and all who were waiting behind it. */
  private fail(flight: LaneFlight, cause?: unknown): void {
    if (flight.isOver) return;
    const { health } = this.network;
    const error = health.fail(this.id, flight.sentMs, cause);
    flight.batch.fail(error);
    this.land(flight);
    if (!health.isDown(this.id)) {
      this.flushSoon();
    } else if (this.waiting.length > 0) {
      for (const batch of this.waiting) batch?.fail(error);
      this.clearWaiting();
    }
  }

  private land(flight: LaneFlight): void {
    flight.isOver = true;
    this.flights.delete(flight);
    this.callsInFlight -= flight.batch.callCount;
    this.network.addWork(-1);
  }
}
