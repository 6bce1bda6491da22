import type { Adjustment } from '../../rules/adjust.ts';
import type { Call } from '../../rules/call.ts';
import { detached, isRequestBound } from '../../runtime.ts';
import { timeOn } from '../clock.ts';
import type { Aftercare, RecordName } from '../shared/aftercare.ts';
import { Corrections } from '../shared/corrections.ts';
import type { Courier } from '../shared/corrector.ts';
import { Health } from '../shared/health.ts';
import type { Clock } from '../types.ts';
import type { Connection } from './clients.ts';
import * as commands from './commands.ts';
import { CANNOT_JOIN, Lane, type Network } from './lane.ts';
import { type Command, Operation } from './operation.ts';
import { Sender } from './sender.ts';
import { Traffic } from './traffic.ts';

/** The id of the lane that takes all shards, until the server is found to be a Cluster. */
const MIXED = -1;
/** A Cluster's lanes share few servers and one link, so together they start with the window of this many. */
const SHARDS_PER_WINDOW = 4;

/** Puts each operation in its lane: one for a single server, one for each shard on Cluster. */
export class Router implements Network, Courier {
  readonly connection: Connection;
  readonly sender: Sender;
  readonly traffic: Traffic;
  readonly health: Health;
  readonly corrections: Corrections;
  readonly timeoutMs: number;
  isTagGreedy = false;
  isSharded: boolean;
  private readonly shardPrefixes: readonly string[];
  private readonly clock: Clock | undefined;
  private readonly lanes = new Map<number, Lane>();
  /** Work that no lane holds the whole of. */
  private readonly tasks = new Set<Promise<unknown>>();

  constructor(connection: Connection, shardPrefixes: readonly string[], timeoutMs: number, clock: Clock | undefined) {
    this.connection = connection;
    this.sender = new Sender(connection, timeoutMs);
    this.traffic = new Traffic(timeoutMs);
    this.health = new Health('Redis', connection, timeoutMs);
    this.corrections = new Corrections(this.health, timeoutMs, (lane) => this.probe(lane));
    this.timeoutMs = timeoutMs;
    this.isSharded = connection.isSharded;
    this.shardPrefixes = shardPrefixes;
    this.clock = clock;
  }

  /** Sends a decision on one record, or a command. */
  request<Result>(
    recordName: RecordName,
    call?: Call,
    command?: Command<Result>,
    aftercare?: Aftercare,
  ): Promise<Result> {
    const operation = new Operation(recordName, this.clock && timeOn(this.clock), call, command, aftercare);
    this.send(operation);
    if (isRequestBound) this.track(operation.result);
    return operation.result as Promise<Result>;
  }

  adjust(recordName: RecordName, adjustment: Adjustment, aftercare: Aftercare): Promise<void> {
    return this.request(recordName, undefined, commands.adjust(adjustment), aftercare);
  }

  laneOf({ shard }: RecordName): number {
    return this.isSharded ? shard : MIXED;
  }

  private send(operation: Operation): void {
    this.lane(this.laneOf(operation)).add(operation);
    if (this.isSharded && this.health.isAnyDown) this.probeOthers();
  }

  regroup(lane: number, operations: readonly Operation[]): boolean {
    if (lane !== MIXED) return false;
    this.isSharded = true;
    this.health.recover(MIXED);
    for (const operation of operations) {
      if (operation.command?.otherKeys) operation.reject(CANNOT_JOIN);
      else this.send(operation);
    }
    return true;
  }

  /** Makes `close()` wait for it. */
  track(task: Promise<unknown>): void {
    const forget = (): boolean => this.tasks.delete(task);
    this.tasks.add(task);
    task.then(forget, forget);
  }

  /** Resolves when every operation so far has been answered, and corrections are delivered or Redis is seen to be down. */
  async close(): Promise<void> {
    const results = [...this.lanes.values()].flatMap((lane) => lane.operations.map(({ result }) => result));
    await Promise.allSettled([...results, ...this.tasks]);
    await this.corrections.drain();
  }

  private lane(id: number): Lane {
    let lane = this.lanes.get(id);
    if (lane === undefined) {
      const share = id === MIXED ? 1 : Math.min(1, SHARDS_PER_WINDOW / this.shardPrefixes.length);
      lane = new Lane(this, id, this.shardPrefixes[Math.max(0, id)], share);
      this.lanes.set(id, lane);
      // There one request's calls must not wait on another's I/O, which ends with it.
      if (isRequestBound) detached(() => this.lanes.delete(id));
    }
    return lane;
  }

  /** A shard that gets no calls of its own would stay down, and the outage would never be seen to end. */
  private probeOthers(): void {
    for (const lane of this.health.downLanes) if (this.health.claimProbe(lane)) this.probe(lane);
  }

  probe(lane: number): void {
    const recordName = { key: `${this.shardPrefixes[Math.max(0, lane)]}:probe`, shard: lane };
    // It changes no record, so any time will do, and a user's clock that throws cannot end up in a timer.
    const probe = new Operation(recordName, this.clock && 0, undefined, commands.getLimits());
    probe.result.catch(() => {});
    this.lane(lane).probe(probe);
  }
}
