// Every branch in lua/lean/ and in memory's `spendNow` must be taken by a call whose answer is compared with the model's.
// If one of the last tests names a branch, add a scenario that reaches it to lean-scenarios.js.
import { fileURLToPath } from 'node:url';
import { describe, expect, it, onTestFinished, vi } from 'vitest';
import { crowdScenario, openSliceScenario, slicesScenario, statesScenario } from './lean-scenarios.js';
import { describeBranch, watchBranches } from './lua-branches.js';
import { watchMethod } from './method-branches.js';
import { expectAgreement, MEMORY, MODEL, play, playerOf, useRedis } from './play.js';
import { runs } from './random.js';
import { START } from './scenarios.js';

const branches = watchBranches(/^lean\b/);
const memoryTable = fileURLToPath(new URL('../../src/stores/memory/table.ts', import.meta.url));
const notTakenInMemory = await watchMethod(memoryTable, 'MemoryTable', 'spendNow');
const redis = useRedis(branches.clientOf);
const subjects = [MODEL, MEMORY, redis];

const callAt = (ms, cost) => ({ at: START + ms, calls: [{ method: 'tryConsume', limiter: 0, args: ['a', { cost }] }] });

/** The record cut short inside its last section, with its size put right; and with each number there made huge. */
function* damaged(record, sectionSize) {
  for (let cut = 1; cut <= sectionSize; cut += 7) {
    const bytes = Buffer.from(record.subarray(0, -cut));
    bytes.writeUInt32LE(bytes.length);
    yield bytes;
  }
  const slotEnd = record.indexOf('list:') - 2;
  const offsets = [slotEnd - 8, slotEnd - 40];
  for (let fromEnd = 8; fromEnd <= sectionSize; fromEnd += 8) offsets.push(record.length - fromEnd);
  for (const offset of offsets) {
    const bytes = Buffer.from(record);
    bytes.writeDoubleLE(2 ** 50, offset);
    yield bytes;
  }
}

describe('the lean paths answer as the model does', { timeout: runs(60_000) }, () => {
  it('on a crowd of keys', () => expectAgreement(subjects, runs(16), crowdScenario));

  it('on a crowd of sliding windows', () =>
    expectAgreement(subjects, runs(8), (random) => crowdScenario(random, ['slidingWindow'])));

  it('on a crowd of calendar windows', () =>
    expectAgreement(subjects, runs(8), (random) => crowdScenario(random, ['calendarWindow'])));

  it('on joint decisions among plain calls', () =>
    expectAgreement(subjects, runs(10), (random) => crowdScenario(random, undefined, 0.6)));

  it('on a window that outgrows them', () => expectAgreement(subjects, runs(1), slicesScenario));

  it('on a key in each state that they must leave alone', () => expectAgreement(subjects, 1, statesScenario));

  it('on a slice that leaves while another is open', () => expectAgreement(subjects, 1, openSliceScenario));

  it.each([MEMORY, redis])("on the store's own time: $name", async (subject) => {
    const limits = { x: { algorithm: 'fixedWindow', limit: 3, per: 3_600_000, align: 'first-call' } };
    const scenario = { limiters: [{ name: 'own time', limits }], turns: [2, 2, 1].map((cost) => callAt(0, cost)) };
    const countsOn = async (player) => (await play(player, scenario)).map(([each]) => [each.reason, each.remaining]);
    expect(await countsOn({ ...subject, makeStore: () => subject.makeStore() })).toEqual(await countsOn(MODEL));
  });

  it.each([
    ['passes', callAt(500, 1)],
    ['is refused', callAt(500, 8)],
    ['is refused in the open slice', callAt(250, 8)],
    ['finds a slice expired', callAt(1050, 1)],
    ['finds all expired', callAt(5000, 1)],
  ])('on a damaged record, as if it were whole or lost, for a call that %s', async (_, turn) => {
    const warn = vi.spyOn(console, 'warn').mockImplementation(() => {});
    onTestFinished(() => warn.mockRestore());
    const limits = { x: { algorithm: 'slidingWindow', limit: 10, per: 1000, precision: 100 } };
    const limiters = [{ name: 'damaged', limits }];
    const earlier = [callAt(0, 3), callAt(200, 1)];
    const answerAfter = async (turns) => (await play(MODEL, { limiters, turns: [...turns, turn] })).at(-1);
    // A slice's time has no checksum, so one that is moved later just counts for longer.
    const answers = await Promise.all([earlier, [], [callAt(200, 4)]].map(answerAfter));

    const player = playerOf(redis, limiters);
    for (const each of earlier) await player.play(each);
    const [key] = await redis.client.keys('*:damaged:a');
    const record = await redis.client.getBuffer(key);
    // A closed slice is two numbers, after the four of its series.
    for (const bytes of damaged(record, 6 * 8)) {
      await redis.client.set(key, bytes);
      expect(answers, bytes.toString('hex')).toContainEqual(await player.play(turn));
    }
    await redis.client.del(key);
  });

  it('and between them these take every branch in memory', () => expect(notTakenInMemory()).toEqual([]));

  it('and every branch on Redis', async () => {
    expect((await branches.notTaken(redis.client)).map(describeBranch)).toEqual([]);
  });
});
