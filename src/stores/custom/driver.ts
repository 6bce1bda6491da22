import { HeadgateError } from '../../errors.ts';
import { checkCount, kindOnly } from '../../limits/check.ts';

/** What to do with one id: store these bytes, leave it as it is, or remove it. */
export type Write =
  | {
      /** The new value. */
      bytes: Uint8Array;
      /** On the clock of `nowMs`, when the bytes may be removed; possibly `Infinity`. It only cleans up. */
      expiresAtMs: number;
    }
  | 'keep'
  | 'delete';

/** Keeps bytes by id, and knows nothing of limits. Ids are printable ASCII, under 2,000 characters, and case counts. */
export interface StoreDriver {
  /**
   * Reads the ids' values, calls `change` with them and the database's time, and applies the writes that it returns,
   * atomically over all the ids, absent ones too. If `change` throws, it writes nothing and rejects. It may run `change`
   * again, but never retries a commit whose outcome is unknown.
   */
  update(ids: string[], change: (values: (Uint8Array | undefined)[], nowMs: number) => Write[]): Promise<void>;
  /** A small page of the ids that start with `prefix`, and a cursor unless it is the last. Only `limiter.list` needs it. */
  list?(
    prefix: string,
    cursor?: string,
  ): Promise<{
    /** In any order. Repeats do no harm. */
    ids: string[];
    /** Passed to the next call. Leave it out when there are no more. */
    cursor?: string | undefined;
  }>;
  /** The most ids that one `update` can take, from 10. Default: 1,024. A joint decision is never split. */
  readonly maxIds?: number | undefined;
}

/** A driver of ours, whose update may take several round trips. It reports each answer, which restarts the timeout. */
export interface ReportingDriver extends Omit<StoreDriver, 'update'> {
  update(ids: string[], change: Parameters<StoreDriver['update']>[1], noteAnswer: () => void): Promise<void>;
}

/** What a store knows of its database beyond the driver. */
export interface Host {
  readonly kind: 'postgres' | 'sqlite' | 'custom';
  /** Starts its error messages. */
  readonly name: string;
  /** Whether the user's client is closed for good. */
  isClosed(): boolean;
}

const [MIN_IDS, MAX_IDS] = [10, 1024];

export function maxIdsOf({ maxIds = MAX_IDS }: ReportingDriver): number {
  return Math.min(MAX_IDS, checkCount(maxIds, 'maxIds', 'INVALID_CONFIG', MIN_IDS));
}

/** `demand` starts the error's message. */
export function checkDriver(driver: unknown, demand: string): StoreDriver {
  const { update, list } = (driver ?? {}) as Partial<StoreDriver>;
  if (typeof update === 'function' && (list === undefined || typeof list === 'function')) return driver as StoreDriver;
  const shape = 'a driver: an object with the method update(ids, change), and perhaps list(prefix, cursor)';
  throw new HeadgateError('INVALID_CONFIG', `${demand} ${shape}. It got ${kindOnly(driver)}.`);
}
