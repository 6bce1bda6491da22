export type { Decision, LimitStatus } from './decision.ts';
export { HeadgateError } from './errors.ts';
export { acquireAll, tryAcquireAll, tryConsumeAll } from './limiter/joint.ts';
export { createLimiter } from './limiter/limiter.ts';
export type {
  AcquireOptions,
  CallOptions,
  Cost,
  Entry,
  Inspection,
  Limiter,
  LimiterOptions,
  Permit,
} from './limiter/types.ts';
export { addressKey } from './limits/address.ts';
export {
  calendarWindow,
  concurrency,
  fixedWindow,
  gcra,
  slidingLog,
  slidingWindow,
  tokenBucket,
} from './limits/limit.ts';
export type { AddressKey, CalendarWindow, Duration, Key, Limit, Limits } from './limits/types.ts';
export type { HistoryEntry } from './rules/history.ts';
export { type ManualClock, manualClock } from './stores/clock.ts';
export { type MemoryStoreOptions, memoryStore } from './stores/memory/index.ts';
export type { Clock, Store } from './stores/types.ts';
