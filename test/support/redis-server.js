import { spawn } from 'node:child_process';
import { randomInt } from 'node:crypto';
import { createSocket } from 'node:dgram';
import { once } from 'node:events';
import { mkdtempSync, rmSync, writeFileSync } from 'node:fs';
import { createServer } from 'node:net';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import Redis from 'ioredis5';
import { until } from './until.js';

const HOST = '127.0.0.1';
const SLOTS = 16_384;
const CLUSTER_BUS_OFFSET = 10_000;

/**
 * A loopback port that is this process's until it ends. It lies below the range that outgoing connections use, and
 * the UDP port of the same number is held as a lock, so no parallel test takes it while its server is down.
 */
export async function freePort() {
  for (let attempt = 0; attempt < 100; attempt++) {
    const port = randomInt(12_000, 22_000);
    const lock = createSocket('udp4').unref();
    const isLocked = await succeeds(lock.bind(port, HOST));
    if (isLocked && (await canListen(port)) && (await canListen(port + CLUSTER_BUS_OFFSET))) return port;
    lock.close();
  }
  throw new Error('Found no free port on 127.0.0.1.');
}

function succeeds(socket) {
  return once(socket, 'listening').then(
    () => true,
    () => false,
  );
}

async function canListen(port) {
  const server = createServer();
  if (!(await succeeds(server.listen(port, HOST)))) return false;
  await once(server.close(), 'close');
  return true;
}

/** Kills `child` if this process dies first, even by SIGKILL: that closes the pipe which the shell is reading. */
export function tieToThisProcess(child, dir) {
  const watchdog = spawn('sh', ['-c', 'read _; kill -9 "$0"; rm -rf "$1"', String(child.pid), dir], {
    detached: true,
    stdio: ['pipe', 'ignore', 'ignore'],
  });
  child.once('exit', () => watchdog.kill('SIGKILL'));
}

/** Resolves once this very process says that it listens; a ping might be answered by another. */
function launch(binary, args, dir) {
  return new Promise((resolve, reject) => {
    const child = spawn(binary, args, { cwd: dir, stdio: ['ignore', 'pipe', 'pipe'] });
    let log = '';
    const read = (chunk) => {
      log = (log + chunk).slice(-4000);
      if (/Ready to accept connections|\+monitor master/i.test(log)) resolve(child);
    };
    child.stdout.on('data', read);
    child.stderr.on('data', read);
    child.once('close', () => reject(new Error(`${binary} ended before it was ready:\n${log}`)));
    child.once('error', (cause) => {
      const how = '`apt install redis-server` or `brew install redis`, or set HEADGATE_REDIS_SERVER to its path';
      reject(new Error(`Could not run ${binary}. Install it with ${how}.`, { cause }));
    });
    if (child.pid) tieToThisProcess(child, dir);
  });
}

async function sendOnce(port, password, [name, ...args]) {
  const options = { lazyConnect: true, retryStrategy: null, enableReadyCheck: false, disableClientInfo: true };
  const client = new Redis({ host: HOST, port, password, ...options }).on('error', () => {});
  try {
    await client.connect();
    return await client.call(name, ...args);
  } finally {
    client.disconnect();
  }
}

/**
 * Starts a Redis that saves nothing. `args` are more command-line arguments, and `config` the text of a config file.
 * `command(...)` runs one command on a connection of its own, so it works across restarts.
 */
export async function startRedis({ args = [], config = '', port, password, binary } = {}) {
  binary ??= process.env.HEADGATE_REDIS_SERVER || 'redis-server';
  port ??= await freePort();
  const dir = mkdtempSync(join(tmpdir(), 'headgate-redis-'));
  const file = join(dir, 'redis.conf');
  const storage = args.includes('--sentinel') ? '' : 'save ""\nrepl-diskless-sync-delay 0\n';
  const auth = password ? `requirepass ${password}\n` : '';
  writeFileSync(file, `bind ${HOST}\nport ${port}\n${storage}${auth}${config}\n`);

  let child;
  const server = {
    host: HOST,
    port,
    url: `redis://${HOST}:${port}`,
    get pid() {
      return child.pid;
    },
    command: (...command) => sendOnce(port, password, command),
    freeze: () => void child.kill('SIGSTOP'),
    thaw: () => void child.kill('SIGCONT'),
    async kill() {
      if (child?.kill('SIGKILL')) await once(child, 'exit');
    },
    /** Comes back on the same port with no data, whether or not it was running. */
    async restart() {
      await server.kill();
      rmSync(join(dir, 'dump.rdb'), { force: true });
      child = await launch(binary, [file, ...args.map(String)], dir);
    },
    async stop() {
      await server.kill();
      rmSync(dir, { recursive: true, force: true });
    },
  };
  await orStop([server], server.restart);
  return server;
}

