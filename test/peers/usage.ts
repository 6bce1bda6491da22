// Compiled by types.check.js, against the types of the packages in oldest/.
import { metrics } from '@opentelemetry/api';
import { createLimiter } from 'headgate';
import * as otel from 'headgate/otel';
import { throttledFetch } from 'headgate/outbound';
import * as prometheus from 'headgate/prometheus';
import { redisStore } from 'headgate/redis';
import Redis, { Cluster } from 'ioredis';
import { Registry } from 'prom-client';
import { createClient, createCluster } from 'redis';

for (const client of [new Redis(), new Cluster([]), createClient(), createCluster({ rootNodes: [] })]) {
  redisStore({ client });
}

const limiter = createLimiter({ limits: { tokens: '10/s' } });
otel.instrument(limiter, metrics.getMeter('app'));
prometheus.instrument(limiter, new Registry());
// @ts-expect-error Not a registry.
prometheus.instrument(limiter, {});

throttledFetch(limiter, { cost: { tokens: 2 }, settle: async (response) => ({ tokens: response.status }) });
throttledFetch(limiter, { group: (request) => request.headers.get('x-tenant'), settle() {} });
// @ts-expect-error
throttledFetch(limiter, { settle: () => ({ token: 2 }) });
// @ts-expect-error A misspelt limit name.
throttledFetch(limiter, { cost: { token: 2 } });
// @ts-expect-error A misspelt option.
throttledFetch(limiter, { retry: 2 });
