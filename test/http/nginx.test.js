import { spawn, spawnSync } from 'node:child_process';
import { once } from 'node:events';
import { mkdtempSync, rmSync, writeFileSync } from 'node:fs';
import { connect } from 'node:net';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { expect, onTestFinished, test } from 'vitest';
import { freePort } from '../support/redis-server.js';
import { until } from '../support/until.js';
import { ADAPTERS } from './support/adapters.js';
import { statuses } from './support/client.js';
import { kitFor } from './support/kit.js';

async function startNginx(upstream) {
  if (spawnSync('nginx', ['-v']).error) {
    throw new Error('nginx is not on the PATH. Run `npm test`, `sudo apt-get install nginx` or `brew install nginx`.');
  }
  const [port, dir] = [await freePort(), mkdtempSync(join(tmpdir(), 'headgate-nginx-'))];
  const tempPaths = ['client_body', 'proxy', 'fastcgi', 'uwsgi', 'scgi'].map((use) => `${use}_temp_path ${use};`);
  writeFileSync(
    join(dir, 'nginx.conf'),
    `daemon off; master_process off; pid nginx.pid; error_log stderr; events {}
    http {
      access_log off; ${tempPaths.join(' ')}
      server {
        listen 127.0.0.1:${port};
        location / { proxy_pass ${upstream}; proxy_set_header X-Forwarded-For $proxy_add_x_forwarded_for; }
      }
    }`,
  );
  const nginx = spawn('nginx', ['-p', dir, '-c', 'nginx.conf', '-e', 'stderr'], { stdio: 'inherit' });
  onTestFinished(async () => {
    if (nginx.kill('SIGKILL')) await once(nginx, 'exit');
    rmSync(dir, { recursive: true });
  });
  await until('nginx listens', () => once(connect(port, '127.0.0.1').end().resume(), 'connect'));
  return `http://127.0.0.1:${port}`;
}

/** Each client needs a loopback address of its own, apart from the proxy's. */
const from = (localAddress, url, headerSets) =>
  statuses(url, headerSets, { localAddress }).catch((cause) => {
    if (cause.code !== 'EADDRNOTAVAIL') throw cause;
    throw new Error(`This test sends from ${localAddress}. On macOS, run: sudo ifconfig lo0 alias ${localAddress}`);
  });

test.each(Object.keys(ADAPTERS))('%s tells clients apart behind nginx, whatever they forge', async (name) => {
  const app = await kitFor(ADAPTERS[name]).start({ limits: '1/hour' }, { behindProxy: true });
  const url = await startNginx(app.url);
  const forgeries = [
    { 'x-forwarded-for': '127.0.0.3' },
    { 'x-forwarded-for': ['192.0.2.1', 'junk'] },
    { forwarded: 'for=192.0.2.2', 'x-real-ip': '192.0.2.3' },
  ];
  expect(await from('127.0.0.2', url, [{}, ...forgeries])).toEqual([200, 429, 429, 429]);
  expect(await from('127.0.0.3', url, [{}, {}])).toEqual([200, 429]);
});
