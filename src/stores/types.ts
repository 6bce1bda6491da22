/** Where limiters keep usage. Made by `memoryStore` or `redisStore`; its insides are not public. */
export interface Store {
  readonly kind: 'memory' | 'redis';
  /** Finishes pending work. It never closes a Redis client. */
  close(): Promise<void>;
}

/** A source of time in epoch milliseconds. */
export interface Clock {
  now(): number;
}
