// What is measured. A target is the least ratio to the case's fastest peer, and a CPU target the greatest. A time
// target is the most that a call may take, as a multiple of another row's. Targets are printed, and never published.
const ours = (label, variant, more) => ({ label: `headgate, ${label}`, library: 'headgate', variant, ...more });
const peer = (library, variant) => ({ label: library, library, variant, isPeer: true });
const floor = (library) => ({ label: `floor: ${library}`, library });

const fixed = (more) => ours('fixed window', 'fixedWindow', more);
const permits = (label, variant, more) => ours(label, variant, { isPermit: true, ...more });
const fixedPermits = (more) => permits('fixed window, `tryAcquire`', 'fixedWindow', more);
const redisPeers = (variant) => [peer('rate-limit-redis', variant), peer('rate-limiter-flexible', variant)];
const memoryPeers = [peer('express-rate-limit'), peer('rate-limiter-flexible')];
const algorithms = (slidingTarget, fullestTarget) => [
  ours('sliding window', 'slidingWindow', { target: slidingTarget }),
  ours('sliding window at its fullest', 'fullest', { keyCount: 2000, target: fullestTarget }),
  ours('token bucket', 'tokenBucket'),
  ours('GCRA', 'gcra'),
  ours('sliding log', 'slidingLog'),
];
const logs = [ours('log of 1,000', 1000), ours('log of 100,000', 100_000)];

const onRedis = { server: 'redis', inFlight: 256, keyCount: 10_000 };
const inMemory = { inFlight: 1, keyCount: 10_000 };

export const CASES = [
  {
    id: 'redis',
    title: 'Redis, 256 in flight, 10,000 keys',
    ...onRedis,
    rows: [fixed({ target: 1.3, cpuTarget: 0.65 }), ...algorithms(1, 0.6), ...redisPeers(), floor('bare INCR')],
  },
  {
    id: 'hot',
    title: 'Redis, 256 in flight, one hot key',
    ...onRedis,
    keyCount: 1,
    rows: [fixed({ target: 3 }), fixedPermits({ target: 2.5 }), ...redisPeers()],
  },
  {
    id: 'three',
    title: 'Redis, 256 in flight, three limits a call',
    ...onRedis,
    rows: [ours('fixed windows', 'three', { target: 2.5 }), ...redisPeers('three')],
  },
  {
    id: 'lone',
    title: 'Redis, one call at a time',
    ...onRedis,
    inFlight: 1,
    rows: [fixed({ target: 0.7 }), fixedPermits({ target: 0.7 }), ...redisPeers(), floor('bare INCR')],
  },
  {
    id: 'lone-fleet',
    title: 'Redis, 16 connections with one `tryAcquire` in flight on each',
    ...onRedis,
    connections: 16,
    inFlight: 1,
    restMs: 1000,
    rows: [
      permits('fixed window', 'fixedWindow', { cpuTarget: 1.7 }),
      permits('token bucket', 'tokenBucket', { cpuTarget: 1.7 }),
      permits('sliding window', 'rate', { cpuTarget: 1.9 }),
      permits('two sliding windows', 'twoRates', { cpuTarget: 2.4 }),
      permits('sliding window, refused', 'exhausted'),
      permits('sliding window, a cost by name', 'namedCost'),
      permits('sliding window, a tier, a cost and metrics', 'tiered'),
      peer('rate-limit-redis'),
    ],
  },
  { id: 'redis-log', title: 'Redis, 256 in flight, one long log', ...onRedis, keyCount: 1, rows: logs },
  {
    id: 'redis-100k',
    title: 'Redis, 256 in flight, 100,000 keys',
    ...onRedis,
    keyCount: 1e5,
    rows: [fixed(), redisPeers()[0]],
  },
  {
    id: 'redis-1m',
    title: 'Redis, 256 in flight, 1,000,000 keys',
    ...onRedis,
    keyCount: 1e6,
    rows: [fixed(), redisPeers()[0]],
  },
  {
    id: 'cluster',
    title: 'Cluster of three, 256 in flight, 10,000 keys',
    ...onRedis,
    server: 'cluster',
    rows: [fixed(), peer('rate-limiter-flexible')],
  },
  {
    id: 'memory',
    title: 'Memory, 10,000 keys',
    ...inMemory,
    rows: [
      fixed({ target: 1.1 }),
      ours('fixed window, `tryConsumeSync`', 'sync', { target: 2.5 }),
      ours('fixed window, with a tier, a cost and a listener', 'listened', {
        timeTarget: { of: fixed().label, times: 1.5 },
      }),
      ...algorithms(0.9),
      ...memoryPeers,
      floor('await, Map and Date.now'),
    ],
  },
  { id: 'memory-log', title: 'Memory, one long log', ...inMemory, keyCount: 1, rows: logs },
  {
    id: 'memory-100k',
    title: 'Memory, 100,000 keys',
    ...inMemory,
    keyCount: 1e5,
    rows: [fixed({ target: 0.85 }), ...memoryPeers],
  },
  {
    id: 'memory-1m',
    title: 'Memory, 1,000,000 keys',
    ...inMemory,
    keyCount: 1e6,
    rows: [fixed({ target: 0.85 }), ...memoryPeers],
  },
  {
    id: 'memory-shuffled',
    title: 'Memory, 1,000,000 keys in random order',
    ...inMemory,
    keyCount: 1e6,
    rows: [fixed(), memoryPeers[0]].map((row) => ({ ...row, isShuffled: true })),
  },
];
