import { execFile } from 'node:child_process';
import { copyFileSync, cpSync, mkdtempSync, readdirSync, readFileSync, rmSync, writeFileSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { basename, join } from 'node:path';
import { pathToFileURL } from 'node:url';
import { promisify } from 'node:util';
import { afterAll, beforeAll, describe, expect, onTestFinished, test } from 'vitest';
import { ROOT } from '../../scripts/setup/run.js';
import { spawnService } from '../service/support.js';
import { startRedis } from '../support/redis-server.js';

const INSTALL_TIMEOUT_MS = 300_000;
const scratch = mkdtempSync(join(tmpdir(), 'headgate-package-'));
const tool = (name) => join(ROOT, 'node_modules/.bin', name);
let redis;
let tarball;

/** Resolves to what the command printed, and rejects with it if the command fails. */
async function run(cwd, command, ...args) {
  // What npm and vitest set for this repository must not reach a user's project.
  const env = Object.fromEntries(
    Object.entries(process.env).filter(
      ([name]) => !/^npm_(package|lifecycle|config_local)|^NODE_(ENV|PATH)$/.test(name),
    ),
  );
  try {
    const { stdout, stderr } = await promisify(execFile)(command, args, { cwd, env: { ...env, REDIS_URL: redis.url } });
    return { stdout, stderr };
  } catch (error) {
    throw new Error(`${error.message}\n${error.stdout}`);
  }
}

const install = (project, ...args) =>
  run(project, 'npm', 'install', '--prefer-offline', '--no-audit', '--no-fund', ...args);

/** A project outside the checkout, with the programs of consumer/ and no packages. */
function emptyProject() {
  const project = mkdtempSync(join(scratch, 'project-'));
  cpSync(join(ROOT, 'test/package/consumer'), project, { recursive: true });
  writeFileSync(join(project, 'package.json'), '{ "private": true }');
  return project;
}

async function projectWith(source) {
  const project = emptyProject();
  const { packages } = JSON.parse(readFileSync(join(ROOT, 'package-lock.json'), 'utf8'));
  const others = ['ioredis', '@types/node'].map((name) => `${name}@${packages[`node_modules/${name}`].version}`);
  await install(project, source, ...others);
  return project;
}

/** The installed command, as npm links it, with the project's own ioredis and no PostgreSQL client. */
async function expectCommandToRun(project) {
  const bin = join(project, 'node_modules/.bin/headgate');
  const headgate = async (...args) => (await run(project, bin, ...args)).stdout;
  expect(await headgate('--version')).toBe(`${JSON.parse(readFileSync(join(ROOT, 'package.json'))).version}\n`);
  await headgate('init');
  const store = ['--store', redis.url, '--prefix', basename(project), '--timeout', '9s'];
  const service = await spawnService('headgate.yaml', store, { bin: [bin], cwd: project });
  onTestFinished(service.stop);
  expect((await service.check('POST /login', '192.0.2.1')).headers['ratelimit-remaining']).toBe('4');
  await headgate('block', 'login', '192.0.2.1', '1h', '--address', ...store);
  expect((await service.check('POST /login', '192.0.2.1')).status).toBe(429);

  const line = '192.0.2.1 - - [01/Jan/2026:00:00:00 +0000] "POST /login HTTP/1.1" 200 5 "-" "curl"\n';
  writeFileSync(join(project, 'access.log'), line.repeat(7));
  const replayed = await headgate('replay', 'access.log', '--policy', 'headgate.yaml', '--json');
  expect(JSON.parse(replayed)).toMatchObject({ allowed: 5, refused: 2 });
  await expect(headgate('list', 'login', '--store', `postgres://127.0.0.1:${redis.port}`)).rejects.toThrow(
    /none is installed.*npm install pg/,
  );
}

/** Each is older than headgate supports, or a prerelease, which a range such as `>=4` leaves out. */
const OLD_PEERS = [
  '@nestjs/common@9.4.3',
  '@nestjs/core@9.4.3',
  '@opentelemetry/api@1.0.4',
  'express@5.0.0-beta.3',
  'fastify@3.29.5',
  'hono@3.12.12',
  'ioredis@4.28.5',
  'koa@1.7.0',
  'prom-client@12.0.0',
  'redis@3.1.2',
];

/** A repository of the checkout as it is now, uncommitted changes included and ignored files left out. */
async function gitUrl() {
  const repository = join(scratch, 'headgate.git');
  await run(scratch, 'git', 'init', '--quiet', '--bare', repository);
  const settings = ['user.name=test', 'user.email=test@localhost', 'commit.gpgsign=false'].flatMap((one) => [
    '-c',
    one,
  ]);
  const git = (...args) => run(ROOT, 'git', `--git-dir=${repository}`, `--work-tree=${ROOT}`, ...settings, ...args);
  await git('add', '.');
  await git('commit', '--quiet', '--message', 'Snapshot');
  return `git+${pathToFileURL(repository)}`;
}

beforeAll(async () => {
  redis = await startRedis();
  await run(ROOT, 'npm', 'pack', '--pack-destination', scratch);
  tarball = join(
    scratch,
    readdirSync(scratch).find((file) => file.endsWith('.tgz')),
  );
});

afterAll(async () => {
  await redis?.stop();
  rmSync(scratch, { recursive: true, force: true });
});

describe('the packed file', () => {
  let project;
  beforeAll(async () => {
    project = await projectWith(tarball);
  }, INSTALL_TIMEOUT_MS);

  test('holds the build, the licence and the README, and nothing else', () => {
    const installed = join(project, 'node_modules/headgate');
    expect(readdirSync(installed).sort()).toEqual([
      'LICENSE',
      'README.md',
      'dist',
      'package.json',
      'policy.schema.json',
    ]);
    expect(readdirSync(join(installed, 'dist')).filter((file) => !/\.(c?js|d\.c?ts)$/.test(file))).toEqual([]);
  });

  test('passes publint', async () => {
    expect((await run(scratch, tool('publint'), 'run', tarball, '--strict', '--level', 'warning')).stdout).toContain(
      'All good',
    );
  });

  test('passes arethetypeswrong', async () => {
    expect((await run(scratch, tool('attw'), tarball, '--no-definitely-typed')).stdout).toContain('No problems found');
  });

  test('gives import and require one copy, which runs on each store and prints no warning', async () => {
    expect(await run(project, process.execPath, 'main.mjs')).toEqual({ stdout: 'one copy\n', stderr: '' });
  });

  test('has a command that runs', () => expectCommandToRun(project));

  test('works with its ES module and CommonJS builds mixed', async () => {
    const output = await run(project, process.execPath, '--no-experimental-require-module', 'main.mjs');
    expect(output).toEqual({ stdout: 'two copies\n', stderr: '' });
  });

  test("runs under Jest's CommonJS loader", async () => {
    const jest = join(ROOT, 'test/runtimes/engines/node_modules/.bin/jest');
    const { stdout } = await run(project, jest, '--json', '--runInBand', '--no-watchman', '--cacheDirectory', scratch);
    expect(JSON.parse(stdout)).toMatchObject({ numPassedTests: 2, success: true });
  });

  test.each([
    ['nodenext', ['types.mts', 'types.cts'], ['--module', 'nodenext']],
    ['bundler', ['types.ts'], ['--module', 'preserve']],
    ['node10', ['types.ts'], ['--module', 'commonjs', '--moduleResolution', 'node10', '--ignoreDeprecations', '6.0']],
  ])('has types that compile with no peer installed, and catch misspellings, under %s', async (_name, files, flags) => {
    for (const file of files) copyFileSync(join(ROOT, 'test/package/consumer/types.ts'), join(project, file));
    const strict = ['--strict', '--noEmit', '--target', 'es2022', '--lib', 'es2022', '--types', 'node'];
    expect((await run(project, tool('tsc'), ...strict, ...flags, ...files)).stdout).toBe('');
  });
});

test('an app with old versions of its peers can install it and use it', { timeout: INSTALL_TIMEOUT_MS }, async () => {
  const project = emptyProject();
  await install(project, '--save-exact', '--ignore-scripts', ...OLD_PEERS);
  await install(project, '--strict-peer-deps', tarball);
  expect((await run(project, process.execPath, 'main.mjs')).stdout).toBe('one copy\n');
});

test('a git URL builds on install, and runs on each store and as a command', {
  timeout: INSTALL_TIMEOUT_MS,
}, async () => {
  const project = await projectWith(await gitUrl());
  expect(await run(project, process.execPath, 'main.mjs')).toEqual({ stdout: 'one copy\n', stderr: '' });
  await expectCommandToRun(project);
});
