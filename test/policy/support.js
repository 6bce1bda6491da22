import { mkdtempSync, readFileSync, rmSync, writeFileSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { manualClock, memoryStore } from 'headgate';
import { parsePolicy } from 'headgate/policy';
import { onTestFinished } from 'vitest';
import { labelOf } from '../../src/limits/read-key.ts';
import { PolicyEnforcer } from '../../src/policy/enforcer.ts';

export const SAMPLE = readFileSync(new URL('fixtures/headgate.yaml', import.meta.url), 'utf8');
export const CLIENT = '192.0.2.1';

/** `line` is a target, with a method before it or without. */
export function requestOf(line, { headers = {}, values = {}, ...others } = {}) {
  const [target, method = 'GET'] = line.split(' ').reverse();
  const [header, value] = [(name) => headers[name], (name) => values[name]];
  return { method, target, host: 'example.com', address: CLIENT, header, value, ...others };
}

/** A policy at work on a stopped clock. */
export function enforce(given) {
  const clock = manualClock();
  const store = memoryStore({ clock });
  const enforcer = new PolicyEnforcer(given.kind ? given : parsePolicy(given), { store });
  const judge = (...request) => enforcer.judge(requestOf(...request));
  return {
    clock,
    store,
    enforcer,
    judge,
    /** The names of the rules that apply, or 'denied' or 'exempt'. */
    rules(...request) {
      const verdict = judge(...request);
      return typeof verdict === 'string' ? verdict : verdict.map(({ rule }) => rule.name).join(' ');
    },
    label: (...request) => labelOf(judge(...request)[0].key),
    passes: (...request) => enforcer.acquire(judge(...request)).allowed,
  };
}

export const oneRule = (fields) => ({ rules: [{ name: 'r', limits: '1/h', ...fields }] });

/** The lines of the error that a policy gets, without its heading. */
export function mistakesOf(policy) {
  try {
    parsePolicy(policy);
  } catch (error) {
    if (error.code !== 'INVALID_CONFIG') throw error;
    return error.message.split('\n  ').slice(1);
  }
  return [];
}

/** A path in a folder that lasts until the test ends. */
export function scratchFile(content) {
  const folder = mkdtempSync(join(tmpdir(), 'headgate-policy-'));
  onTestFinished(() => rmSync(folder, { recursive: true }));
  const path = join(folder, 'headgate.yaml');
  if (content !== undefined) writeFileSync(path, content);
  return path;
}
