import { afterIo, detached, monotonicMs } from '../../runtime.ts';
import { recordError } from '../record-error.ts';
import type { Corrections } from '../shared/corrections.ts';
import type { Health } from '../shared/health.ts';
import { Watchdog } from '../shared/watchdog.ts';
import { Backlog, batchOf } from './backlog.ts';
import type { Batch, Leftovers } from './batch.ts';
import { Doubt } from './doubt.ts';
import { Flight } from './flight.ts';
import { Flow, FULL_BATCH_LOAD, START_WINDOW } from './flow.ts';
import { hasStrayBrace } from './keys.ts';
import type { Operation } from './operation.ts';
import { Replies } from './replies.ts';
import type { Delivery, Recipient, Sender } from './sender.ts';
import type { Traffic } from './traffic.ts';

/** While Redis is behind, a batch with room waits for more calls if this many are in flight. */
const FLIGHTS_WHILE_BEHIND = 2;
/** Of a batch's timeout: when Redis asks for the script, and when it has got it. */
const MAX_RESTARTS = 2;
const MAX_BACKLOG_CALLS = 1_000_000;

/** Rejects an operation on several records that cannot be reached in one script. Nothing of it has run. */
export const CANNOT_JOIN: unique symbol = Symbol('cannot join');

/** What lanes share. */
export interface Network {
  readonly sender: Sender;
  readonly traffic: Traffic;
  readonly health: Health;
  readonly corrections: Corrections;
  readonly timeoutMs: number;
  /** Whether the server has been found to read a hash tag as far as the last brace of a name. */
  isTagGreedy: boolean;
  /** Takes back the operations of a batch of mixed shards that the server refused. Says whether it did. */
  regroup(lane: number, operations: readonly Operation[]): boolean;
  /** Tries a lane that is down, with no caller's call. */
  probe(lane: number): void;
}

/** Gathers operations for one server or one shard into batches, and sends them in order. */
export class Lane implements Recipient {
  private readonly network: Network;
  private readonly id: number;
  private readonly shardPrefix: string;
  private readonly backlog = new Backlog();
  private readonly flights = new Set<Flight>();
  private readonly flow: Flow;
  private readonly watchdog: Watchdog<Flight>;
  private readonly replies = new Replies((flight, leftovers) => this.takeBack(flight, leftovers));
  private isFlushDue = false;
  /** Whether the backlog has held more than could go at once, since it was last empty. */
  private isInBurst = false;
  /** The last batch of a burst, while it is in flight. What is sent meanwhile waits behind that burst too. */
  private endOfBurst: Flight | undefined;
  /** Since when the first batch has been kept back to gather calls, if it has. */
  private heldSinceMs: number | undefined;

  /** `share` is its part of what the store may have in flight before anything has been measured. */
  constructor(network: Network, id: number, shardPrefix: string, share: number) {
    this.network = network;
    this.id = id;
    this.shardPrefix = shardPrefix;
    this.flow = new Flow(network.timeoutMs, share, network.traffic.distance);
    const onTick = (): void => this.sendBacklog(false);
    this.watchdog = new Watchdog(this.flights, network.timeoutMs, (flight) => this.fail(flight), onTick);
  }

  /** Those that have no answer yet. */
  get operations(): Operation[] {
    const sent = [...this.replies.flights, ...this.flights].map(({ batch }) => batch);
    return sent.concat(this.backlog.batches).flatMap((batch) => batch.operations);
  }

  add(operation: Operation): void {
    if (this.network.health.isDown(this.id)) {
      this.addInOutage(operation);
    } else if (this.backlog.callCount >= MAX_BACKLOG_CALLS) {
      const cause = `${MAX_BACKLOG_CALLS.toLocaleString('en-US')} calls are waiting`;
      operation.fail(recordError(`Calls are made faster than Redis answers them: ${cause}.`, cause));
    } else {
      const batch = this.backlog.add(operation);
      if (batch.callCount === 1) this.flushSoon();
      // There is nothing to gain by holding a full batch.
      if (batch.isFull) detached(this.sendBacklog);
    }
  }

  private addInOutage(operation: Operation): void {
    const { network, id } = this;
    if (network.health.claimProbe(id)) {
      if (!network.corrections.isOwedTo(id)) {
        this.probe(operation);
        return;
      }
      // As the probe, the call would be decided ahead of the corrections.
      network.probe(id);
    }
    operation.fail(network.health.error);
  }

