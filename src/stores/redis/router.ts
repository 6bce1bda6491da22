import { detached, isRequestBound } from '../../runtime.ts';
import type { Call } from '../backend.ts';
import { timeOn } from '../clock.ts';
import type { Clock } from '../types.ts';
import { type Command, Operation, type Place } from './batch.ts';
import type { Connection } from './clients.ts';
import { Courier } from './courier.ts';
import { Health } from './health.ts';
import { CANNOT_JOIN, Lane, type Network } from './lane.ts';
import { Code } from './wire.ts';

/** The id of the lane that takes all shards, until the server is found to be a Cluster. */
const MIXED = -1;

const PROBE: Command = { write: (keyIndex) => [Code.GET_LIMITS, keyIndex], read: () => undefined };

/** Puts each operation in its lane: one for a single server, one for each shard on Cluster. */
export class Router implements Network {
  readonly courier: Courier;
  readonly health: Health;
  readonly timeoutMs: number;
  isSharded: boolean;
  private readonly shardPrefixes: readonly string[];
  private readonly clock: Clock | undefined;
  private readonly lanes = new Map<number, Lane>();
  private work = 0;
  private idleWaiters: (() => void)[] = [];

  constructor(connection: Connection, shardPrefixes: readonly string[], timeoutMs: number, clock: Clock | undefined) {
    this.courier = new Courier(connection, timeoutMs);
    this.health = new Health(connection, timeoutMs);
    this.timeoutMs = timeoutMs;
    this.isSharded = connection.isCluster;
    this.shardPrefixes = shardPrefixes;
    this.clock = clock;
  }

  /** Sends a decision on one record, or a command. */
  request<Result>(place: Place, call?: Call, command?: Command): Promise<Result> {
    const operation = new Operation(place, this.clock && timeOn(this.clock), call, command);
    this.send(operation);
    return operation.result as Promise<Result>;
  }

  private send(operation: Operation): void {
    this.lane(this.isSharded ? operation.shard : MIXED).add(operation);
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

  addWork(change: 1 | -1): void {
    this.work += change;
    if (this.work === 0 && this.idleWaiters.length > 0) for (const resolve of this.idleWaiters.splice(0)) resolve();
  }

  /** Resolves when every operation has been answered. */
  async idle(): Promise<void> {
    while (this.work > 0) await new Promise<void>((resolve) => this.idleWaiters.push(resolve));
  }

  private lane(id: number): Lane {
    let lane = this.lanes.get(id);
    if (lane === undefined) {
      lane = new Lane(this, id, this.shardPrefixes[Math.max(0, id)]);
      this.lanes.set(id, lane);
      // There one request's calls must not wait on another's I/O, which ends with it.
      if (isRequestBound) detached(() => this.lanes.delete(id));
    }
    return lane;
  }

  /** A shard that gets no calls of its own would stay down, and the outage would never be seen to end. */
  private probeOthers(): void {
    for (const shard of this.health.downLanes) {
      if (!this.health.claimProbe(shard)) continue;
      const place = { key: `${this.shardPrefixes[Math.max(0, shard)]}:probe`, shard };
      const probe = new Operation(place, this.clock && timeOn(this.clock), undefined, PROBE);
      probe.result.catch(() => {});
      this.lane(shard).probe(probe);
    }
  }
}
