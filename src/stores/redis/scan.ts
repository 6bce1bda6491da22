// Finds the names of a limiter's records, with SCAN on each server that holds a shard, while shards may move.

import { sleep } from '../../runtime.ts';
import * as commands from './commands.ts';
import { KeyNames } from './keys.ts';
import type { Router } from './router.ts';
import { FIRST_CURSOR, type Place, placeOf, routingKeyOf, scanError, scanStep } from './scan-step.ts';

/** Tries in a row that finish no shard. */
const MAX_SETBACKS = 10;
/** Between tries, while a migration hides keys. */
const MIGRATION_PAUSE_MS = 200;
/** How many slots, evenly spread, are asked for their server when all of a Cluster's are sought. */
const SAMPLED_SLOTS = 128;

/** Yields pages of names, and then says whether it got to the end. */
type Walk = AsyncGenerator<string[], boolean>;

/** One search for the records of one limiter name. */
export class Scan {
  private readonly router: Router;
  private readonly shardPrefixes: readonly string[];
  /** The store's prefix, as far as the tag. */
  private readonly prefix: string;
  private readonly escapedName: string;

  /** An escaped name holds nothing that a pattern gives a meaning to. */
  constructor(router: Router, shardPrefixes: readonly string[], escapedName: string) {
    this.router = router;
    this.shardPrefixes = shardPrefixes;
    this.prefix = shardPrefixes[0].slice(0, shardPrefixes[0].indexOf('{'));
    this.escapedName = escapedName;
  }

  /** Names may repeat, and may be those of other limiters' keys that hold this one's name. */
  async *pages(): AsyncGenerator<string[]> {
    let left = await this.placesOf(await this.shardsToRouteBy());
    for (let setbacks = 0; left.length > 0; ) {
      if (setbacks === MAX_SETBACKS) {
        throw scanError(new Error('They are moving between servers. List them again when the resharding is over'));
      }
      // Migrating shards come last, as they cost more and may settle meanwhile.
      const next = left.find(({ isMigrating }) => !isMigrating) ?? left[0];
      const isWhole = yield* next.isMigrating ? this.walkMigrating(next) : this.walk(next);
      const before = left;
      const after = await this.placesOf(before.map(({ shardPrefix }) => shardPrefix));
      left = after.filter((place, index) => !(isWhole && covers(next, before[index], place)));
      setbacks = left.length < before.length ? 0 : setbacks + 1;
    }
  }

  /** A read on every shard fails at once in an outage, and shows up a Cluster behind a client that does not know. */
  private async shardsToRouteBy(): Promise<readonly string[]> {
    const { router, shardPrefixes } = this;
    await Promise.all(
      shardPrefixes.map((each, shard) =>
        router.request({ key: routingKeyOf(each), shard }, undefined, commands.getLimits()),
      ),
    );
    return router.isSharded ? shardPrefixes : shardPrefixes.slice(0, 1);
  }

  private placesOf(shardPrefixes: readonly string[]): Promise<Place[]> {
    return Promise.all(shardPrefixes.map((shardPrefix) => placeOf(this.router, shardPrefix)));
  }

  /** A cursor means nothing to another server, so the walk stops if one answers. */
  private async *walk(place: Place): Walk {
    const { shardPrefix, serverId } = place;
    // SCAN goes through all of a server's keys whatever it seeks, so shards known to share one are sought together.
    const tag = serverId === '' && this.router.isSharded ? shardPrefix.slice(this.prefix.length) : '{*}:';
    let cursor = FIRST_CURSOR;
    do {
      const step = await scanStep(this.router, shardPrefix, cursor, `${tag}${this.escapedName}:*`);
      if (!isSameServer(place, step)) return false;
      yield step.names.map((name) => this.prefix + name);
      cursor = step.cursor;
    } while (cursor !== FIRST_CURSOR);
    return true;
  }

  /** Nothing tells where the slot comes from, so every master is walked. Where its keys go is walked after them. */
  private async *walkMigrating(target: Place): Walk {
    const sample = await this.placesOf(new KeyNames(this.prefix.slice(0, -1), SAMPLED_SLOTS, undefined).shardPrefixes);
    const settled = sample.filter(({ isMigrating, serverId }) => !isMigrating && serverId !== '');
    const masters = new Map(settled.map((place) => [place.serverId, place]));
    if (masters.size === 0 || masters.size !== target.masterCount) {
      await sleep(MIGRATION_PAUSE_MS);
      return false;
    }
    masters.delete(target.serverId);
    for (const place of [...masters.values(), target]) if (!(yield* this.walk(place))) return false;
    return true;
  }
}

/** A slot that starts to migrate is answered for by another server, even if neither tells its id. */
function isSameServer(before: Place, after: Place): boolean {
  return before.serverId === after.serverId && (before.isMigrating || !after.isMigrating);
}

/** Whether a whole walk from `walked` has found the records of a shard, given its places before and after. */
function covers(walked: Place, before: Place, after: Place): boolean {
  const isAlongside = walked.serverId !== '' && before.serverId === walked.serverId && !before.isMigrating;
  return (before === walked || isAlongside) && isSameServer(before, after);
}