  probe(operation: Operation): void {
    this.dispatch(batchOf([operation], 0), true, this.network.timeoutMs);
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
    this.sendBacklog();
  };

  /** Sends what there is room for. While a flush is due, a batch that is not yet full is left to it. */
  private readonly sendBacklog = (mayHold = true): void => {
    const { backlog, flow, network } = this;
    for (let batch = backlog.first; batch !== undefined; batch = backlog.first) {
      // The first batch goes alone: it loads the script and learns Redis's time.
      if (this.flights.size > 0 && !network.sender.isGreeted) return;
      if (this.flights.size === 0 && !this.isInBurst) flow.rest();
      if (flow.isFull || backlog.callCount > batch.callCount) this.startBurst();
      if (flow.isFull) return;
      if (backlog.isGathering && (this.isFlushDue || (mayHold && this.holds()))) return;
      backlog.removeFirst();
      this.dispatch(batch, false, network.timeoutMs - this.endHold());
    }
    this.isInBurst = false;
  };

  private startBurst(): void {
    if (!this.isInBurst) for (const flight of this.flights) this.network.traffic.countInBurst(flight);
    this.isInBurst = true;
  }

  /** Says whether to keep a batch with room back, until a reply comes or the watchdog ticks. */
  private holds(): boolean {
    if (this.flights.size < FLIGHTS_WHILE_BEHIND || this.isInBurst) return false;
    const nowMs = monotonicMs();
    const [oldest] = this.flights;
    if (!this.flow.isBehind(nowMs - oldest.sentMs)) return false;
    this.heldSinceMs ??= nowMs;
    return true;
  }

  /** Gives how much of its timeout the first batch has used. More than a tick was a stall, or the wait in a burst. */
  private endHold(): number {
    if (this.heldSinceMs === undefined) return 0;
    const heldMs = monotonicMs() - this.heldSinceMs;
    this.heldSinceMs = undefined;
    return Math.min(heldMs, this.watchdog.tickMs);
  }

  private dispatch(batch: Batch, isProbe: boolean, leftMs: number): void {
    if (!this.network.isTagGreedy || !batch.keys.some(hasStrayBrace)) {
      this.send(batch, false, isProbe, leftMs);
      return;
    }
    const isStray = ({ key, command }: Operation): boolean => [key, ...(command?.otherKeys ?? [])].some(hasStrayBrace);
    const others = batch.operations.filter((operation) => !isStray(operation));
    if (others.length > 0) this.send(batchOf(others, batch.rank), false, isProbe, leftMs);
    this.sendSolo(batch.operations.filter(isStray), batch.rank, isProbe, leftMs);
  }

  /** Sends a record to a script, which needs no other key to be in its slot. */
  private sendSolo(operations: readonly Operation[], rank: number, isProbe: boolean, leftMs: number): void {
    const byKey = new Map<string, Operation[]>();
    for (const operation of operations) {
      if (operation.command?.otherKeys) operation.reject(CANNOT_JOIN);
      else if (byKey.has(operation.key)) byKey.get(operation.key)?.push(operation);
      else byKey.set(operation.key, [operation]);
    }
    for (const onKey of byKey.values()) this.send(batchOf(onKey, rank), true, isProbe, leftMs);
  }

  private send(batch: Batch, isSolo: boolean, isProbe: boolean, leftMs: number): void {
    const { sender, traffic } = this.network;
    const parcel = sender.pack(batch, this.shardPrefix, isSolo, isProbe);
    const flight = new Flight(batch, parcel, leftMs, this.flow.load, traffic.load);
    if (this.isInBurst) this.endOfBurst = flight;
    if (this.endOfBurst !== undefined || traffic.load - this.flow.load >= START_WINDOW) traffic.countInBurst(flight);
    traffic.add(flight);
    this.flights.add(flight);
    this.flow.load += flight.load;
    this.watchdog.start();
    sender.deliver(flight, this);
  }

  receive(flight: Flight, delivery: Delivery): void {
    const { network, id } = this;
    if (flight.isOver) {
      network.health.hint(id);
      if (typeof delivery !== 'string') flight.doubt?.settle(delivery);
      network.corrections.retrySoon();
    } else if (typeof delivery !== 'string') {
      this.answer(flight, delivery);
    } else if (delivery === 'moving') {
      this.land(flight);
      this.sendSolo(flight.batch.operations, flight.batch.rank, flight.parcel.isProbe, flight.leftMs);
    } else if (delivery === 'cross-slot') {
      this.separate(flight);
    } else {
      this.sendAgain(flight, delivery);
    }
    this.sendBacklog();
  }

