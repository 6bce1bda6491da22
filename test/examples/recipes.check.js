// Runs the tRPC, BullMQ and axios samples of docs/recipes.md as they are printed, on the real packages.
import { createTRPCClient, httpBatchLink } from '@trpc/client';
import { Queue } from 'bullmq';
import { concurrency, createLimiter } from 'headgate';
import { redisStore } from 'headgate/redis';
import Redis from 'ioredis';
import { Agent } from 'undici';
import { describe, expect, onTestFinished, test } from 'vitest';
import { runSample, sampleWith } from '../docs/sample.js';
import { BRIEFLY, startUpstream, tooMany } from '../outbound/upstream.js';
import { sharedRedis } from '../support/shared-redis.js';

const recipe = (text, options) => runSample(sampleWith('docs/recipes.md', text), options);

test('tRPC: each call of a batch counts, for its user alone', async () => {
  const { handle } = await recipe('initTRPC');
  const responses = [];
  function clientOf(userId) {
    const fetch = async (url, init) => responses[responses.push(await handle(new Request(url, init), userId)) - 1];
    return createTRPCClient({ links: [httpBatchLink({ url: 'http://app.test/trpc', fetch })] });
  }
  const client = clientOf('user-7');

  const results = await Promise.allSettled(Array.from({ length: 101 }, () => client.hello.query()));
  expect(results.filter(({ value }) => value === 'Hello')).toHaveLength(100);
  await expect(client.hello.query()).rejects.toMatchObject({
    message: expect.stringMatching(/^Try again in \d+ s/),
    data: { code: 'TOO_MANY_REQUESTS' },
  });
  expect(await clientOf('user-8').hello.query()).toBe('Hello');
  expect(responses.map(({ status, headers }) => [status, headers.has('retry-after')])).toEqual([
    [207, true],
    [429, true],
    [200, false],
  ]);
  expect(responses[2].headers.get('ratelimit-remaining')).toBe('99');
});

describe('BullMQ', () => {
  const redis = sharedRedis();

  async function setUp(syncContact) {
    await redis.client.flushall();
    let connection;
    class LocalRedis extends Redis {
      constructor(options) {
        connection = super(redis.url, options);
      }
    }
    // A slow machine must not look like an outage.
    const patientStore = (options) => redisStore({ ...options, timeout: '20s' });
    const modules = { ioredis: { Redis: LocalRedis }, 'headgate/redis': { redisStore: patientStore } };
    const { worker } = await recipe('new Worker', { modules, globals: { syncContact } });
    const queue = new Queue('contacts', { connection: redis.client });
    onTestFinished(async () => {
      await Promise.all([worker.close(), queue.close()]);
      connection.disconnect();
    });
    const limits = ['100/min', concurrency({ limit: 5 })];
    return {
      queue,
      crm: createLimiter({ name: 'crm', limits, store: patientStore({ client: redis.client }) }),
      add: (account, count) =>
        queue.addBulk(Array.from({ length: count }, (_, id) => ({ name: 'sync', data: { account, id } }))),
      counts: () => queue.getJobCounts('active', 'completed', 'delayed', 'failed'),
    };
  }

  test('jobs wait for a place inside the worker, and each starts once', async () => {
    let finish;
    const finished = new Promise((resolve) => (finish = resolve));
    const started = [];
    const { queue, add, counts } = await setUp((id) => started.push(id) && finished);
    await add('a', 30);
    await expect.poll(async () => [(await counts()).active, started.length]).toEqual([30, 5]);
    finish();
    await expect.poll(counts).toMatchObject({ completed: 30, failed: 0 });
    expect((await queue.getCompleted()).map((job) => job.attemptsStarted)).toEqual(Array(30).fill(1));
  });

  test("an account that is out of allowance has its jobs put back, and others' run", async () => {
    const { queue, crm, add, counts } = await setUp(async () => {});
    await crm.run('spent', () => {}, { cost: 100 });
    await add('spent', 60);
    await add('other', 3);
    await expect.poll(counts).toMatchObject({ active: 0, completed: 3, delayed: 60, failed: 0 });
    const [job] = await queue.getDelayed();
    expect([job.attemptsMade, job.delay > 10_000]).toEqual([0, true]);

    await crm.reset('spent');
    await queue.promoteJobs();
    await expect.poll(counts).toMatchObject({ completed: 63 });
  });

  test("the work's own error fails the job, and so does a block with no end", async () => {
    const { queue, crm, add, counts } = await setUp(() => Promise.reject(new Error('No such contact.')));
    await crm.block('banned', Infinity);
    await Promise.all([add('a', 1), add('banned', 1)]);
    await expect.poll(counts).toMatchObject({ failed: 2 });
    const reasons = (await queue.getFailed()).map(({ failedReason }) => failedReason).sort();
    expect(reasons).toEqual([expect.stringContaining('gave no permit'), 'No such contact.']);
  });
});

describe('axios', () => {
  async function setUp(replies) {
    const { url, seen } = await startUpstream(replies);
    const { crm } = await recipe('axios.create');
    crm.defaults.baseURL = url;
    return { crm, seen };
  }

  test('a refused request is sent again, with its body', async () => {
    const { crm, seen } = await setUp([[429, BRIEFLY]]);
    expect((await crm.post('/contacts', { id: 7 })).data).toBe('reply 2');
    expect(seen.map(({ body }) => body)).toEqual(['{"id":7}', '{"id":7}']);
  });

  test('a long pause gives the 429, and then an error whose cause is the refusal', async () => {
    const { refusalIn } = await runSample(sampleWith('docs/outbound.md', 'function refusalIn'));
    const { crm, seen } = await setUp([tooMany(600)]);
    await expect(crm.get('/a')).rejects.toMatchObject({ response: { status: 429 } });
    const error = await crm.get('/b').catch((error) => error);
    expect([error.isAxiosError, error.code, refusalIn(error).reason]).toEqual([true, 'LIMIT_EXCEEDED', 'blocked']);
    expect(seen).toHaveLength(1);
  });

  test('its timeout includes the wait', async () => {
    const { crm } = await setUp([tooMany(20)]);
    await expect(crm.get('/a', { timeout: 200 })).rejects.toMatchObject({ code: 'ETIMEDOUT' });
  });

  test('a dispatcher in fetchOptions carries the request', async () => {
    const agent = new Agent();
    onTestFinished(() => agent.destroy());
    const paths = [];
    const dispatcher = agent.compose(
      (next) => (options, handler) => paths.push(options.path) && next(options, handler),
    );
    await (await setUp()).crm.get('/a', { fetchOptions: { dispatcher } });
    expect(paths).toEqual(['/a']);
  });
});
