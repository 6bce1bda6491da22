// Runs the configs of examples/proxies as they are, but for their ports.
import { spawn } from 'node:child_process';
import { once } from 'node:events';
import { chmodSync, mkdtempSync, readFileSync, rmSync, writeFileSync } from 'node:fs';
import { connect } from 'node:net';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { ROOT } from '../../scripts/setup/run.js';
import { freePort, tieToThisProcess } from '../support/redis-server.js';
import { until } from '../support/until.js';

export const EXAMPLES = join(ROOT, 'examples/proxies');

const PROXIES = {
  // With no master, one signal ends all of it.
  nginx: { files: ['nginx.conf'], args: ['-p', '.', '-e', 'stderr', '-c', 'nginx.conf', '-g', 'master_process off;'] },
  caddy: { files: ['Caddyfile'], args: ['run'] },
  traefik: { files: ['traefik.yaml', 'traefik-routes.yaml'], args: ['--configFile', 'traefik.yaml'] },
};

/** On a busy machine a stall would pass for an outage, so only the test of a stall has the examples' own 200 ms. */
export const patient = (config) => config.replaceAll('200ms', '20s');

async function launch(program, args, port, files = {}) {
  const folder = mkdtempSync(join(tmpdir(), `headgate-${program}-`));
  chmodSync(folder, 0o755);
  for (const [name, text] of Object.entries(files)) writeFileSync(join(folder, name), text);
  const env = { ...process.env, XDG_DATA_HOME: folder, XDG_CONFIG_HOME: folder };
  const child = spawn(program, args, { cwd: folder, env });
  const server = { url: `http://127.0.0.1:${port}`, port, log: '' };
  await once(child, 'spawn').catch((cause) => {
    throw new Error(`Could not run ${program}. Install it, or run: npm run test:servers -- proxies`, { cause });
  });
  tieToThisProcess(child, folder);
  for (const stream of [child.stdout, child.stderr]) {
    stream.on('data', (chunk) => {
      server.log = (server.log + chunk).slice(-20_000);
    });
  }
  const closed = once(child, 'close');
  server.stop = async () => {
    child.kill('SIGKILL');
    await closed;
    rmSync(folder, { recursive: true, force: true });
  };
  await until(`${program} listens`, () => child.exitCode ?? once(connect(port, '127.0.0.1').end().resume(), 'connect'));
  if (child.exitCode !== null) throw new Error(`${program} ended:\n${server.log}`);
  return server;
}

export async function startApp() {
  const port = await freePort();
  return launch('python3', [join(EXAMPLES, 'app.py'), `${port}`], port);
}

/** `edit` may change the text of each config file. */
export async function startProxy(name, { servicePort, appPort, edit = (text) => text }) {
  const ports = { 8000: await freePort(), 8081: await freePort(), 8080: servicePort, 3000: appPort };
  const textOf = (file) =>
    edit(readFileSync(join(EXAMPLES, file), 'utf8')).replace(/(?<=:)(8000|8080|8081|3000)\b/g, (port) => ports[port]);
  const { files, args } = PROXIES[name];
  return launch(name, args, ports[8000], Object.fromEntries(files.map((file) => [file, textOf(file)])));
}
