import { execFileSync, spawn } from 'node:child_process';
import { once } from 'node:events';
import { chownSync, existsSync, mkdirSync, mkdtempSync, renameSync, rmSync, writeFileSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import pg from 'pg';
import { HOME } from '../../scripts/setup/programs.js';
import { freePort, tieToThisProcess } from './redis-server.js';

const HOST = '127.0.0.1';
/** PostgreSQL and PgBouncer refuse to run as root, so root runs them as nobody. */
const USER = process.getuid() === 0 ? { uid: 65_534, gid: 65_534 } : {};

function makeFolder() {
  const folder = mkdtempSync(join(tmpdir(), 'headgate-postgres-'));
  if (USER.uid) chownSync(folder, USER.uid, USER.gid);
  return folder;
}

const notInstalled = (program, cause) =>
  new Error(`Could not run ${program}. \`npm test\` installs it, as does \`apt install postgresql pgbouncer\`.`, {
    cause,
  });

export function versionOfPostgres() {
  try {
    return /\d[\w.]*/.exec(execFileSync('postgres', ['--version'], { encoding: 'utf8' }))[0];
  } catch (cause) {
    throw notInstalled('postgres', cause);
  }
}

/** Makes `folder`/data. `initdb` takes seconds, so its work is kept and copied. */
function makeDataIn(folder) {
  const data = join(folder, 'data');
  const template = join(HOME, `postgres-${versionOfPostgres()}-data-of-${process.getuid()}`);
  if (existsSync(template)) return void execFileSync('cp', ['-Rp', template, data]);
  const args = ['--no-sync', '--auth=trust', '--username=postgres', '--encoding=UTF8', '--locale=C', data];
  execFileSync('initdb', args, { cwd: folder, stdio: 'pipe', ...USER });
  mkdirSync(HOME, { recursive: true });
  const copy = `${template}.${process.pid}`;
  execFileSync('cp', ['-Rp', data, copy]);
  try {
    renameSync(copy, template);
  } catch {
    // Another test file was quicker.
    rmSync(copy, { recursive: true });
  }
}

function launch(program, args, folder, readyPattern, onLog = () => {}) {
  return new Promise((resolve, reject) => {
    const child = spawn(program, args, { cwd: folder, stdio: ['ignore', 'ignore', 'pipe'], ...USER });
    let log = '';
    child.stderr.on('data', (chunk) => {
      onLog(String(chunk));
      log = (log + chunk).slice(-4000);
      if (readyPattern.test(log)) resolve(child);
    });
    child.once('close', () => reject(new Error(`${program} ended before it was ready:\n${log}`)));
    child.once('error', (cause) => reject(notInstalled(program, cause)));
    if (child.pid) tieToThisProcess(child, folder);
  });
}

/** Each connection is a process of its own, and outside the server's process group. */
function signalWithChildren(child, signal) {
  // First, so that it starts no more.
  child.kill('SIGSTOP');
  const table = execFileSync('ps', ['-A', '-o', 'pid=,ppid='], { encoding: 'utf8' });
  for (const [, pid, parent] of table.matchAll(/(\d+) +(\d+)/g)) {
    try {
      if (Number(parent) === child.pid) process.kill(Number(pid), signal);
    } catch (error) {
      if (error.code !== 'ESRCH') throw error;
    }
  }
  child.kill(signal);
}

const isRunning = (child) => child !== undefined && child.exitCode === null && child.signalCode === null;

/** What `pg` and postgres.js connect to, as a superuser unless `user` names another. */
export const urlOf = ({ port }, user = 'postgres') => `postgres://${user}@${HOST}:${port}/postgres`;

/**
 * Starts an empty PostgreSQL, which does not wait for the disk unless `settings` say so.
 * `query(...)` gives the rows of one query on a connection of its own, so it works across restarts.
 */
export async function startPostgres(settings = {}) {
  const port = await freePort();
  const folder = makeFolder();
  makeDataIn(folder);
  const all = {
    listen_addresses: HOST,
    port,
    unix_socket_directories: '',
    dynamic_shared_memory_type: 'mmap',
    fsync: 'off',
    ...settings,
  };
  const args = ['-D', 'data', ...Object.entries(all).map(([name, value]) => `--${name}=${value}`)];
  let child;
  async function end(signal) {
    if (!isRunning(child)) return;
    // Its children hold the pipe too, so this waits for them all.
    const closed = once(child, 'close');
    signalWithChildren(child, signal === 'SIGKILL' ? signal : 'SIGCONT');
    child.kill(signal);
    await closed;
  }
  const server = {
    host: HOST,
    port,
    log: '',
    async query(text, values) {
      const client = new pg.Client(urlOf(server)).on('error', () => {});
      await client.connect();
      return (await client.query(text, values).finally(() => client.end())).rows;
    },
    freeze: () => signalWithChildren(child, 'SIGSTOP'),
    thaw: () => signalWithChildren(child, 'SIGCONT'),
    kill: () => end('SIGKILL'),
    /** Shuts down in order if it is running, and comes back on the same port with its data. */
    async restart() {
      await end('SIGINT');
      child = await launch('postgres', args, folder, /ready to accept connections/, (text) => {
        server.log += text;
      });
    },
    async stop() {
      await end('SIGQUIT');
      rmSync(folder, { recursive: true, force: true });
    },
  };
  await server.restart();
  return server;
}

/** Starts a PgBouncer in transaction mode, which hands its three server connections out in turn. */
export async function startPgBouncer(server) {
  const port = await freePort();
  const folder = makeFolder();
  const lines = [
    '[databases]',
    `postgres = host=${HOST} port=${server.port} user=postgres`,
    '[pgbouncer]',
    `listen_addr = ${HOST}`,
    `listen_port = ${port}`,
    'unix_socket_dir =',
    'auth_type = any',
    'pool_mode = transaction',
    'default_pool_size = 3',
    'server_round_robin = 1',
  ];
  writeFileSync(join(folder, 'pgbouncer.ini'), `${lines.join('\n')}\n`, { mode: 0o644 });
  const child = await launch('pgbouncer', ['pgbouncer.ini'], folder, /process up/);
  return {
    host: HOST,
    port,
    async stop() {
      if (child.kill('SIGKILL')) await once(child, 'exit');
      rmSync(folder, { recursive: true, force: true });
    },
  };
}
