import { metrics } from '@opentelemetry/api';
import { MeterProvider, MetricReader } from '@opentelemetry/sdk-metrics';
import { createLimiter, manualClock, tryConsumeAll } from 'headgate';
import * as otel from 'headgate/otel';
import * as prometheus from 'headgate/prometheus';
import { redisStore } from 'headgate/redis';
import Redis from 'ioredis';
import { Counter, Registry, register } from 'prom-client';
import { afterAll, beforeAll, describe, expect, onTestFinished, test, vi } from 'vitest';
import { startRedis } from '../support/redis-server.js';
import { until } from '../support/until.js';

// Each back end reads a metric as { 'label values': value }.
function onPrometheus(registry = new Registry()) {
  return {
    instrument: (limiter) => prometheus.instrument(limiter, registry),
    async read(name) {
      const { values } = await registry.getSingleMetric(`headgate_${name.replace('decisions', '$&_total')}`).get();
      return Object.fromEntries(values.map(({ labels, value }) => [Object.values(labels).join('|'), value]));
    },
  };
}

function onOpenTelemetry() {
  const reader = new (class extends MetricReader {})();
  const provider = new MeterProvider({ readers: [reader] });
  return {
    provider,
    instrument: (limiter) => otel.instrument(limiter, provider.getMeter('test')),
    async read(name) {
      const all = (await reader.collect()).resourceMetrics.scopeMetrics.flatMap((scope) => scope.metrics);
      const points = all.find(({ descriptor }) => descriptor.name === `headgate.${name}`)?.dataPoints ?? [];
      return Object.fromEntries(points.map(({ attributes, value }) => [Object.values(attributes).join('|'), value]));
    },
  };
}

let redis;
beforeAll(async () => {
  redis = await startRedis();
});
afterAll(() => redis.stop());

describe.each([
  ['Prometheus', onPrometheus, prometheus],
  ['OpenTelemetry', onOpenTelemetry, otel],
])('%s', (_, setUp, entry) => {
  test('counts decisions by limiter, tier and outcome', async () => {
    const { instrument, read } = setUp();
    const api = createLimiter({ name: 'api', limits: '1/hour', tiers: { pro: '9/hour' } });
    const trial = createLimiter({ name: 'trial', limits: '1/hour', shadow: true });
    instrument(api);
    instrument(trial);

    await api.block('c', '1h');
    for (const key of ['a', 'a', 'a', 'c']) await api.tryConsume(key);
    await api.acquire('b', { tier: 'pro' });
    api.tryConsumeSync('b', { tier: 'pro', cost: 10 });
    await api.peek('d');
    for (const key of ['a', 'a']) await trial.tryConsume(key);

    expect(await read('decisions')).toEqual({
      'api||allowed': 1,
      'api||limited': 2,
      'api||blocked': 1,
      'api|pro|allowed': 1,
      'api|pro|too-large': 1,
      'trial||allowed': 1,
      'trial||shadow-limited': 1,
    });
    expect(await read('degraded')).toEqual({ api: 0, trial: 0 });
  });

  test("does not put a shadow limiter's refusal down to the limiter beside it", async () => {
    const { instrument, read } = setUp();
    const api = createLimiter({ name: 'api', limits: '9/hour' });
    const trial = createLimiter({ name: 'trial', limits: '0/hour', shadow: true });
    for (const limiter of [api, trial]) instrument(limiter);
    await tryConsumeAll([api, trial].map((limiter) => ({ limiter, key: 'a' })));
    expect(await read('decisions')).toEqual({ 'api||allowed': 1, 'trial||shadow-too-large': 1 });
  });

  test('shows for a shadow limiter only what it would itself have refused', async () => {
    const { instrument, read } = setUp();
    const api = createLimiter({ name: 'api', limits: '1/hour' });
    const loose = createLimiter({ name: 'loose', limits: '9/hour', shadow: true });
    const tight = createLimiter({ name: 'tight', limits: '1/hour', shadow: true });
    for (const limiter of [api, loose, tight]) instrument(limiter);
    for (const _ of [1, 2]) await tryConsumeAll([api, loose, tight].map((limiter) => ({ limiter, key: 'a' })));
    expect(await read('decisions')).toEqual({
      'api||allowed': 1,
      'api||limited': 1,
      'loose||allowed': 2,
      'tight||allowed': 1,
      'tight||shadow-limited': 1,
    });
  });

  test('shows no outage for a degraded decision that is announced after the outage has ended', async () => {
    const { instrument, read } = setUp();
    const warn = vi.spyOn(console, 'warn').mockImplementation(() => {});
    const client = new Redis(redis.url);
    const controller = new AbortController();
    onTestFinished(() => {
      controller.abort();
      warn.mockRestore();
      client.disconnect();
    });
    // The clock stands still, so the first waiter sleeps on the local store's refusal.
    const store = redisStore({ client, timeout: '20s', clock: manualClock(), prefix: `late${Math.random()}` });
    const limiter = createLimiter({ name: 'api', limits: '1/hour', store, onStoreError: 'local' });
    instrument(limiter);
    await limiter.tryConsume('a');
    await redis.command('config', 'set', 'maxmemory', 1);
    await until('the limiter notices', async () => (await limiter.tryConsume('b')).degraded);
    await limiter.tryConsume('a');
    limiter.acquire('a', { signal: controller.signal }).catch(() => {});
    await limiter.peek('a');
    await redis.command('config', 'set', 'maxmemory', 0);
    await until('the limiter recovers', async () => !(await limiter.tryConsume('b')).degraded);

    await expect(limiter.acquire('a', { maxWait: 0 })).rejects.toMatchObject({ code: 'LIMIT_EXCEEDED' });
    expect(await read('degraded')).toEqual({ api: 0 });
  });

  test('neither keys nor made-up tiers add a series', async () => {
    const { instrument, read } = setUp();
    const limiter = createLimiter({ limits: '1/hour', tiers: { pro: '9/hour' }, onUnknownTier: 'default' });
    instrument(limiter);
    for (let user = 0; user < 100; user++) await limiter.tryConsume(`user${user}`, { tier: `tier${user}` });
    expect(await read('decisions')).toEqual({ 'default||allowed': 100 });
  });

  test('counts each decision once, from the first instrument to the last stop', async () => {
    const { instrument, read } = setUp();
    const limiter = createLimiter({ name: 'api', limits: '9/hour' });
    const totalAfterCall = () => limiter.tryConsume('a').then(async () => (await read('decisions'))['api||allowed']);
    const [stopFirst, stopSecond] = [instrument(limiter), instrument(limiter)];
    expect(await totalAfterCall()).toBe(1);
    stopFirst();
    stopFirst();
    expect(await totalAfterCall()).toBe(2);
    stopSecond();
    expect(await totalAfterCall()).toBe(2);
    instrument(limiter);
    stopSecond();
    expect(await totalAfterCall()).toBe(3);
  });

  test('shows an outage and its end, and the limiter still warns of the cause', async () => {
    const { instrument, read } = setUp();
    const warn = vi.spyOn(console, 'warn').mockImplementation(() => {});
    const client = new Redis(redis.url);
    onTestFinished(() => {
      warn.mockRestore();
      client.disconnect();
    });
    const store = redisStore({ client, timeout: '20s' });
    const limiter = createLimiter({ name: 'api', limits: '1000/s', store, onStoreError: 'deny' });
    const stop = instrument(limiter);
    instrument(createLimiter({ name: 'other', limits: '1/s' }));
    const setMemory = async (bytes, degraded) => {
      await redis.command('config', 'set', 'maxmemory', bytes);
      await until('the limiter notices', async () => (await limiter.tryConsume('a')).degraded === degraded);
    };

    await setMemory(1, true);
    expect(await read('degraded')).toEqual({ api: 1, other: 0 });
    expect(await read('decisions')).toEqual({ 'api||unavailable': 1 });
    expect(warn).toHaveBeenCalledOnce();
    await setMemory(0, false);
    expect(await read('degraded')).toEqual({ api: 0, other: 0 });

    // A limiter stopped in an outage must not leave an alert firing for ever.
    await setMemory(1, true);
    expect((await read('degraded')).api).toBe(1);
    stop();
    expect((await read('degraded')).api).toBe(0);

    // One instrumented in an outage shows it at once.
    instrument(limiter);
    expect((await read('degraded')).api).toBe(1);
    await setMemory(0, false);
  });

  test('refuses what is not a limiter, or nowhere to report to', () => {
    const invalid = expect.objectContaining({ code: 'INVALID_CONFIG' });
    expect(() => entry.instrument(() => {})).toThrow(invalid);
    expect(() => entry.instrument(createLimiter({ limits: '1/s' }), {})).toThrow(invalid);
  });
});

