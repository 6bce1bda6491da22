// Finds the names of a limiter's records, with SCAN on each server that holds a shard. lua/scan.lua is the other half.

import { HeadgateError } from '../../errors.ts';
import { monotonicMs, sleep } from '../../runtime.ts';
import { Watchdog } from '../shared/watchdog.ts';
import { errorKind } from './client-errors.ts';
import * as commands from './commands.ts';
import type { Router } from './router.ts';
import { SCAN_SCRIPT } from './script.generated.ts';

/** About a millisecond of Redis's time. */
const KEYS_PER_SCAN = '512';
const FIRST_CURSOR = '0';
/** A round is repeated for the shards that changed servers during it. */
const MAX_ROUNDS = 10;
const MOVING_RETRY_MS = 20;

interface Page {
  /** Empty if the server does not tell it. A server that restarts has a new one. */
  readonly serverId: string;
  readonly cursor: string;
  readonly names: string[];
}

/** One walk over the records of one limiter name. Its failures are its own: they start no outage for deciding calls. */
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
    const shards = await this.shardsToRouteBy();
    /** For each shard, the server on which it has been walked to the end. */
    const walkedOn: string[] = [];
    for (let round = 0; round < MAX_ROUNDS; round++) {
      const serverIds = await Promise.all(shards.map(async (shard) => (await this.ask(shard, [])).serverId));
      if (shards.every((shard) => walkedOn[shard] === serverIds[shard])) return;
      for (const shard of shards) {
        const serverId = serverIds[shard];
        if (walkedOn[shard] === serverId) continue;
        // SCAN goes through all of a server's keys whatever it seeks, so shards that share one are sought together.
        const together = shards.filter(
          (other) => other === shard || (serverId !== '' && serverIds[other] === serverId),
        );
        const tag =
          serverId !== '' || shards.length === 1 ? '{*}:' : this.shardPrefixes[shard].slice(this.prefix.length);
        const isWhole = yield* this.walk(shard, serverId, `${tag}${this.escapedName}:*`);
        if (isWhole) for (const each of together) walkedOn[each] = serverId;
      }
    }
    throw scanError(new Error(`Its keys moved to another server ${MAX_ROUNDS} times. List them again later`));
  }

  /** A read on every shard fails at once in an outage, and shows up a Cluster behind a client that does not know. */
  private async shardsToRouteBy(): Promise<number[]> {
    const { router, shardPrefixes } = this;
    await Promise.all(
      shardPrefixes.map((_, shard) =>
        router.request({ key: this.routingKeyOf(shard), shard }, undefined, commands.getLimits()),
      ),
    );
    return router.isSharded ? [...shardPrefixes.keys()] : [0];
  }

  /** Says whether it got to the end. A cursor means nothing to another server, so the walk stops if one answers. */
  private async *walk(shard: number, serverId: string, pattern: string): AsyncGenerator<string[], boolean> {
    let cursor = FIRST_CURSOR;
    do {
      const page = await this.ask(shard, [cursor, pattern, KEYS_PER_SCAN]);
      if (page.serverId !== serverId) return false;
      yield page.names;
      cursor = page.cursor;
    } while (cursor !== FIRST_CURSOR);
    return true;
  }

  private routingKeyOf(shard: number): string {
    return `${this.shardPrefixes[shard]}:scan`;
  }

  private ask(shard: number, args: string[]): Promise<Page> {
    const { timeoutMs } = this.router;
    return new Promise((resolve, reject) => {
      const request = { expiresMs: monotonicMs() + timeoutMs, reprieves: 0, isOver: false };
      const watched = new Set([request]);
      const end = (): void => {
        request.isOver = true;
        watched.clear();
      };
      const fail = (cause: unknown): void => {
        end();
        reject(scanError(cause));
      };
      new Watchdog(watched, timeoutMs, () => fail(new Error(`No answer within ${timeoutMs} ms`))).start();
      this.run(shard, args, request).then(resolve, fail).then(end);
    });
  }

  private async run(shard: number, args: string[], caller: { readonly isOver: boolean }): Promise<Page> {
    for (;;) {
      try {
        const keys = [this.routingKeyOf(shard)];
        return this.pageOf(await this.router.connection.run('EVAL', SCAN_SCRIPT, keys, args, caller));
      } catch (error) {
        if (errorKind(error) !== 'try-again' || caller.isOver) throw error;
        await sleep(MOVING_RETRY_MS);
      }
    }
  }

  private pageOf(reply: unknown): Page {
    if (!Array.isArray(reply) || !String(reply[0]).startsWith('s'))
      throw new Error('The reply is not one that the script gives');
    const [serverId, cursor = FIRST_CURSOR, text = ''] = reply.map((word) => String(word).slice(1));
    const names: string[] = [];
    for (const escaped of text === '' ? [] : text.split(' ')) {
      try {
        names.push(this.prefix + decodeURIComponent(escaped));
      } catch {
        // A name that is not UTF-8 is not ours.
      }
    }
    return { serverId, cursor, names };
  }
}

function scanError(cause: unknown): HeadgateError {
  const reason = String((cause as Error | undefined)?.message || cause).replace(/\.$/, '');
  return new HeadgateError('STORE_ERROR', `Redis failed to list keys: ${reason}.`, { cause });
}
