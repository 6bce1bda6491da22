import { execFile } from 'node:child_process';
import { fileURLToPath } from 'node:url';
import { promisify } from 'node:util';
import { expect, it } from 'vitest';

/** Runs a script in a process of its own, which must end by itself, and returns what it printed. */
async function outputOf(script) {
  const source = `import { concurrency, createLimiter } from 'headgate';\n${script}`;
  const cwd = fileURLToPath(new URL('../..', import.meta.url));
  const args = ['--expose-gc', '--input-type=module', '--eval', source];
  const { stdout, stderr } = await promisify(execFile)(process.execPath, args, { cwd, timeout: 30_000 });
  return (stdout + stderr).trim();
}

it('exits by itself, with usage, a block and a held place left over', async () => {
  const output = await outputOf(`
    const limiter = createLimiter({ limits: ['5/day', concurrency({ limit: 2 })] });
    await limiter.block('other', '1d');
    console.log((await limiter.acquire('k', { maxWait: '1h' })).allowed);
  `);
  expect(output).toBe('true');
});

it('stays for a pending waiter', async () => {
  const output = await outputOf(`
    const limiter = createLimiter({ limits: '1/200ms' });
    await limiter.tryConsume('k');
    limiter.acquire('k').then(() => console.log('served'));
  `);
  expect(output).toBe('served');
});

it('exits once its waiters are served or aborted, with no warning', async () => {
  const output = await outputOf(`
    const limiter = createLimiter({ limits: '1/60d' });
    const permit = await limiter.tryAcquire('k');
    const controller = new AbortController();
    const wait = () => limiter.acquire('k', { signal: controller.signal, maxWait: '20000d' });
    const waiters = Promise.allSettled(Array.from({ length: 50 }, wait));
    setTimeout(() => permit.refund().then(() => setTimeout(() => controller.abort(), 20)), 20);
    console.log((await waiters).filter(({ value }) => value).length);
  `);
  expect(output).toBe('1');
});

it('keeps no async scope alive, and resumes each caller in its own', async () => {
  const output = await outputOf(`
    import { AsyncLocalStorage } from 'node:async_hooks';
    import { setTimeout as sleep } from 'node:timers/promises';
    const scopes = new AsyncLocalStorage();
    const limiter = createLimiter({ limits: ['100/day', concurrency({ limit: 1 })] });
    const references = [];
    function inScope(id, work) {
      const scope = { id };
      references.push(new WeakRef(scope));
      return scopes.run(scope, work);
    }
    const work = () => limiter.run('k', () => sleep(5).then(() => scopes.getStore().id));
    // This permit outlives the scopes, so whatever timer renews places is still running.
    const ids = await Promise.all([0, 1, 2].map((id) => inScope(id, work)).concat(limiter.acquire('other').then(() => 3)));
    await sleep(10);
    gc();
    console.log(JSON.stringify({ ids, alive: references.filter((each) => each.deref()).length }));
    await limiter.peek('k');
  `);
  expect(JSON.parse(output)).toEqual({ ids: [0, 1, 2, 3], alive: 0 });
});

it('lets a store that is no longer used be collected', async () => {
  const output = await outputOf(`
    import { setTimeout as sleep } from 'node:timers/promises';
    async function bytesInUse() {
      for (let round = 0; round < 3; round++) await sleep(10).then(() => gc());
      return process.memoryUsage().heapUsed + process.memoryUsage().arrayBuffers;
    }
    function useAndDrop() {
      const limiter = createLimiter({ limits: '5/day' });
      for (let key = 0; key < 100_000; key++) limiter.tryConsumeSync('user:' + key);
    }
    const before = await bytesInUse();
    useAndDrop();
    console.log((await bytesInUse()) - before);
  `);
  expect(Number(output)).toBeLessThan(2e6);
});

it.each([
  ['in memory', 'memoryStore({ clock })'],
  ['on Redis, and in its local store', 'redisStore({ client: failingClient, clock })'],
])('frees the names of dropped limiters %s, but not before their usage ends', async (_, makeStore) => {
  const output = await outputOf(`
    import { setTimeout as sleep } from 'node:timers/promises';
    import { manualClock, memoryStore } from 'headgate';
    import { redisStore } from 'headgate/redis';
    import Redis from 'ioredis';
    console.warn = () => {};
    const failingClient = new Redis({ lazyConnect: true });
    failingClient.connect = failingClient.sendCommand = () => Promise.reject(new Error('Down'));
    async function bytesInUse() {
      for (let round = 0; round < 3; round++) await sleep(10).then(() => gc());
      return process.memoryUsage().heapUsed + process.memoryUsage().arrayBuffers;
    }
    const clock = manualClock();
    const store = ${makeStore};
    const use = (name) => createLimiter({ name, store, limits: '1/min' }).tryConsume('k');
    await use('first');
    const before = await bytesInUse();
    for (let name = 0; name < 20_000; name++) await use('name' + name);
    const live = (await bytesInUse()) - before;
    const { allowed } = await use('name7');
    clock.advance('1h');
    let left = live;
    for (let round = 0; round < 50 && left > 1.5e6; round++) left = (await sleep(300).then(bytesInUse)) - before;
    console.log(JSON.stringify({ live, allowed, left }));
    await use('first');
  `);
  const { live, allowed, left } = JSON.parse(output);
  expect(allowed).toBe(false);
  expect(live).toBeLessThan(50e6);
  expect(left).toBeLessThanOrEqual(1.5e6);
});

it('lets limiters of one name share waiters, whatever has been collected', async () => {
  const output = await outputOf(`
    import { setTimeout as sleep } from 'node:timers/promises';
    import { memoryStore } from 'headgate';
    const store = memoryStore();
    const limiterOf = () => createLimiter({ name: 'jobs', store, limits: '1/day' });
    limiterOf();
    await sleep(10).then(() => gc());
    await limiterOf().tryConsume('k');
    const waiter = limiterOf().acquire('k');
    await sleep(10).then(() => gc());
    await limiterOf().reset('k');
    console.log((await waiter).allowed);
  `);
  expect(output).toBe('true');
});
