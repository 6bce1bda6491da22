import { checkFunction } from '../http/core/options.ts';
import type { Policy } from '../http/core/policy.ts';
import type { HeadgateError } from '../index.ts';
import { checkBoolean, checkOptions } from '../limits/check.ts';
import { PolicyFile } from './file.ts';
import { LivePolicy } from './live.ts';
import { readRuleSet } from './read.ts';

export type { Policy };

/** The options of `loadPolicy`. */
export interface LoadPolicyOptions {
  /** Applies each saved change within 2 s. It never holds the process open. Default: `false`. */
  watch?: boolean | undefined;
  /** Told of a change that was not applied; the last good policy stays. Default: a warning on the console. */
  onError?: ((error: HeadgateError) => void) | undefined;
}

/**
 * A policy from YAML or JSON text, or from an object, on any runtime. Throws `INVALID_CONFIG` with every mistake.
 *
 * @example
 * const policy = parsePolicy({ rules: [{ name: 'everyone', limits: '100/min' }] });
 */
export function parsePolicy(textOrObject: string | object): Policy {
  return new LivePolicy(readRuleSet(textOrObject));
}

/**
 * A policy from a YAML or JSON file, read at once. Throws `INVALID_CONFIG` with every mistake and its line.
 *
 * @example
 * app.use(rateLimit({ policy: loadPolicy('headgate.yaml', { watch: true }) }));
 */
export function loadPolicy(path: string | URL, options: LoadPolicyOptions = {}): Policy {
  checkOptions(options, ['watch', 'onError'], 'loadPolicy', 'INVALID_CONFIG');
  const { watch = false, onError } = options;
  checkBoolean(watch, 'watch', 'INVALID_CONFIG');
  checkFunction(onError, 'onError', '(error) => console.error(error.message)');
  return new PolicyFile(path, { watch, onError });
}
