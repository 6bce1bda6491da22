// During an upgrade, the first release and this code work on the same records. Together they must answer as the model does.
import * as current from 'headgate';
import * as currentRedis from 'headgate/redis';
import Redis from 'ioredis';
import { describe, expect, it, onTestFinished } from 'vitest';
import { expectAgreement, MODEL } from '../model/play.js';
import { runs } from '../model/random.js';
import { longScenario, mixedScenario, RATE_KINDS, refundScenario } from '../model/scenarios.js';
import { sharedRedis } from '../support/shared-redis.js';
import { importRelease, RELEASE } from './release.js';
import { dealCalls, inTurns, withoutLateCorrections } from './release-turns.js';

const ALL_KINDS = [...RATE_KINDS, 'concurrency'];
const METHODS = [
  ...['tryConsume', 'tryAcquire', 'peek', 'history', 'reset', 'tryConsumeAll', 'tryAcquireAll'],
  ...['settle', 'refund', 'release', 'block', 'unblock', 'setLimits', 'getLimits', 'clearLimits'],
];
/**
 * How old a charge may be when it is corrected, in a scenario with a limit of this algorithm. The release takes
 * back late refunds to a bucket without a bound, so there only those made at the same instant are kept.
 */
const MAX_CORRECTION_AGE_MS = { tokenBucket: 0, gcra: 0 };

const release = await importRelease('headgate');
const releaseRedis = await importRelease('headgate/redis');
const redis = sharedRedis();

/** A build on a connection of its own, which counts the scripts that it sends. */
function connect(api, { redisStore }) {
  const client = new Redis(redis.url);
  onTestFinished(() => client.disconnect());
  const build = { api, scripts: 0, makeStore: (options) => redisStore({ client, timeout: 30_000, ...options }) };
  const send = client.sendCommand.bind(client);
  client.sendCommand = (command, ...rest) => {
    if (/^eval/i.test(command.name)) build.scripts++;
    return send(command, ...rest);
  };
  return build;
}

function narrowed(scenario) {
  const limits = scenario.limiters.flatMap((limiter) => Object.values(limiter.limits));
  const agesMs = limits.map(({ algorithm }) => MAX_CORRECTION_AGE_MS[algorithm] ?? Infinity);
  return withoutLateCorrections(scenario, Math.min(...agesMs));
}

/** Checks the answers, and that each build had its share of the work. Gives the methods that each called. */
async function expectAgreementInTurns(count, makeScenario) {
  const builds = { release: connect(release, releaseRedis), current: connect(current, currentRedis) };
  const names = Object.keys(builds);
  const subject = inTurns(builds);
  await expectAgreement([MODEL, subject], count, async (random) =>
    dealCalls(narrowed(await makeScenario(random)), names, random),
  );
  for (const name of names) {
    const { takeovers } = subject.tally[name];
    expect(takeovers, `times that ${name} took over`).toBeGreaterThan(count);
    expect(builds[name].scripts, `scripts that ${name} sent`).toBeGreaterThan(takeovers / 2);
  }
  return names.map((name) => subject.tally[name].methods);
}

describe(`release ${RELEASE} and this code, in turns on one Redis`, { timeout: runs(120_000) }, () => {
  it('are two builds', () => {
    expect(release.createLimiter).not.toBe(current.createLimiter);
    expect(releaseRedis.redisStore).not.toBe(currentRedis.redisStore);
  });

  it('agree with the model when each makes every kind of call', async () => {
    const called = await expectAgreementInTurns(runs(64), (random) => mixedScenario(random, { kinds: ALL_KINDS }));
    expect(called).toEqual([new Set(METHODS), new Set(METHODS)]);
  });

  it.each([
    ...RATE_KINDS.map((kind) => [kind, { kinds: [kind] }]),
    ['concurrency', { kinds: ['concurrency', 'concurrency', 'fixedWindow'] }],
    ['extreme counts and periods', { isExtreme: true }],
    ['shadow limiters', { kinds: ALL_KINDS, hasShadow: true }],
    ['clock skew', { kinds: ALL_KINDS, backMs: 2000 }],
    ['clock jumps', { kinds: ALL_KINDS, backMs: 100_000 }],
  ])('agree with the model: %s', (_, shape) =>
    expectAgreementInTurns(runs(24), (random) => mixedScenario(random, shape)),
  );

  it('agree with the model on refunds of every age', () => expectAgreementInTurns(runs(48), refundScenario));

  it.each([
    [200, 8],
    [1200, 4],
  ])('agree with the model on logs and fine windows of %i entries', (size, count) =>
    expectAgreementInTurns(runs(count), (random) => longScenario(random, size)),
  );
});
