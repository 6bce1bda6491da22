import { describe, it } from 'vitest';
import { CUSTOM, expectAgreement, MEMORY, MODEL, useRedis } from './play.js';
import { runs } from './random.js';
import { longScenario, mixedScenario, RATE_KINDS, refundScenario } from './scenarios.js';

const redis = useRedis();
const timeout = runs(60_000);
const ALL_KINDS = [...RATE_KINDS, 'concurrency'];
const JUMP_MS = 100_000;
const CALENDARS = ['calendarWindow'];
const ALL_NEW = { kinds: [...ALL_KINDS, ...CALENDARS, ...CALENDARS], hasStrikes: true, hasMerges: true };

describe('the stores and the model give the same answers', { timeout }, () => {
  const subjects = [MODEL, MEMORY, redis, CUSTOM];

  it.each([
    ...RATE_KINDS.map((kind) => [kind, { kinds: [kind] }]),
    ['mixed algorithms', { kinds: ALL_KINDS }],
    ['concurrency', { kinds: ['concurrency', 'concurrency', 'fixedWindow'] }],
    ['extreme counts and periods', { isExtreme: true }],
    ['extreme buckets', { isExtreme: true, kinds: ['tokenBucket', 'gcra', 'stepped'] }],
    ['shadow limiters', { kinds: ALL_KINDS, hasShadow: true }],
    ['clock skew', { kinds: ALL_KINDS, backMs: 2000 }],
    ['clock jumps', { kinds: ALL_KINDS, backMs: JUMP_MS }],
    ['calendars', { kinds: CALENDARS }],
    ['calendars with extreme counts', { kinds: CALENDARS, isExtreme: true }],
    ['calendars and clock jumps of days', { kinds: CALENDARS, backMs: 3000 * JUMP_MS }],
    ['blocks that grow', { kinds: ['fixedWindow', 'slidingWindow'], hasStrikes: true, turnCount: 100 }],
    ['headroom', { ...ALL_NEW, hasHeadroom: true }],
    ['headroom with extreme counts', { isExtreme: true, hasHeadroom: true }],
    ['merged limits', { kinds: ALL_KINDS, hasMerges: true }],
    ['calendars, strikes and merges, with shadows and skew', { ...ALL_NEW, hasShadow: true, backMs: 2000 }],
    ['calendars, strikes and merges, with clock jumps', { ...ALL_NEW, backMs: JUMP_MS }],
  ])('%s', (_, shape) => expectAgreement(subjects, runs(16), (random) => mixedScenario(random, shape)));

  it('refunds of every age', () => expectAgreement(subjects, runs(48), refundScenario));

  it.each([
    [200, 8],
    [1200, 2],
  ])('logs and fine windows of %i entries', (size, count) =>
    expectAgreement(subjects, runs(count), (random) => longScenario(random, size)),
  );
});

describe('the stores agree where the model has no opinion', { timeout }, () => {
  it.each([
    ['small counts', { backMs: 0 }],
    ['extreme counts', { isExtreme: true }],
    ['clock jumps', { backMs: JUMP_MS }],
    ['calendars, strikes and merges', ALL_NEW],
  ])('switched alignments, clashing entries and huge debts: %s', (_, shape) =>
    expectAgreement([MEMORY, redis, CUSTOM], runs(24), (random) =>
      mixedScenario(random, { kinds: ALL_KINDS, isWild: true, hasShadow: true, ...shape }),
    ),
  );
});
