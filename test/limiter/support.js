import { createLimiter, HeadgateError, manualClock, memoryStore } from 'headgate';
import { expect } from 'vitest';

export function setup(options) {
  const clock = manualClock();
  const store = memoryStore({ clock });
  return { clock, store, limiter: createLimiter({ store, ...options }) };
}

export function thrownBy(call) {
  try {
    call();
  } catch (error) {
    return error;
  }
}

/** Calls outside any `try`: an async method must reject, never throw. */
export const rejectionOf = (call) =>
  call().then(
    () => undefined,
    (error) => error,
  );

export function expectError(error, code, mentions) {
  expect(error).toBeInstanceOf(HeadgateError);
  expect(error.code).toBe(code);
  expect(error.message).toMatch(mentions);
}
