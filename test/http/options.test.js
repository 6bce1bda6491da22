import { createLimiter, HeadgateError, memoryStore } from 'headgate';
import { rateLimit } from 'headgate/express';
import * as forHono from 'headgate/hono';
import * as forKoa from 'headgate/koa';
import * as forNode from 'headgate/node';
import { redisStore } from 'headgate/redis';
import { withRateLimit } from 'headgate/web';
import { createClient } from 'redis';
import { expect, test } from 'vitest';

const limits = '5/min';
const limiter = createLimiter({ limits });
const redis = redisStore({ client: createClient() });

function errorOf(setUp) {
  try {
    setUp();
  } catch (error) {
    return error;
  }
}

test.each([
  [undefined, /object of options/],
  ['5/min', /object of options/],
  [{}, /needs limits, tiers or a limiter/],
  [{ max: 5 }, /'max'.*Write limits/],
  [{ limits, keyGenerator() {} }, /Write key/],
  [{ limits, standardHeaders: true }, /Write headers/],
  [{ limits, skipSuccessfulRequests: true }, /Write count/],
  [{ limits: '5/month' }, /month/],
  [{ limiter, limits: '5/month' }, /month/],
  [{ limits, store: redis }, /name/],
  [{ limiter: {} }, /createLimiter/],
  [{ limiter: null }, /createLimiter/],
  [{ limiter, store: memoryStore() }, /store cannot go with limiter/],
  [{ limits, key: 'global' }, /key must be a function/],
  [{ limits, skip: true }, /skip must be a function/],
  [{ limits, onLimited: 'Slow down' }, /onLimited must be a function/],
  [{ limits, address: 'x-real-ip' }, /address must be a function/],
  [{ limits, cost: -1 }, /cost must be a whole number/],
  [{ limits, cost: { tokens: '5' } }, /cost.tokens must be a whole number/],
  [{ limits, tier: 'pro' }, /tier needs tiers/],
  [{ tiers: { pro: limits }, tier: 'por' }, /tier must be one of 'pro'/],
  [{ limiter, tier: 1 }, /tier must be/],
  [{ limits, count: 'failed' }, /count must be one of.*'failures'/],
  [{ limits, headers: true }, /headers must be one of 'draft-6'/],
  [{ limits, headers: ['draft-7', 'draft-8'] }, /same fields/],
  [{ limits, headers: ['draft-8', 'draft-6'] }, /same fields/],
  [{ limits, trustProxy: true }, /Write trustProxy: 1/],
  [{ limits, trustProxy: '1' }, /Write trustProxy: 1/],
  [{ limits, trustProxy: Infinity }, /trustProxy must be a whole number/],
  [{ limits, trustProxy: ['10.0.0.0/33'] }, /10.0.0.0\/33/],
  [{ limits, trustProxy: ['10.0.0.0/'] }, /10.0.0.0\//],
  [{ limits, ipv6Subnet: 129 }, /ipv6Subnet must be a whole number/],
  [{ limits, holdAfterDisconnect: true }, /holdAfterDisconnect.*must be a duration/],
  [{ limits, holdAfterDisconnect: Infinity }, /holdAfterDisconnect.*must be from/],
  [{ limits, hook: 'preHandler' }, /no option 'hook'/],
  [{ rules: [] }, /rules must be a list/],
  [{ rules: { limits } }, /rules must be a list/],
  [{ rules: ['5/min'] }, /A rule takes an object/],
  [{ rules: [{ limits, count: 'failures' }] }, /A rule has no option 'count'/],
  [{ rules: [{ limits }], key() {} }, /key cannot go beside rules/],
  [{ rules: [{ limits }, { limits, name: 'api', store: redis }] }, /share a store/],
])('refuses bad options at set-up, case %#', (options, message) => {
  const error = errorOf(() => rateLimit(options));
  expect(error).toBeInstanceOf(HeadgateError);
  expect(error).toMatchObject({ code: 'INVALID_CONFIG', message: expect.stringMatching(message) });
});

test('keeps a key that was given as a value out of the message', () => {
  expect(errorOf(() => rateLimit({ limits, key: 'sk-secret' })).message).not.toContain('sk-secret');
});

test('refuses the options in place of the handler', () => {
  expect(() => withRateLimit({ limits }, () => {})).toThrow(/handler must be a function/);
});

test.each([
  ['express', rateLimit],
  ['koa', forKoa.rateLimit],
  ['hono', forHono.rateLimit],
  ['node', forNode.rateLimit],
  ['web', (options) => withRateLimit(() => new Response(), options)],
])('%s shows its limiter', (_name, create) => {
  expect(create({ limiter }).limiter).toBe(limiter);
  expect(create({ rules: [{ limiter }, { limits }] }).limiter).toBe(limiter);
  expect(create({ name: 'api', limits }).limiter.name).toBe('api');
});
