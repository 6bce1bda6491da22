import { fork } from 'node:child_process';

/** The child's next message. Rejects if it ends first. */
export function messageFrom(child) {
  return new Promise((resolve, reject) => {
    const onExit = (code) => reject(new Error(`A benchmark process ended with code ${code}.`));
    child.once('exit', onExit);
    child.once('message', (message) => {
      child.off('exit', onExit);
      resolve(message);
    });
  });
}

/** Starts a script of this folder with its settings, on the baseline if they name one. Gives the child and its first message. */
export async function start(script, settings, nodeFlags = []) {
  const preload = settings.baselineDist ? ['--import', new URL('use-baseline.js', import.meta.url).href] : [];
  const child = fork(new URL(script, import.meta.url), [JSON.stringify(settings)], {
    execArgv: ['--expose-gc', ...nodeFlags, ...preload],
    env: { ...process.env, BENCH_BASELINE: settings.baselineDist },
  });
  return { child, message: await messageFrom(child) };
}

const PREPARE = 'prepare';

function ask(child, request) {
  child.send(request);
  return messageFrom(child);
}

/** In a worker: runs a round for each request. `prepare` comes before each, and is no part of what is measured. */
export function serveRounds(round, prepare) {
  process.on('message', async (request) => {
    if (request !== PREPARE) return process.send(await round(request));
    await prepare?.();
    process.send('ready');
  });
  process.on('disconnect', () => process.exit());
  process.send('ready');
}

/** Has a worker run a round, and throws if it went wrong. `growth` is how much each of `readFigures()` grew in it. */
export async function checkedRound(child, request, label, readFigures) {
  // A count starts again at the top of the hour, so one wrong count earns a second try.
  for (let attempt = 1; attempt <= 2; attempt++) {
    await ask(child, PREPARE);
    const before = await readFigures();
    const result = await ask(child, request);
    const growth = Object.entries(await readFigures()).map(([name, after]) => [name, after - before[name]]);
    if (result.wrong > 0) throw new Error(`${label}: ${result.wrong} calls were degraded or wrongly decided.`);
    if (result.isCountRight) return { ...result, growth: Object.fromEntries(growth) };
  }
  throw new Error(`${label}: a key's count is not what its calls should have charged.`);
}

export function percentilesOf(latenciesMs) {
  const sorted = Float64Array.from(latenciesMs).sort();
  return { p50Ms: sorted[Math.floor(sorted.length * 0.5)], p99Ms: sorted[Math.floor(sorted.length * 0.99)] };
}

export const median = (values) => values.toSorted((a, b) => a - b)[Math.floor(values.length / 2)];

/** The median of some rates, and half their range as a share of it. */
export function rateOf(rates) {
  const perSecond = median(rates);
  return { perSecond, spread: (Math.max(...rates) - Math.min(...rates)) / 2 / perSecond };
}
