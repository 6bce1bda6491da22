/** Why a call was refused: the first of these that applies. More may be added. */
export type Reason = 'too-large' | 'blocked' | 'limited' | 'unavailable';

/** Where one limit stands after a call. */
export interface LimitStatus {
  /** The name of the limiter that it belongs to. */
  readonly limiter: string;
  /** Your name for it, or else its period, such as `'1m'`. */
  readonly name: string;
  /** A bucket's limit is its capacity or burst. */
  readonly limit: number;
  /** The limit's period; 0 for a concurrency limit, which has none. For a calendar window, the current one's length. */
  readonly perMs: number;
  /** Only for a calendar window: when its current period began, in epoch milliseconds. */
  readonly periodStart?: number;
  /** Only for a calendar window: when its next period begins, in epoch milliseconds. */
  readonly periodEnd?: number;
  /** Above `limit` while in debt. */
  readonly used: number;
  /** What is left after this call. Never negative. */
  readonly remaining: number;
  /** How long until this limit would let the call pass. 0 if it does now. */
  readonly retryAfterMs: number;
  /** How long until nothing of this limit is used. */
  readonly resetAfterMs: number;
}

/** The answer to a call. `limit`, `remaining` and `resetAfterMs` are those of the limit that binds it. */
export interface Decision {
  /** Whether the call passed. */
  readonly allowed: boolean;
  /** Also set on an allowed decision that a shadow limiter would have refused. */
  readonly reason?: Reason;
  /** What was spent. */
  readonly granted: number;
  /** 0 if allowed; else the shortest wait after which this call passes, or `Infinity` if none. */
  readonly retryAfterMs: number;
  /** The binding limit's count: of several, the one with the longest wait, or else the least left. */
  readonly limit: number;
  /** What is left after this call. Never negative, and 0 while blocked. */
  readonly remaining: number;
  /** The time until nothing is used. */
  readonly resetAfterMs: number;
  /** Whether it was decided without the store. */
  readonly degraded: boolean;
  /** Every limit of the call, in the order given. */
  readonly limits: readonly LimitStatus[];
}

export const isConcurrency = ({ perMs }: LimitStatus): boolean => perMs === 0;

/** Asked of each permit, since stored limits can bring a concurrency limit to any limiter. */
export const holdsPlace = (permit: Decision): boolean => permit.limits.some(isConcurrency);
