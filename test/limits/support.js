import { expect } from 'vitest';
import { HeadgateError } from '../../src/errors.ts';
import { seeded } from '../model/random.js';

export const SEEDED = seeded(2000);

/** The message of the coded error that `action` must throw. */
export function messageOf(action, code) {
  const { error } = attempt(action);
  expect(error?.code).toBe(code);
  return error.message;
}

/** The result of `action` or its HeadgateError. Any other error fails the test. */
export function attempt(action) {
  try {
    return { value: action() };
  } catch (error) {
    if (error instanceof HeadgateError) return { error };
    throw error;
  }
}
