import { mkdirSync, renameSync, rmSync, symlinkSync, utimesSync, writeFileSync } from 'node:fs';
import { dirname, join } from 'node:path';
import { loadPolicy } from 'headgate/policy';
import { afterEach, expect, onTestFinished, test, vi } from 'vitest';
import { enforce, scratchFile } from './support.js';

// The files are real. The watch's timers run when a test says so.
const time = vi.hoisted(() => ({ nowMs: 0, timers: [] }));
vi.mock('../../src/runtime.ts', async (original) => ({
  ...(await original()),
  monotonicMs: () => time.nowMs,
  afterMs: (delayMs, task) => time.timers.push({ dueMs: time.nowMs + delayMs, task }),
}));

async function pass(ms) {
  await new Promise(setImmediate);
  for (const endMs = time.nowMs + ms; time.nowMs < endMs; ) {
    time.nowMs += 50;
    for (const timer of time.timers.splice(0)) {
      if (timer.dueMs <= time.nowMs) await timer.task();
      else time.timers.push(timer);
    }
  }
}

afterEach(() => vi.restoreAllMocks());

const policyOf = (...names) => `rules:\n${names.map((name) => `  - name: ${name}\n    limits: 1/h; 2/min\n`).join('')}`;

function watch(text, { path = scratchFile(text), ...options } = {}) {
  const errors = [];
  const policy = loadPolicy(path, { watch: true, onError: (error) => errors.push(error), ...options });
  onTestFinished(() => policy.close());
  async function save(next, waitMs = 2000) {
    writeFileSync(path, next);
    await pass(waitMs);
  }
  return { ...enforce(policy), policy, path, errors, save };
}

test('a change applies within 2 s, and a rule keeps its usage', async () => {
  const { save, passes, errors } = watch('rules: { name: a, limits: 2/h, shadow: true }');
  const warn = vi.spyOn(console, 'warn');
  expect(passes('/')).toBe(true);
  await save('rules: { name: a, limits: 2/h }');
  expect([passes('/'), passes('/')]).toEqual([true, false]);
  await save('rules: [{ name: b, limits: 9/h }, { name: a, limits: 3/h }]');
  expect([passes('/'), passes('/')]).toEqual([true, false]);
  await save('rules: { name: a, limits: 3/h, shadow: true }');
  expect([passes('/'), errors, warn.mock.calls]).toEqual([true, [], []]);
});

test('a request under way is refunded by the rules that it began with', async () => {
  const { save, passes, enforcer, judge } = watch('rules: { name: a, limits: 1/h, count: failures }');
  const entries = judge('/');
  const permit = enforcer.acquire(entries);
  await save('rules: { name: a, limits: 1/h }');
  expect(passes('/')).toBe(false);
  await enforcer.finish(entries, permit, 200);
  expect(passes('/')).toBe(true);
});

test('an editor may rename a new file into place, again and again, with a gap between', async () => {
  const { path, rules, errors } = watch(policyOf('a'));
  for (const name of ['b', 'c']) {
    writeFileSync(`${path}.new`, policyOf(name));
    renameSync(path, `${path}~`);
    await pass(300);
    renameSync(`${path}.new`, path);
    await pass(2000);
    expect([rules('/'), errors]).toEqual([name, []]);
  }
});

test('Kubernetes may swap the link to its folder, though size and time stay the same', async () => {
  const path = scratchFile();
  const inMount = (...names) => join(dirname(path), ...names);
  function publish(name) {
    mkdirSync(inMount(name));
    writeFileSync(inMount(name, 'headgate.yaml'), policyOf(name));
    utimesSync(inMount(name, 'headgate.yaml'), 1, 1);
    symlinkSync(name, inMount('..data_tmp'));
    renameSync(inMount('..data_tmp'), inMount('..data'));
  }
  publish('a');
  symlinkSync('..data/headgate.yaml', path);
  const { rules, errors } = watch(undefined, { path });
  for (const [old, name] of ['ab', 'bc']) {
    publish(name);
    rmSync(inMount(old), { recursive: true });
    await pass(2000);
    expect([rules('/'), errors]).toEqual([name, []]);
  }
});

const GOOD = `deny: { path: /x }\n${policyOf('a', 'b')}`;

test.each([
  ['empty', GOOD, '', /It is empty/],
  ['wrong', GOOD, GOOD.replace('limits', 'limts'), /line 4: .*Did you mean limits/],
  ['cut before its rules', GOOD, 'deny: { path: /x }\n', /its rules are gone/],
  ['cut within a line', GOOD, GOOD.slice(0, GOOD.indexOf(';')), /stops in the middle of a line/],
  ['cut between rules, before its closing mark', `${GOOD}...\n`, policyOf('a'), /lacks the closing line/],
  ['cut JSON', GOOD, '{ "rules": [{ "name": "a", "limits": "1/s" }', /cut short/],
  ['not yet filled', GOOD, `${policyOf('a')}\0\0\0`, /not all of it has been written/],
  ['gone', GOOD, undefined, /no such file/],
])('a file that is %s is reported once, and the last good policy stays', async (_state, good, bad, message) => {
  const { path, save, rules, errors } = watch(good);
  if (bad === undefined) rmSync(path);
  else writeFileSync(path, bad);
  await pass(5000);
  expect([rules('/'), errors]).toMatchObject([
    'a b',
    [{ code: 'INVALID_CONFIG', message: expect.stringMatching(message) }],
  ]);
  await save(good.replace('name: b', 'name: c'));
  expect([rules('/'), errors.length]).toEqual(['a c', 1]);
});

test('a file that is written slowly is never in force in part', async () => {
  const { save, rules, errors } = watch(GOOD);
  for (const part of ['', policyOf('c'), policyOf('c', 'd')]) {
    await save(part, 1000);
    expect(rules('/')).toBe('a b');
  }
  await save(policyOf('c', 'd', 'e'));
  expect([rules('/'), errors]).toEqual(['c d e', []]);
});

test.each([
  ['lose its last rule', GOOD.slice(0, GOOD.lastIndexOf('  - name')), 'a'],
  ['have no rules', 'rules: []', ''],
  ['become JSON with a comment', '// New\n{ "rules": { "name": "c", "limits": "1/s" } }', 'c'],
  ['go on one line under a comment', '# New\n{ rules: { name: c, limits: 1/s } }', 'c'],
])('a file may %s', async (_change, next, expected) => {
  const { save, rules, errors } = watch(GOOD);
  await save(next);
  expect([rules('/'), errors]).toEqual([expected, []]);
});

test('a bad edit is a warning by default, and an onError that throws does not end the watch', async () => {
  const warn = vi.spyOn(console, 'warn').mockImplementation(() => {});
  await watch(GOOD, { onError: undefined }).save('');
  expect(warn.mock.calls).toEqual([[expect.stringContaining('the last good policy stays in force')]]);
  const { save, rules } = watch(GOOD, { onError: () => Promise.reject(new Error('No log.')) });
  await save('');
  await save(policyOf('c'));
  expect([rules('/'), warn.mock.calls.length]).toEqual(['c', 2]);
});

test('a policy that is not watched, or is closed, stays as it was', async () => {
  const [unwatched, closed] = [watch(GOOD, { watch: undefined }), watch(GOOD)];
  closed.policy.close();
  for (const { save, rules } of [unwatched, closed]) {
    await save(policyOf('c'));
    expect(rules('/')).toBe('a b');
  }
});
