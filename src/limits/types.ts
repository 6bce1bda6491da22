/** Milliseconds, or text such as `'500ms'`, `'1.5s'`, `'15 min'` or `'7d'`. */
export type Duration = number | string;

/** Where windows or steps start: at multiples of the period, or at the first charge. */
export type Align = 'epoch' | 'first-call';

// `Time` is a number in what the limit functions return, and any duration in what users write.
export interface SlidingWindow<Time = number> {
  readonly algorithm: 'slidingWindow';
  readonly limit: number;
  readonly per: Time;
  /** The width of the slices that charges group into. Default: a sixtieth of `per`. */
  readonly precision?: Time;
}

export interface SlidingLog<Time = number> {
  readonly algorithm: 'slidingLog';
  readonly limit: number;
  readonly per: Time;
}

export interface FixedWindow<Time = number> {
  readonly algorithm: 'fixedWindow';
  readonly limit: number;
  readonly per: Time;
  /** Default: `'epoch'`. */
  readonly align?: Align;
}

export interface TokenBucket<Time = number> {
  readonly algorithm: 'tokenBucket';
  readonly capacity: number;
  readonly refill: number;
  readonly per: Time;
  /** Gain `refill` all at once each `per`, not continuously. */
  readonly stepped?: boolean;
  /** For a stepped bucket. Default: `'epoch'`. */
  readonly align?: Align;
}

export interface Gcra<Time = number> {
  readonly algorithm: 'gcra';
  readonly limit: number;
  readonly per: Time;
  /** How many may pass at once. Default: `limit`. */
  readonly burst?: number;
}

export interface Concurrency<Time = number> {
  readonly algorithm: 'concurrency';
  readonly limit: number;
  /** How long a dead process keeps its places. Default: 30 s. */
  readonly lease?: Time;
}

export type CalendarUnit = 'day' | 'week' | 'month' | 'year';

// `Anchor` is plain JSON in what `calendarWindow` returns, and may be a `Date` in what users write.
export interface CalendarWindow<Anchor = number | string> {
  readonly algorithm: 'calendarWindow';
  readonly limit: number;
  readonly per: CalendarUnit;
  /** An IANA name, such as `'Europe/Berlin'`. Default: `'UTC'`. */
  readonly timeZone?: string;
  /**
   * Any moment at which a period starts: a `Date`, epoch milliseconds, or ISO text, which without an offset is read in
   * `timeZone`. Default: midnight, on a Monday, the 1st, or 1 January.
   */
  readonly anchor?: Anchor;
}

/** One limit, as plain JSON data. */
export type Limit<Time = number> =
  SlidingWindow<Time> | SlidingLog<Time> | FixedWindow<Time> | TokenBucket<Time> | Gcra<Time> | Concurrency<Time>;

/** A limit, a rate such as `'100/min'`, a list or named record of either, or `'unlimited'`. */
export type Limits = WrittenLimit | readonly WrittenLimit[] | { readonly [name: string]: WrittenLimit };

type WrittenLimit = Limit<Duration> | CalendarWindow<Date | number | string> | string;

/** `Limit` leaves calendar windows out, so that programs which cover all of its members still compile. */
export type AnyLimit = Limit | CalendarWindow;

export interface NamedLimit {
  readonly name: string;
  readonly limit: AnyLimit;
}

/** A client's address as a key, which no string can equal. Made by `addressKey`. */
export interface AddressKey {
  readonly kind: 'headgate.address';
  /** The address in its one spelling; for IPv6, its subnet. */
  readonly address: string;
}

export type KeyPart = string | number | bigint | AddressKey;

/** Whose usage a call counts against. A list is one compound key. */
export type Key = KeyPart | readonly KeyPart[];
