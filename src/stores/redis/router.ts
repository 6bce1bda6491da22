import type { Call } from '../../rules/call.ts';
import { detached, isRequestBound } from '../../runtime.ts';
import { timeOn } from '../clock.ts';
import { Health } from '../shared/health.ts';
import type { Clock } from '../types.ts';
import type { Connection } from './clients.ts';
import * as commands from './commands.ts';
import { CANNOT_JOIN, Lane, type Network } from './lane.ts';
import { type Command, Operation, type RecordName } from './operation.ts';
import { Sender } from './sender.ts';

/** The id of the lane that takes all shards, until the server is found to be a Cluster. */
const MIXED = -1;

/** Puts each operation in its lane: one for a single server, one for each shard on Cluster. */
export class Router implements Network {
  readonly connection: Connection;
  readonly sender: Sender;
  readonly health: Health;
  readonly timeoutMs: number;
  isSharded: boolean;
  private readonly shardPrefixes: readonly string[];
  private readonly clock: Clock | undefined;
  private readonly lanes = new Map<number, Lane>();
  private work = 0;
  private idleWaiters: (() => void)[] = [];

  constructor(connection: Connection, shardPrefixes: readonly string[], timeoutMs: number, clock: Clock | undefined) {
    this.connection = connection;
    this.sender = new Sender(connection, timeoutMs);
    this.health = new Health('Redis', connection, timeoutMs);
    this.timeoutMs = timeoutMs;
    this.isSharded = connection.isSharded;
    this.shardPrefixes = shardPrefixes;
    this.clock = clock;
  }

  /** Sends a decision on one record, or a command. */
  request<Result>(recordName: RecordName, call?: Call, command?: Command<Result>): Promise<Result> {
    const operation = new Operation(recordName, this.clock && timeOn(this.clock), call, command);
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
      const recordName = { key: `${this.shardPrefixes[Math.max(0, shard)]}:probe`, shard };
      const probe = new Operation(recordName, this.clock && timeOn(this.clock), undefined, commands.getLimits());
      probe.result.catch(() => {});
      this.lane(shard).probe(probe);
    }
  }
}
