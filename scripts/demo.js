// `npm run demo`: starts examples/express and shows it limiting requests, then replays a log. With `-- --serve` it
// goes on serving.
import { setTimeout as sleep } from 'node:timers/promises';
import { REPLAY_ARGS, replayExample } from './replay-example.js';
import { setUp } from './setup/index.js';
import { startServer } from './start-server.js';

const flags = process.argv.slice(2);
const keepsServing = flags.includes('--serve');
if (flags.some((flag) => flag !== '--serve')) {
  console.error('Usage: [REDIS_URL=redis://127.0.0.1:6379] [PORT=3000] npm run demo [-- --serve]');
  process.exit(2);
}

setUp();
const server = await startServer('examples/express/server.js', { PORT: process.env.PORT ?? '0' });
for (const signal of ['SIGINT', 'SIGTERM']) process.on(signal, () => server.stop().then(() => process.exit()));

async function send(method, path) {
  const response = await fetch(server.url + path, { method });
  await response.arrayBuffer();
  const { status, headers } = response;
  const [limit, remaining, wait] = ['ratelimit-limit', 'ratelimit-remaining', 'retry-after'].map((name) =>
    headers.get(name),
  );
  const line = `  ${status}  remaining ${remaining} of ${limit}${wait ? `  retry after ${wait} s` : ''}`;
  return { isRefused: status === 429, waitSeconds: Number(wait), line };
}

async function showEach(count, method, path, rule) {
  console.log(`\n${method} ${path}: ${rule}`);
  for (let sent = 0; sent < count; sent++) console.log((await send(method, path)).line);
}

async function showFloodAndRecovery(method, path, rule) {
  console.log(`\n${method} ${path}: ${rule}`);
  const answers = [];
  while (answers.length < 1000 && !answers.some((answer) => answer.isRefused)) {
    answers.push(...(await Promise.all(Array.from({ length: 50 }, () => send(method, path)))));
  }
  const refusals = answers.filter((answer) => answer.isRefused);
  console.log(`  ${answers.length} requests: ${answers.length - refusals.length} served, ${refusals.length} refused`);
  if (refusals.length === 0) throw new Error('The example refused nothing.');
  const { line, waitSeconds } = refusals.at(-1);
  console.log(`${line}\n  waiting ${waitSeconds} s...`);
  await sleep(waitSeconds * 1000);
  console.log((await send(method, path)).line);
}

try {
  console.log(`examples/express is at ${server.url}, counting ${process.env.REDIS_URL ? 'in Redis' : 'in memory'}.`);
  await showEach(7, 'POST', '/login', 'a bucket of 5 that gains 5 a minute');
  await showEach(4, 'POST', '/reports/export', 'a bucket of 30 that gains 1 a second; each request costs 10');
  await showFloodAndRecovery('GET', '/reports', 'a bucket of 100 that gains 20 a second');
  if (!keepsServing) console.log('\nTo leave it serving: npm run demo -- --serve');
  console.log('\nWhat a policy would have done to an hour of made-up traffic, from examples/replay:');
  console.log(`\n$ headgate ${REPLAY_ARGS.join(' ')}`);
  replayExample();
  if (keepsServing) {
    console.log(`\nStill serving; Ctrl-C stops it. Try: curl -i ${server.url}/reports`);
    await server.ended;
  }
} finally {
  await server.stop();
}
