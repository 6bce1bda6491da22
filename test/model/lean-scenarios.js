// Scenarios of plain calls on many keys at once, which are what the lean paths take.
import { familyOf, periodMsOf, RATE_KINDS, START } from './scenarios.js';

const LEAN_KINDS = RATE_KINDS.filter((kind) => kind !== 'slidingLog');

/** Now and then something else touches a key, so that the lean paths meet records in every state. */
export function crowdScenario(random, kinds = LEAN_KINDS, jointShare = 0) {
  const families = random.list(1, 3, () => familyOf(random, { kinds }));
  const limitsOf = () => Object.fromEntries(families.map((make, index) => [`n${index}`, make()]));
  const limits = limitsOf();
  const tiers = { same: limitsOf(), other: { log: { algorithm: 'slidingLog', limit: 5, per: 1000 } } };
  const periods = Object.values(limits).map(periodMsOf);
  const keyCount = random.pick(jointShare > 0 ? [4, 12] : [1, 3, 8]);
  const on = (method, ...args) => ({ method, limiter: 0, args: [`k${random.int(1, keyCount)}`, ...args] });
  let nextId = 0;

  function plainCalls() {
    const method = random.pick(['tryConsume', 'tryAcquire']);
    const options = random.pick([undefined, undefined, { cost: 2 }, { tier: 'same' }]);
    const joint = () => {
      const keys = new Set(random.list(2, 3, () => `k${random.int(1, keyCount)}`));
      return { method: `${method}All`, entries: [...keys].map((key) => ({ limiter: 0, key, ...options })) };
    };
    return random.list(1, jointShare > 0 ? 4 : keyCount + 1, () => ({
      ...(jointShare > 0 && random.chance(jointShare) ? joint() : on(method, options)),
      ...(method === 'tryAcquire' && { id: nextId++ }),
    }));
  }
  const somePermit = () => nextId - random.magnitude(3 * keyCount);
  const others = {
    refund: () => ({ method: 'refund', permit: somePermit() }),
    settle: () => ({ method: 'settle', permit: somePermit(), args: [random.int(0, 20)] }),
    block: () => on('block', random.magnitude(random.pick(periods))),
    other: () => on('tryConsume', { tier: 'other' }),
    reset: () => on('reset'),
  };

  const turns = [];
  for (let at = START, highest = at; turns.length < 60; highest = Math.max(highest, at)) {
    const per = random.pick(periods);
    const stepMs = random.pick([0, 1, random.magnitude(per), random.int(0, per >> 2), random.int(0, per), per]);
    at = random.chance(0.03) ? highest - random.magnitude(2000) : highest + stepMs;
    turns.push({ at, calls: plainCalls() });
    if (random.chance(0.7)) continue;
    turns.push({ at, calls: [others[random.weighted({ refund: 4, settle: 2, block: 1, other: 1, reset: 1 })]()] });
  }
  const blockFor = random.chance(0.25) && { blockFor: random.magnitude(periods[0]) };
  return { limiters: [{ name: 'crowd', limits, tiers, ...blockFor }], turns };
}

/** A window gains more slices than a record keeps inline, and then loses them. */
export function slicesScenario(random) {
  const limits = { x: { algorithm: 'slidingWindow', limit: random.int(70, 90), per: 1000, precision: 1 } };
  let at = START;
  const turns = random.list(130, 130, (index) => {
    at += index < 100 ? random.int(1, 5) : random.int(1, 100);
    return { at, calls: [{ method: 'tryConsume', limiter: 0, args: ['a'] }] };
  });
  return { limiters: [{ name: 'slices', limits }], turns };
}

/** Keys with usage get stored limits, another limit's usage, a block, a strike or a later time, and are then called plainly. */
export function statesScenario() {
  const windowOf = (limit) => ({ algorithm: 'fixedWindow', limit, per: 60_000 });
  const on = (method, key, ...args) => ({ method, limiter: 0, args: [key, ...args] });
  const callAll = () => ['plain', 'stored', 'other', 'blocked', 'ahead', 'struck'].map((key) => on('tryConsume', key));
  const changes = [
    on('setLimits', 'stored', { x: windowOf(2) }),
    on('tryConsume', 'other', { limits: { y: windowOf(9) } }),
    on('block', 'blocked', 100),
    ...[3, 3].map((cost) => ({ ...on('tryConsume', 'struck', { cost }), limiter: 1 })),
  ];
  const turns = [
    { at: START, calls: callAll() },
    { at: START, calls: changes },
    { at: START + 50, calls: [on('tryConsume', 'ahead')] },
    ...[10, 20, 200, 210, 60_000].map((ms) => ({ at: START + ms, calls: callAll() })),
  ];
  // A record under one limit is shorter than the head of one under two.
  turns.push({
    at: START + 60_000,
    calls: [on('tryConsume', 'plain', { limits: { x: windowOf(4), y: windowOf(9) } })],
  });
  const plain = { name: 'states', limits: { x: windowOf(4) } };
  return { limiters: [plain, { ...plain, blockFor: [100, 900] }], turns };
}

/** A window's oldest slice leaves while its newest is still open. */
export function openSliceScenario() {
  const limits = { x: { algorithm: 'slidingWindow', limit: 9, per: 1000, precision: 100 } };
  const calls = [{ method: 'tryConsume', limiter: 0, args: ['a'] }];
  const turns = [50, 500, 1020, 1060, 1500].map((ms) => ({ at: START + ms, calls }));
  return { limiters: [{ name: 'open slice', limits }], turns };
}
