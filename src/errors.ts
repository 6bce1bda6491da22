import type { Decision } from './decision.ts';

export type ErrorCode = 'INVALID_CONFIG' | 'INVALID_ARGUMENT' | 'STORE_ERROR' | 'LIMIT_EXCEEDED';

/** Whether bad input was met while setting up or in a call. */
export type InputCode = 'INVALID_CONFIG' | 'INVALID_ARGUMENT';

const BRAND = Symbol.for('headgate.error');

/** Every error that headgate throws. It never holds a key, so it is safe to log. */
export class HeadgateError extends Error {
  /** The same on every error: tell them apart by `code`. */
  override readonly name = 'HeadgateError';
  /** What went wrong. It is stable, where the message may change. */
  readonly code: ErrorCode;
  /** The refusal behind a `LIMIT_EXCEEDED`. */
  declare readonly decision?: Decision;

  constructor(code: ErrorCode, message: string, details: { cause?: unknown; decision?: Decision } = {}) {
    super(message, 'cause' in details ? { cause: details.cause } : undefined);
    this.code = code;
    if (details.decision) this.decision = details.decision;
  }
}

// A program may load both the ES module and the CommonJS build; `instanceof` must hold across them.
Object.defineProperty(HeadgateError.prototype, BRAND, { value: true });
Object.defineProperty(HeadgateError, Symbol.hasInstance, {
  value(this: unknown, value: unknown): boolean {
    if (this !== HeadgateError) return Function.prototype[Symbol.hasInstance].call(this, value);
    return typeof value === 'object' && value !== null && BRAND in value;
  },
});

/** What was thrown, as a clause for a message. Node's error for a host with several addresses has an empty message. */
export function reasonIn(thrown: unknown): string {
  return String((thrown as Error | null | undefined)?.message || thrown).replace(/\.$/, '');
}
