import { once } from 'node:events';
import { startUpstashBridge } from './upstash-bridge.js';

// Packages are loaded on first use, so that a test pays only for the clients it connects.

const ignore = () => {};

function ioredisForms(label, packageName) {
  function form(suffix, topology, make) {
    async function create(server, options = {}) {
      const client = make(await import(packageName), server, options).on('error', ignore);
      return { client, close: async () => client.disconnect() };
    }
    async function connect(server, options = {}) {
      const made = await create(server, options);
      if (!options.lazyConnect) await once(made.client, 'ready');
      return made;
    }
    return { name: label + suffix, topology, create, connect };
  }
  return [
    form('', 'standalone', ({ Redis }, { host, port }, options) => new Redis({ host, port, ...options })),
    form(' Cluster', 'cluster', ({ Cluster }, { host, port }, options) => new Cluster([{ host, port }], options)),
    form(
      ' Sentinel',
      'sentinel',
      ({ Redis }, { host, port, name }, options) => new Redis({ sentinels: [{ host, port }], name, ...options }),
    ),
  ];
}

function nodeRedisForms(version, packageName) {
  function form(suffix, topology, make) {
    async function create(server, options = {}) {
      const client = make(await import(packageName), server, options).on('error', ignore);
      return { client, close: async () => (version === 4 ? client.disconnect() : client.destroy()) };
    }
    async function connect(server, options = {}) {
      const made = await create(server, options);
      await made.client.connect();
      return made;
    }
    return { name: `node-redis ${version}${suffix}`, topology, create, connect };
  }
  const forms = [
    form('', 'standalone', (redis, { url }, options) => redis.createClient({ url, ...options })),
    form(' Cluster', 'cluster', (redis, { url }, options) => redis.createCluster({ rootNodes: [{ url }], ...options })),
  ];
  if (version === 4) return forms;
  return [
    ...forms,
    form(' pool', 'standalone', (redis, { url }, options) => redis.createClientPool({ url, ...options })),
    form(' Sentinel', 'sentinel', (redis, { host, port, name }, options) =>
      redis.createSentinel({ name, sentinelRootNodes: [{ host, port }], ...options }),
    ),
  ];
}

function glideForm(name, topology, className) {
  return {
    name,
    topology,
    async connect({ host, port }, options = {}) {
      const glide = await import('@valkey/valkey-glide');
      glide.Logger.setLoggerConfig('off');
      const client = await glide[className].createClient({ addresses: [{ host, port }], ...options });
      return { client, close: async () => client.close() };
    },
  };
}

const upstashForm = {
  name: 'Upstash',
  topology: 'standalone',
  async connect(server, options = {}) {
    const { Redis } = await import('@upstash/redis');
    const { url, token, stop } = await startUpstashBridge(server);
    return { client: new Redis({ url, token, ...options }), close: stop };
  },
};

/**
 * Every supported form of client. `connect(server, options?)` takes what `startRedis`, `startCluster` or
 * `startSentinel` gave, as `topology` says, and resolves to `{ client, close }`. Options are the client's defaults.
 * The forms of ioredis, iovalkey and node-redis also have `create`, which gives a client that is not yet connected.
 */
export const clients = [
  ...ioredisForms('ioredis 6', 'ioredis'),
  ...ioredisForms('ioredis 5', 'ioredis5'),
  ...ioredisForms('iovalkey', 'iovalkey'),
  ...nodeRedisForms(6, 'redis'),
  ...nodeRedisForms(5, 'redis5'),
  ...nodeRedisForms(4, 'redis4'),
  glideForm('Glide', 'standalone', 'GlideClient'),
  glideForm('Glide Cluster', 'cluster', 'GlideClusterClient'),
  upstashForm,
];

export function clientNamed(name) {
  const form = clients.find((candidate) => candidate.name === name);
  if (!form) throw new Error(`No client is named ${name}. There are: ${clients.map((each) => each.name).join(', ')}.`);
  return form;
}