test('OpenTelemetry defaults to the global provider', async () => {
  const { provider, read } = onOpenTelemetry();
  metrics.setGlobalMeterProvider(provider);
  onTestFinished(() => metrics.disable());
  const limiter = createLimiter({ limits: '1/s' });
  otel.instrument(limiter);
  await limiter.tryConsume('a');
  expect(await read('decisions')).toEqual({ 'default||allowed': 1 });
});

test('Prometheus defaults to the global registry, and works again after it is cleared', async () => {
  const limiter = createLimiter({ limits: '9/hour' });
  for (let round = 0; round < 2; round++) {
    prometheus.instrument(limiter);
    await limiter.tryConsume('a');
    expect(await onPrometheus(register).read('decisions')).toEqual({ 'default||allowed': 1 });
    register.clear();
  }
});

test.each([Registry.PROMETHEUS_CONTENT_TYPE, Registry.OPENMETRICS_CONTENT_TYPE])(
  "a limiter's name stays text in a scrape of %s",
  async (contentType) => {
    const registry = new Registry();
    registry.setContentType(contentType);
    prometheus.instrument(createLimiter({ limits: '1/s' }), registry);
    await registry.metrics();
    const limiter = createLimiter({ name: 'a"}\nb', limits: '1/s' });
    prometheus.instrument(limiter, registry);
    await limiter.tryConsume('a');
    expect(await registry.metrics()).toContain(
      'headgate_decisions_total{limiter="a\\"}\\nb",tier="",outcome="allowed"} 1\n',
    );
  },
);

test("Prometheus does not take over someone else's metric", () => {
  const registry = new Registry();
  new Counter({ name: 'headgate_decisions_total', help: 'Theirs.', registers: [registry] });
  expect(() => prometheus.instrument(createLimiter({ limits: '1/s' }), registry)).toThrow('already has a metric');
});
