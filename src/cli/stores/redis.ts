// Makes a Redis client from a location, with whichever package is installed.
import { isIP } from 'node:net';
import { sleep } from '../../runtime.ts';
import { redisStore } from '../../stores/redis/index.ts';
import { Failure } from '../command.ts';
import { type Client, type ErrorListener, loadPackage, type Package } from './client.ts';
import type { Host, RedisLocation } from './location.ts';

type Connect = (redis: Package, location: RedisLocation, onError: ErrorListener) => Promise<[Package, () => unknown]>;

const CLIENTS = {
  ioredis: connectIoredis,
  iovalkey: connectIoredis,
  redis: connectNodeRedis,
  '@valkey/valkey-glide': connectGlide,
} satisfies Record<string, Connect>;

/** The clients' own pauses grow to seconds, and would draw an outage out. */
const RETRY_AFTER_MS = 250;
/** Glide's own time-out must not come before the store's. */
const GLIDE_TIMEOUT_MS = 60_000;

export async function connectRedis(location: RedisLocation, cwd: string, onError: ErrorListener): Promise<Client> {
  const all = Object.keys(CLIENTS) as (keyof typeof CLIENTS)[];
  const names = all.filter((name) => location.topology !== 'sentinel' || CLIENTS[name] !== connectGlide);
  const [name, redis] = loadPackage(names, cwd);
  const [client, close] = await CLIENTS[name](redis, location, onError);
  return { makeStore: ({ createTable, ...options }) => redisStore({ client, ...options }), close };
}

/** Hosted servers route by the name in the handshake. A Cluster's other nodes have names of their own. */
function serverName({ topology, hosts: [{ host }] }: RedisLocation): { servername?: string } {
  return topology === 'standalone' && isIP(host) === 0 ? { servername: host } : {};
}

async function connectIoredis(redis: Package, location: RedisLocation, onError: ErrorListener): ReturnType<Connect> {
  const { topology, hosts, login, sentinelLogin, hasTls } = location;
  const Redis = redis.default ?? redis;
  const retry = (): number => RETRY_AFTER_MS;
  const node = { ...login, ...(hasTls && { tls: serverName(location) }) };
  const sentinel = {
    sentinels: hosts,
    name: location.masterName,
    sentinelUsername: sentinelLogin.username,
    sentinelPassword: sentinelLogin.password,
    sentinelRetryStrategy: retry,
    ...(hasTls && { enableTLSForSentinelMode: true, sentinelTLS: {} }),
  };
  const place = topology === 'sentinel' ? sentinel : hosts[0];
  const client =
    topology === 'cluster'
      ? new redis.Cluster(hosts, {
          redisOptions: node,
          clusterRetryStrategy: retry,
          // A certificate is for a name, which the client would otherwise replace with its address.
          ...(hasTls && { dnsLookup: (host: string, done: (error: null, host: string) => void) => done(null, host) }),
        })
      : new Redis({ ...place, ...node, db: location.database, retryStrategy: retry });
  client.on('error', (error: Error & { lastNodeError?: Error }) => {
    if (!('lastNodeError' in error)) onError(error);
  });
  client.on('node error', onError);
  return [client, () => client.disconnect()];
}

async function connectNodeRedis(redis: Package, location: RedisLocation, onError: ErrorListener): ReturnType<Connect> {
  const client = createNodeRedis(redis, location).on('error', onError);
  let isClosed = false;
  // A Cluster or Sentinel client gives up if its first connection fails.
  async function connect(): Promise<void> {
    while (!isClosed) {
      try {
        return void (await client.connect());
      } catch (error) {
        onError(error as Error);
        await sleep(RETRY_AFTER_MS);
      }
    }
  }
  void connect();
  function close(): unknown {
    isClosed = true;
    return client.destroy ? client.destroy() : client.disconnect();
  }
  return [client, close];
}

function createNodeRedis(redis: Package, location: RedisLocation): Package {
  const { topology, hosts, login, database } = location;
  const tls = location.hasTls && { tls: true, ...serverName(location) };
  const reconnecting = { ...tls, reconnectStrategy: () => RETRY_AFTER_MS };
  if (topology === 'standalone') {
    return redis.createClient({ ...login, database, socket: { ...hosts[0], ...reconnecting } });
  }
  if (topology === 'cluster') {
    const rootNodes = hosts.map((host: Host) => ({ socket: { ...host } }));
    return redis.createCluster({ rootNodes, defaults: { ...login, socket: reconnecting } });
  }
  if (redis.createSentinel === undefined) {
    throw new Failure(
      'Sentinels need version 5 or later of the redis package. Upgrade it, or run: npm install ioredis',
    );
  }
  return redis.createSentinel({
    name: location.masterName,
    sentinelRootNodes: [...hosts],
    nodeClientOptions: { ...login, database, socket: { ...tls } },
    sentinelClientOptions: { ...location.sentinelLogin, socket: { ...tls } },
    passthroughClientErrorEvents: true,
  });
}

async function connectGlide(glide: Package, location: RedisLocation): ReturnType<Connect> {
  const { topology, hosts, login, database } = location;
  glide.Logger.setLoggerConfig('off');
  const client = await (topology === 'cluster' ? glide.GlideClusterClient : glide.GlideClient).createClient({
    addresses: hosts,
    useTLS: location.hasTls,
    requestTimeout: GLIDE_TIMEOUT_MS,
    lazyConnect: true,
    ...(login.password !== undefined && { credentials: login }),
    ...(database !== 0 && { databaseId: database }),
  });
  return [client, () => client.close()];
}
