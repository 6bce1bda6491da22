// Runs lua/scan.lua. Its failures are a listing's own: they start no outage for deciding calls.

import { HeadgateError, reasonIn } from '../../errors.ts';
import { monotonicMs, sleep } from '../../runtime.ts';
import { Watchdog } from '../shared/watchdog.ts';
import { errorKind } from './client-errors.ts';
import type { Caller } from './clients/first-connection.ts';
import type { Router } from './router.ts';
import { SCAN_SCRIPT } from './script.generated.ts';

/** About a millisecond of Redis's time. */
const KEYS_PER_STEP = '512';
const TRY_AGAIN_MS = 20;

export const FIRST_CURSOR = '0';

/** Where a hash tag's commands go now. */
export interface Place {
  /** `prefix:{tag}:` */
  readonly shardPrefix: string;
  /** Empty if the server does not tell it. A server that restarts has a new one. */
  readonly serverId: string;
  /** If so, this is the server that the slot moves to, and some of its keys may still be on another. */
  readonly isMigrating: boolean;
  /** How many servers have slots. It is told only in a migration, and else 0. */
  readonly masterCount: number;
}

export interface Step extends Place {
  readonly cursor: string;
  /** From their tags on. */
  readonly names: string[];
}

/** A name that no record has. */
export const routingKeyOf = (shardPrefix: string): string => `${shardPrefix}:scan`;

export function placeOf(router: Router, shardPrefix: string): Promise<Place> {
  return runInTime(router, shardPrefix, []);
}

export function scanStep(router: Router, shardPrefix: string, cursor: string, pattern: string): Promise<Step> {
  return runInTime(router, shardPrefix, [cursor, pattern, KEYS_PER_STEP]);
}

function runInTime(router: Router, shardPrefix: string, args: string[]): Promise<Step> {
  const { timeoutMs } = router;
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
    run(router, shardPrefix, args, request).then(resolve, fail).then(end);
  });
}

async function run({ connection }: Router, shardPrefix: string, args: string[], caller: Caller): Promise<Step> {
  const words = [connection.isCluster ? 'cluster' : 'plain', ...args];
  for (;;) {
    try {
      return stepOf(shardPrefix, await connection.run('EVAL', SCAN_SCRIPT, [routingKeyOf(shardPrefix)], words, caller));
    } catch (error) {
      if (errorKind(error) !== 'try-again' || caller.isOver) throw error;
      await sleep(TRY_AGAIN_MS);
    }
  }
}

function stepOf(shardPrefix: string, reply: unknown): Step {
  if (!Array.isArray(reply) || !String(reply[0]).startsWith('s')) {
    throw new Error('The reply is not one that the script gives');
  }
  const [serverId, masters, cursor = FIRST_CURSOR, text = ''] = reply.map((word) => String(word).slice(1));
  const names: string[] = [];
  for (const escaped of text === '' ? [] : text.split(' ')) {
    try {
      names.push(decodeURIComponent(escaped));
    } catch {
      // A name that is not UTF-8 is not ours.
    }
  }
  return { shardPrefix, serverId, isMigrating: masters !== '', masterCount: Number(masters), cursor, names };
}

export function scanError(cause: unknown): HeadgateError {
  return new HeadgateError('STORE_ERROR', `Redis failed to list keys: ${reasonIn(cause)}.`, { cause });
}
