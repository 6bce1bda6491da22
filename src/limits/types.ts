/** Milliseconds, or text such as `'500ms'`, `'1.5s'`, `'15 min'` or `'7d'`. */
export type Duration = number | string;

/** Where windows or steps start: at multiples of the period, or at the first charge. */
export type Align = 'epoch' | 'first-call';

// `Time` is a number in what the limit functions return, and any duration in what users write.
export interface SlidingWindow<Time = number> {
  /** Which algorithm this is. */
  readonly algorithm: 'slidingWindow';
  /** The most that any span of `per` allows. */
  readonly limit: number;
  /** The period: milliseconds, or text such as `'1 min'`. */
  readonly per: Time;
  /** The width of the slices that charges group into. Default: a sixtieth of `per`. */
  readonly precision?: Time;
}

export interface SlidingLog<Time = number> {
  /** Which algorithm this is. */
  readonly algorithm: 'slidingLog';
  /** The most that any span of `per` allows. */
  readonly limit: number;
  /** The period: milliseconds, or text such as `'1 min'`. */
  readonly per: Time;
}

export interface FixedWindow<Time = number> {
  /** Which algorithm this is. */
  readonly algorithm: 'fixedWindow';
  /** The most that each window allows. */
  readonly limit: number;
  /** The window's length: milliseconds, or text such as `'1 hour'`. */
  readonly per: Time;
  /** Default: `'epoch'`. */
  readonly align?: Align;
}

export interface TokenBucket<Time = number> {
  /** Which algorithm this is. */
  readonly algorithm: 'tokenBucket';
  /** The most that the bucket holds, and so the largest burst. It starts full. */
  readonly capacity: number;
  /** How much it gains each `per`. */
  readonly refill: number;
  /** The period: milliseconds, or text such as `'1 min'`. */
  readonly per: Time;
  /** Gain `refill` all at once each `per`, not continuously. */
  readonly stepped?: boolean;
  /** For a stepped bucket. Default: `'epoch'`. */
  readonly align?: Align;
}

export interface Gcra<Time = number> {
  /** Which algorithm this is. */
  readonly algorithm: 'gcra';
  /** How many are allowed each `per`, evenly spaced. */
  readonly limit: number;
  /** The period: milliseconds, or text such as `'1 min'`. */
  readonly per: Time;
  /** How many may pass at once. Default: `limit`. */
  readonly burst?: number;
}

export interface Concurrency<Time = number> {
  /** Which algorithm this is. */
  readonly algorithm: 'concurrency';
  /** How many permits may be held at once. */
  readonly limit: number;
  /** How long a dead process keeps its slots. Default: 30 s. */
  readonly lease?: Time;
}

export type CalendarUnit = 'day' | 'week' | 'month' | 'year';

// `Anchor` is plain JSON in what `calendarWindow` returns, and may be a `Date` in what users write.
/** A quota for each day, week, month or year of a time zone. Made by `calendarWindow`. */
export interface CalendarWindow<Anchor = number | string> {
  /** Which algorithm this is. */
  readonly algorithm: 'calendarWindow';
  /** The most that each period allows. What is left over is not carried on. */
  readonly limit: number;
  /** The period, by the calendar of `timeZone`. */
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
  /** Tells it from any other key. */
  readonly kind: 'headgate.address';
  /** The address in its one spelling; for IPv6, its subnet. */
  readonly address: string;
}

export type KeyPart = string | number | bigint | AddressKey;

/** Whose usage a call counts against. A list is one compound key. */
export type Key = KeyPart | readonly KeyPart[];
