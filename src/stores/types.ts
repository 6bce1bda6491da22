/** Where limiters keep usage. Made by `memoryStore`, `redisStore` and their kin; its insides are not public. */
export interface Store {
  /** At run time also `'postgres'`, `'sqlite'` or `'custom'`, which would keep programs that cover these from compiling. */
  readonly kind: 'memory' | 'redis';
  /** Finishes pending work. It never closes your client. */
  close(): Promise<void>;
}

/** A source of time in epoch milliseconds. */
export interface Clock {
  /** The time now. */
  now(): number;
}
