import { spawn } from 'node:child_process';
import { once } from 'node:events';
import { mkdtempSync, rmSync, writeFileSync } from 'node:fs';
import { connect } from 'node:net';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { ensureProgram } from '../../scripts/setup/programs.js';
import { freePort, tieToThisProcess } from './redis-server.js';
import { until } from './until.js';

const HOST = '127.0.0.1';

/** Starts twemproxy in front of `servers`. `settings` are the lines of its pool, bar the addresses. */
export async function startTwemproxy(servers, settings) {
  ensureProgram('nutcracker');
  const [port, statsPort] = [await freePort(), await freePort()];
  const dir = mkdtempSync(join(tmpdir(), 'headgate-twemproxy-'));
  // A server's name, not its random port, then decides which keys it gets.
  const members = servers.map((server, index) => `  - ${HOST}:${server.port}:1 server${index}`);
  const pool = [`listen: ${HOST}:${port}`, ...settings, 'servers:', ...members];
  writeFileSync(join(dir, 'pool.yml'), `limits:\n${pool.map((line) => `  ${line}\n`).join('')}`);
  const args = ['-c', 'pool.yml', '-a', HOST, '-s', String(statsPort), '-o', 'log', '-p', 'pid'];
  const child = spawn('nutcracker', args, { cwd: dir, stdio: ['ignore', 'ignore', 'inherit'] });
  tieToThisProcess(child, dir);
  await until('twemproxy listens', async () => {
    const socket = connect(port, HOST);
    await once(socket, 'connect');
    return socket.destroy();
  });
  async function stop() {
    if (child.kill('SIGKILL')) await once(child, 'exit');
    rmSync(dir, { recursive: true, force: true });
  }
  return { host: HOST, port, url: `redis://${HOST}:${port}`, stop };
}
