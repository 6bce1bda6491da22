// Seeded traffic goes through a real nginx and `headgate serve`; then nginx's logs are replayed.
import { spawn } from 'node:child_process';
import { once } from 'node:events';
import { readFileSync, writeFileSync } from 'node:fs';
import { createServer } from 'node:http';
import { connect } from 'node:net';
import { join } from 'node:path';
import { setTimeout as sleep } from 'node:timers/promises';
import { expect, onTestFinished, test } from 'vitest';
import { BIN, scratchFolder } from '../cli/support.js';
import { listen, send } from '../http/support/client.js';
import { randomFor } from '../model/random.js';
import { freePort } from '../support/redis-server.js';
import { until } from '../support/until.js';
import { flagsFor, replayed } from './support.js';

const CLIENTS = 12;
const TRAFFIC_MS = 7000;
const SEARCH_PERIOD_MS = 2000;

/** Only `search` has a period short enough for the moment of a request to matter. */
const policyWith = (searchPeriodMs) => ({
  exempt: [{ path: '/health' }],
  deny: [{ path: '/admin/**' }],
  rules: [
    { name: 'login', match: { method: 'POST', path: '/login' }, limits: '3/hour', blockFor: ['1h', '1d'] },
    { name: 'api', match: { path: '/api/**' }, key: ['address', 'query:team'], limits: '9/hour', cost: 2 },
    { name: 'trial', match: { path: '/api/**' }, limits: '1/hour', shadow: true },
    { name: 'search', match: { path: '/search' }, limits: { algorithm: 'slidingLog', limit: 4, per: searchPeriodMs } },
  ],
});

const REQUESTS = {
  login: ['POST /login', 'POST /LOGIN/', 'POST //login?next=1'],
  api: ['GET /api/items?team=red', 'GET /api/items?team=blue', 'DELETE /api/items/7?team=r%65d'],
  search: ['GET /search?q=a'],
  other: ['GET /', 'GET /login', 'GET /health', 'GET /admin/users'],
};

async function startProgram(command, args, port) {
  const child = spawn(command, args, { stdio: 'ignore' });
  onTestFinished(async () => {
    if (child.kill('SIGKILL')) await once(child, 'exit');
  });
  await once(child, 'spawn');
  await until(`${command} listens`, () => once(connect(port, '127.0.0.1').end().resume(), 'connect'));
}

/** The example's nginx, with two logs. It waits for the service, since a request that it let by would go uncounted. */
async function startSite(folder) {
  const app = await listen(createServer((_request, response) => response.end()));
  const servicePort = await freePort();
  const [, policyFile] = flagsFor(policyWith(SEARCH_PERIOD_MS));
  await startProgram(process.execPath, [BIN, 'serve', policyFile, '--port', `${servicePort}`], servicePort);
  const port = await freePort();
  const logs = `
    log_format timed escape=json '{"msec":$msec,"remote_addr":"$remote_addr","request":"$request","status":$status}';
    access_log timed.log timed; access_log combined.log combined;`;
  const config = readFileSync('examples/proxies/nginx.conf', 'utf8')
    .replace('daemon off;', 'daemon off; master_process off;')
    .replace('access_log off;', () => logs)
    .replaceAll('200ms', '30s')
    .replace('127.0.0.1:8080', `127.0.0.1:${servicePort}`)
    .replace('127.0.0.1:8000', `127.0.0.1:${port}`)
    .replace('http://127.0.0.1:3000', app);
  writeFileSync(join(folder, 'nginx.conf'), config);
  await startProgram('nginx', ['-p', folder, '-c', 'nginx.conf', '-e', 'stderr'], port);
  return `http://127.0.0.1:${port}`;
}

/** One client, at a pace of its own. */
async function browse(url, client) {
  const [random, address, answers] = [randomFor(client), `127.0.0.${10 + client}`, []];
  const longestGapMs = 60 + 40 * client;
  for (let atMs = 0, gapMs = 0; atMs < TRAFFIC_MS; atMs += gapMs) {
    const kind = random.weighted({ login: 1, api: 2, search: 5, other: 1 });
    const [method, path] = random.pick(REQUESTS[kind]).split(' ');
    const startMs = Date.now();
    const { status } = await send(url, {}, { method, path, localAddress: address });
    answers.push({ kind, path, address, status, tookMs: Date.now() - startMs });
    gapMs = random.int(0, longestGapMs);
    await sleep(gapMs);
  }
  return answers;
}

function refusalsByAddress({ rules }, name) {
  const counts = {};
  for (const { key, refused } of rules.find((rule) => rule.name === name).top) {
    const [address] = key.split(',');
    counts[address] = (counts[address] ?? 0) + refused;
  }
  return counts;
}

test("a replay of nginx's log refuses what the service did, but for what the log's resolution hides", async () => {
  const folder = scratchFolder();
  const url = await startSite(folder);
  const answers = (await Promise.all(Array.from({ length: CLIENTS }, (_, client) => browse(url, client)))).flat();
  const count = (holds) => answers.filter(holds).length;
  const reallyRefused = (name) => {
    const counts = {};
    for (const { kind, address, status } of answers) {
      if (kind === name && status === 429) counts[address] = (counts[address] ?? 0) + 1;
    }
    return counts;
  };

  for (const [file, resolutionMs] of [
    ['timed.log', 1],
    ['combined.log', 1000],
  ]) {
    const read = () => readFileSync(join(folder, file), 'utf8');
    await until('nginx has logged every request', () => read().split('\n').length > answers.length);
    const replayWith = (periodMs) => replayed(read(), policyWith(periodMs), '--top', '100');
    const result = await replayWith(SEARCH_PERIOD_MS);
    expect(result).toMatchObject({
      resolutionMs,
      requests: answers.length,
      skipped: 0,
      exempt: count(({ path }) => path === '/health'),
      denied: count(({ status }) => status === 403),
    });
    for (const name of ['login', 'api']) {
      expect(refusalsByAddress(result, name), name).toEqual(reallyRefused(name));
      expect(reallyRefused(name)).not.toEqual({});
    }

    // A line has the time at which its request ended, rounded down. A sliding log lets by the most that it can, so the
    // truth lies between the replays with a period that is shorter, and longer, by what a client's times may be off.
    const really = reallyRefused('search');
    let provenRefusals = 0;
    for (const address of new Set(answers.map((answer) => answer.address))) {
      const slowestMs = Math.max(...answers.map((answer) => (answer.address === address ? answer.tookMs : 0)));
      const doubtMs = resolutionMs + slowestMs + 1;
      const refusedWith = async (periodMs) => refusalsByAddress(await replayWith(periodMs), 'search')[address] ?? 0;
      const fewest = await refusedWith(Math.max(1, SEARCH_PERIOD_MS - doubtMs));
      expect(really[address] ?? 0).toBeGreaterThanOrEqual(fewest);
      expect(really[address] ?? 0).toBeLessThanOrEqual(await refusedWith(SEARCH_PERIOD_MS + doubtMs));
      provenRefusals += fewest;
    }
    expect(provenRefusals).toBeGreaterThan(0);
    expect(result.warnings.some((warning) => warning.includes('too coarse'))).toBe(resolutionMs === 1000);
    console.log(
      `${file}: ${result.refused} of ${answers.length} refused in the replay, ${count(({ status }) => status === 429)} really`,
    );
  }
});