const stopAll = async (servers) => void (await Promise.all(servers.map((server) => server.stop())));

async function orStop(servers, setUp) {
  try {
    await setUp();
  } catch (error) {
    await stopAll(servers);
    throw error;
  }
}

/** Starts three masters that share the slots evenly. The others go on serving when one is down. */
export async function startCluster({ args = [], binary } = {}) {
  const nodes = [];
  const config = 'cluster-enabled yes\ncluster-require-full-coverage no';
  await orStop(nodes, async () => {
    for (let index = 0; index < 3; index++) {
      const node = await startRedis({ args, config, binary });
      nodes.push(node);
      node.id = await node.command('CLUSTER', 'MYID');
      const slots = Array.from({ length: SLOTS }, (_, slot) => slot);
      await node.command('CLUSTER', 'ADDSLOTS', ...slots.filter((slot) => Math.floor((slot * 3) / SLOTS) === index));
      await node.command('CLUSTER', 'SET-CONFIG-EPOCH', index + 1);
      for (const other of nodes.slice(0, -1)) await node.command('CLUSTER', 'MEET', HOST, other.port);
    }
    await untilFormed(nodes);
  });

  const slotOf = (key) => nodes[0].command('CLUSTER', 'KEYSLOT', key);
  async function ownerOf(slot) {
    const ranges = await nodes[0].command('CLUSTER', 'SLOTS');
    const [, , [, port]] = ranges.find(([first, last]) => first <= slot && slot <= last);
    return nodes.find((node) => node.port === port);
  }
  /** Leaves the slot migrating to the next node, with ways to move some of its keys. `finish()` moves the rest. */
  async function beginMigration(slot) {
    const from = await ownerOf(slot);
    const to = nodes[(nodes.indexOf(from) + 1) % nodes.length];
    await to.command('CLUSTER', 'SETSLOT', slot, 'IMPORTING', from.id);
    await from.command('CLUSTER', 'SETSLOT', slot, 'MIGRATING', to.id);
    async function move(keys) {
      if (keys.length > 0) await from.command('MIGRATE', HOST, to.port, '', 0, 5000, 'KEYS', ...keys);
      return keys.length;
    }
    const moveKeys = async (count) => move(await from.command('CLUSTER', 'GETKEYSINSLOT', slot, count));
    const moveMatching = async (pattern) => move(await from.command('KEYS', pattern));
    async function finish() {
      while ((await moveKeys(500)) > 0);
      for (const node of new Set([to, from, ...nodes])) await node.command('CLUSTER', 'SETSLOT', slot, 'NODE', to.id);
    }
    return { from, to, moveKeys, moveMatching, finish };
  }

  const { port, url } = nodes[0];
  const ready = () => untilFormed(nodes);
  return { host: HOST, port, url, nodes, slotOf, ownerOf, beginMigration, ready, stop: () => stopAll(nodes) };
}

async function untilFormed(nodes) {
  const formed = new RegExp(`cluster_state:ok\\s+cluster_slots_assigned:${SLOTS}`);
  for (const node of nodes) {
    await until('the cluster has formed', async () => formed.test(await node.command('CLUSTER', 'INFO')));
  }
}

/** Starts a master, its replica and one Sentinel, which fails over by itself when the master is down. */
export async function startSentinel({ binary, downAfterMs = 1000 } = {}) {
  const name = 'main';
  const servers = [];
  await orStop(servers, async () => {
    const master = await startRedis({ binary });
    servers.push(master);
    const replica = await startRedis({ binary, args: ['--replicaof', HOST, master.port] });
    servers.push(replica);
    await until('the replica has synced', async () => /master_link_status:up/.test(await replica.command('INFO')));
    const config = [
      `sentinel monitor ${name} ${HOST} ${master.port} 1`,
      `sentinel down-after-milliseconds ${name} ${downAfterMs}`,
      `sentinel failover-timeout ${name} 3000`,
    ].join('\n');
    const sentinel = await startRedis({ binary, args: ['--sentinel'], config });
    servers.push(sentinel);
    await until('Sentinel knows the replica', async () => {
      const [fields] = await sentinel.command('SENTINEL', 'REPLICAS', name);
      return fields[fields.indexOf('master-link-status') + 1] === 'ok';
    });
  });
  const [master, replica, sentinel] = servers;
  return { host: HOST, port: sentinel.port, name, master, replica, sentinel, stop: () => stopAll(servers) };
}
