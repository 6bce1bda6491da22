// Compiled by types.check.js, never run.
import { Redis as Upstash } from '@upstash/redis';
import { Redis as UpstashOnWorkers } from '@upstash/redis/cloudflare';
import { Batch, GlideClient, GlideClusterClient } from '@valkey/valkey-glide';
import { redisStore } from 'headgate/redis';
import * as ioredis6 from 'ioredis';
import * as ioredis5 from 'ioredis5';
import * as iovalkey from 'iovalkey';
import * as redis6 from 'redis';
import * as redis4 from 'redis4';
import * as redis5 from 'redis5';

const sentinel = { name: 'main', sentinelRootNodes: [] };

redisStore({ client: new ioredis6.Redis() });
redisStore({ client: new ioredis6.Redis({ sentinels: [], name: 'main' }) });
redisStore({ client: new ioredis6.Cluster([]) });
redisStore({ client: new ioredis5.Redis() });
redisStore({ client: new ioredis5.Cluster([]) });
redisStore({ client: new iovalkey.Redis() });
redisStore({ client: new iovalkey.Cluster([]) });
redisStore({ client: redis6.createClient() });
redisStore({ client: await redis6.createClient({ RESP: 2 }).connect() });
redisStore({ client: redis6.createClient().withTypeMapping({ [redis6.RESP_TYPES.BLOB_STRING]: Buffer }) });
redisStore({ client: redis6.createClientPool() });
redisStore({ client: redis6.createCluster({ rootNodes: [] }) });
redisStore({ client: redis6.createSentinel(sentinel) });
redisStore({ client: redis5.createClient() });
redisStore({ client: redis5.createClientPool() });
redisStore({ client: redis5.createCluster({ rootNodes: [] }) });
redisStore({ client: redis5.createSentinel(sentinel) });
redisStore({ client: redis4.createClient() });
redisStore({ client: redis4.createCluster({ rootNodes: [] }) });
redisStore({ client: await GlideClient.createClient({ addresses: [] }) });
redisStore({ client: await GlideClusterClient.createClient({ addresses: [] }) });
redisStore({ client: Upstash.fromEnv() });
redisStore({ client: UpstashOnWorkers.fromEnv() });

// @ts-expect-error A URL is not a client.
redisStore({ client: 'redis://localhost' });
// @ts-expect-error Nor are its options.
redisStore({ client: { host: 'localhost' } });
// @ts-expect-error The promise was not awaited.
redisStore({ client: redis6.createClient().connect() });
// @ts-expect-error The class is not an instance.
redisStore({ client: ioredis6.Redis });
// @ts-expect-error A pipeline runs nothing.
redisStore({ client: new ioredis6.Redis().pipeline() });
// @ts-expect-error
redisStore({ client: redis6.createClient().multi() });
// @ts-expect-error
redisStore({ client: Upstash.fromEnv().pipeline() });
// @ts-expect-error
redisStore({ client: new Batch(false) });
// @ts-expect-error The legacy form takes callbacks.
redisStore({ client: redis6.createClient().legacy() });
