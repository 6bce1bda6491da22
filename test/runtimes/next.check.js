import { execFile } from 'node:child_process';
import { cpSync, mkdirSync, rmSync, symlinkSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { promisify } from 'node:util';
import { afterAll, beforeAll, describe, expect, onTestFinished, test } from 'vitest';
import { ROOT } from '../../scripts/setup/run.js';
import { startRedis } from '../support/redis-server.js';
import { startUpstashBridge } from '../support/upstash-bridge.js';
import { environmentFor, startRuntime } from './runtimes.js';
import { runtimeSuite } from './suite.js';

const BUILD_TIMEOUT_MS = 400_000;
const FOLDER = join(ROOT, 'test/runtimes/next');
const NEXT = join(FOLDER, 'node_modules/next/dist/bin/next');
// Inside the checkout, where it finds Next.js and the app's other packages.
const PROJECT = join(FOLDER, 'dist');

/** headgate is linked in as a workspace's package is, since the build keeps quiet about what lies in node_modules. */
function layOutProject() {
  rmSync(PROJECT, { recursive: true, force: true });
  mkdirSync(join(PROJECT, 'node_modules'), { recursive: true });
  cpSync(join(FOLDER, 'site'), PROJECT, { recursive: true });
  cpSync(join(ROOT, 'test/runtimes/app.js'), join(PROJECT, 'app.js'));
  for (const part of ['package.json', 'dist']) {
    cpSync(join(ROOT, part), join(PROJECT, 'packages/headgate', part), { recursive: true });
  }
  symlinkSync(join(PROJECT, 'packages/headgate'), join(PROJECT, 'node_modules/headgate'), 'junction');
  writeFileSync(join(PROJECT, 'next.config.js'), `export default ${JSON.stringify({ outputFileTracingRoot: ROOT })};`);
}

async function build() {
  layOutProject();
  // The build loads each route, but makes no call.
  const env = environmentFor({ url: 'http://127.0.0.1:1', token: 'unused' });
  const { stdout, stderr } = await promisify(execFile)(process.execPath, [NEXT, 'build'], {
    cwd: PROJECT,
    env,
  });
  return stdout + stderr;
}

const serve = ({ port }) => [process.execPath, NEXT, 'start', PROJECT, '--hostname', '127.0.0.1', '--port', `${port}`];

afterAll(() => rmSync(PROJECT, { recursive: true, force: true }));

describe('a Next.js build', () => {
  let buildOutput;
  beforeAll(async () => {
    buildOutput = await build();
  }, BUILD_TIMEOUT_MS);

  test('flags nothing in headgate', () => {
    expect(buildOutput).toContain('Compiled successfully');
    expect(buildOutput).not.toMatch(/packages\/headgate|Node\.js (API|module)/);
  });

  test('has a route on each runtime, and middleware that lets exactly the limit through', async () => {
    const redis = await startRedis();
    onTestFinished(redis.stop);
    const bridge = await startUpstashBridge(redis);
    onTestFinished(bridge.stop);
    const { url, stop } = await startRuntime(serve, bridge);
    onTestFinished(stop);
    const get = (path) => fetch(url + path, { signal: AbortSignal.timeout(20_000) });

    for (const runtime of ['edge', 'nodejs']) expect(await (await get(`/${runtime}/runtime`)).text()).toBe(runtime);
    const responses = await Promise.all(Array.from({ length: 20 }, () => get('/guarded')));
    expect(responses.map(({ status }) => status).sort()).toEqual([...Array(5).fill(200), ...Array(15).fill(429)]);
  });

  describe.each(['edge', 'nodejs'])('on the %s runtime', (runtime) => runtimeSuite(serve, `/${runtime}`));
});
