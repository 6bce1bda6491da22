import { expect, test } from 'vitest';
import { fileWith, headgate } from '../cli/support.js';
import { randomFor, runs } from '../model/random.js';
import { caddyLog, jsonOf, nginxLog, replayed, suggested, times } from './support.js';

const HOUR_MS = 3_600_000;
const addressOf = (client) => `198.18.${client >> 8}.${client & 255}`;

/** Most send little. Gaps of about a period put requests on the edges of windows and of their slices. */
function trafficOf(random, clients) {
  const gaps = [0, 7, 300, 990, 1000, 1010, 20_000, 59_000, 59_900, 60_000, 60_900, 1_190_000, 3_590_000];
  const ofClient = (client) => {
    const [usualGap, address] = [random.pick(gaps), addressOf(client)];
    let at = random.int(0, HOUR_MS);
    return times(random.chance(0.1) ? random.magnitude(40) : 1, () => {
      at += (random.chance(0.7) ? usualGap : random.pick(gaps)) + random.int(0, 9);
      return { at, address };
    });
  };
  return times(clients, ofClient)
    .flat()
    .sort((a, b) => a.at - b.at);
}

test('a replay of any suggested rate refuses just the clients that it said, and a lower one more', async () => {
  for (let run = 0; run < runs(6); run++) {
    const random = randomFor(run);
    const clients = random.pick([150, 400, 1100]);
    const log = random.pick([caddyLog, caddyLog, nginxLog])(trafficOf(random, clients));
    const { peaks, suggestions, ...result } = await suggested(log);
    expect(result.clients).toBe(clients);

    const singles = peaks
      .slice(2, 4)
      .flatMap(({ share, second, minute, hour }) => [second, minute, hour].map((rate) => ({ share, ...rate })));
    const said = [...suggestions, ...singles];
    const lower = singles.map(({ limit, limits, share }) => ({ share, limits: limits.replace(limit, limit - 1) }));
    // Shadow rules refuse only themselves, so one replay tries them all.
    const rules = [...said, ...lower].map(({ limits }, index) => ({ name: `r${index}`, limits, shadow: true }));
    const refused = (await replayed(log, { rules })).rules.map(({ keysRefused }) => keysRefused);
    const leavesAlone = (count, share) => (clients - count) * 1000 >= clients * Math.round(share * 1000);
    said.forEach(({ clientsRefused, share, limits }, index) => {
      expect(refused[index], limits).toBe(clientsRefused);
      expect(leavesAlone(clientsRefused, share), limits).toBe(true);
    });
    lower.forEach(({ share, limits }, index) => {
      expect(leavesAlone(refused[said.length + index], share), limits).toBe(false);
    });
  }
});

test("a peak includes the window's precision", async () => {
  // No true minute holds all three, but the first two share a slice, which counts until a minute after the second.
  const log = caddyLog([{ at: 0 }, { at: 900 }, { at: 60_500 }]);
  expect((await suggested(log)).peaks.at(-1).minute.limits).toBe('3/min');
  expect((await replayed(log, '2/min')).refused).toBe(1);
});

test('limits that each spare 99% are raised until they do so together', async () => {
  const log = caddyLog([
    ...times(98, (client) => ({ address: addressOf(client) })),
    ...times(5, { address: '192.0.2.1' }),
    ...times(9, (index) => ({ at: index * 600_000, address: '192.0.2.2' })),
  ]);
  const { peaks, suggestions } = await suggested(log);
  expect(peaks[2]).toMatchObject({ share: 0.99, second: { limits: '1/s' }, hour: { limits: '5/hour' } });
  expect(suggestions[0]).toEqual({ share: 0.99, limits: '5/s; 5/min; 6/hour', clientsRefused: 0 });
});

test('a period that the log is too short or too coarse for is said to be so', async () => {
  const { suggestions, warnings } = await suggested(nginxLog([{ at: 0 }, { at: 0 }, { at: 301_000 }]));
  expect(suggestions[0].limits).toBe('2/s; 2/min');
  expect(warnings).toEqual([expect.stringContaining('up to twice'), expect.stringContaining('less than one hour')]);
});

test('--path, --method and --key narrow it, and the rule that it prints replays', async () => {
  const log = caddyLog([
    ...times(9, { request: 'GET /home' }),
    ...times(8, { request: 'POST /api/a' }),
    ...times(3, (client) => ({ request: 'GET /api/a', address: addressOf(client), headers: { 'X-Api-Key': 'one' } })),
    { request: 'GET /api/b', headers: { 'X-Api-Key': 'two' } },
  ]);
  const flags = ['--path', '/api/**', '--method', 'GET', '--key', 'header:x-api-key'];
  expect(await suggested(log, ...flags)).toMatchObject({
    matched: 4,
    clients: 2,
    suggestions: [{ limits: '3/s' }, {}],
  });

  const { stdout } = await headgate(['suggest', '-', ...flags], { stdin: log });
  const policy = fileWith(stdout.slice(stdout.indexOf('rules:')));
  expect((await jsonOf(['replay', '-', '--policy', policy], log)).rules).toMatchObject([
    { matched: 4, keys: 2, refused: 0 },
  ]);
});

test('it says when nothing matches, when the log lacks the key, and when a flag is wrong', async () => {
  const run = (...flags) => headgate(['suggest', '-', ...flags], { stdin: nginxLog([{}]) });
  expect(await run('--path', '/login')).toMatchObject({
    status: 0,
    stdout: expect.stringContaining('nothing to suggest'),
  });
  expect((await run('--key', 'header:x-api-key')).stderr).toContain('The log lacks header:x-api-key');
  expect(await run('--key', 'heder:x')).toMatchObject({
    status: 2,
    stdout: '',
    stderr: expect.stringMatching(/^error: key .*heder/),
  });
  expect(await run('--path', 'login')).toMatchObject({
    status: 2,
    stderr: expect.stringMatching(/^error: path .* as in \/login/),
  });
});

test('the replay that it offers reads the log in the same way', async () => {
  const stdin = nginxLog([{ forwardedFor: '198.51.100.1' }]);
  const flags = ['--trust-proxy', '1', '--field', "value:plan=Ann's plan", '--time-zone', 'Europe/Berlin'];
  const command = String.raw`headgate replay LOG --field 'value:plan=Ann'\''s plan' --time-zone Europe/Berlin --trust-proxy 1`;
  expect((await headgate(['suggest', '-', ...flags], { stdin })).stdout).toContain(`${command} --limits '1/s'`);
  expect((await headgate(['suggest', '-', '--path', '/', ...flags], { stdin })).stdout).toContain(
    `${command} --policy FILE:`,
  );
});