  private answer(flight: Flight, reply: readonly unknown[]): void {
    const { network } = this;
    const nowMs = monotonicMs();
    network.traffic.progressMs = nowMs;
    this.noteAnswer(flight, nowMs, false);
    if (flight.parcel.isProbe) {
      network.health.recover(this.id);
      network.corrections.retry();
    }
    this.replies.add(flight, reply);
  }

  private noteAnswer(flight: Flight, nowMs: number, isLate: boolean): void {
    this.land(flight);
    if (!flight.parcel.hasScript) this.flow.noteReply(flight, nowMs, isLate);
    this.network.traffic.noteAnswer(flight, nowMs);
  }

  private sendAgain(flight: Flight, reason: 'late' | 'no-script' | 'not-yet'): void {
    const { parcel } = flight;
    const { traffic } = this.network;
    if (reason === 'late' && this.wasDelayedByUs(flight)) {
      this.noteAnswer(flight, monotonicMs(), true);
      this.takeBack(flight, { operations: flight.batch.operations, isMoving: false });
      return;
    }
    if (reason === 'no-script') traffic.noteAnswer(flight, monotonicMs());
    const hasLoadedScript = reason === 'late' && parcel.hasScript;
    if (hasLoadedScript) parcel.hasScript = false;
    // Loading the script is our own delay, and Redis has just answered.
    if ((reason === 'no-script' || hasLoadedScript) && flight.restarts++ < MAX_RESTARTS) {
      flight.expiresMs = monotonicMs() + this.network.timeoutMs;
    }
    this.watchdog.allowForStall();
    if (flight.leftMs > 0 && parcel.isReceiptKept) this.network.sender.deliver(flight, this);
    else this.fail(flight);
  }

  /**
   * Whether it waited behind batches that ran, the script, or batches that were late too. That last cannot go on for
   * ever: each late batch narrows the window, until none is sent behind a full one.
   */
  private wasDelayedByUs({ isInBurst, sentMs, parcel, loadAhead }: Flight): boolean {
    return isInBurst && (sentMs < this.network.traffic.progressMs || parcel.hasScript || loadAhead >= FULL_BATCH_LOAD);
  }

  /** The server has found a batch's keys to be in several slots. */
  private separate(flight: Flight): void {
    const { batch, parcel } = flight;
    if (this.network.regroup(this.id, batch.operations)) {
      this.land(flight);
    } else if (!parcel.isSolo && batch.keys.some(hasStrayBrace)) {
      this.network.isTagGreedy = true;
      this.land(flight);
      this.dispatch(batch, parcel.isProbe, flight.leftMs);
    } else {
      this.fail(flight, new Error('CROSSSLOT, for keys with one hash tag'));
    }
  }

  private takeBack(flight: Flight, { operations, isMoving }: Leftovers): void {
    const { health, timeoutMs } = this.network;
    if (health.isDown(this.id)) {
      for (const operation of operations) operation.fail(health.error);
    } else if (isMoving) {
      this.sendSolo(operations, flight.batch.rank, false, timeoutMs);
    } else {
      this.backlog.putBack(operations, flight.batch.rank);
      this.isInBurst ||= flight.isInBurst;
      this.sendBacklog();
    }
  }

  /** Answers the callers of a flight that failed, or with no cause, timed out; and all who were waiting behind it. */
  fail(flight: Flight, cause?: unknown): void {
    if (flight.isOver) return;
    const { network, id } = this;
    const error = network.health.fail(id, flight.sentMs, cause);
    flight.batch.fail(error);
    if (flight.batch.aftercareMs > 0) flight.doubt = new Doubt(flight.batch, flight.parcel, id, network);
    this.land(flight);
    if (!network.health.isDown(id)) {
      this.flushSoon();
      return;
    }
    for (const operation of this.backlog.removeAll()) operation.fail(error);
    this.isInBurst = false;
    this.heldSinceMs = undefined;
  }

  private land(flight: Flight): void {
    flight.isOver = true;
    this.flights.delete(flight);
    if (flight === this.endOfBurst) this.endOfBurst = undefined;
    this.flow.load -= flight.load;
    this.network.traffic.remove(flight);
    if (flight.doubt === undefined) this.network.sender.release(flight.parcel);
  }
}
