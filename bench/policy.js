import { policyRows } from './policy-loads.js';
import { median, messageFrom, start } from './processes.js';
import { SETTINGS } from './settings.js';
import { count, table, time } from './tables.js';
import { load, overRounds } from './wrk.js';

export function policyTables() {
  const { sizes, paths } = policyRows();
  const timed = (rows) => rows.map(([label, ...figures]) => [label, ...figures.map(time)]);
  return [
    table(['Policy', 'Loading', 'Matching a request'], timed(sizes)),
    table(
      ['Request, against 1,000 rules', 'Rules that apply', 'Matching', 'With the decision, in memory'],
      paths.map(([label, rules, ...figures]) => [label, count(rules), ...figures.map(time)]),
    ),
  ].join('\n\n');
}

async function cpuMsOf(child) {
  child.send('cpu');
  const { user, system } = await messageFrom(child);
  return (user + system) / 1000;
}

async function round({ child, url }, seconds) {
  const beforeMs = await cpuMsOf(child);
  const result = await load(url, seconds);
  return { ...result, cpuMs: ((await cpuMsOf(child)) - beforeMs) / result.requests };
}

async function checkCounts({ label, url, results }) {
  const limits = await (await fetch(url, { headers: { 'x-show': '1' } })).json();
  const requests = results.reduce((sum, each) => sum + each.requests, 0);
  const counting = limits.filter(({ limit, remaining }) => limit - remaining > requests).map(({ limiter }) => limiter);
  if (counting.join() !== 'everyone,api,search') throw new Error(`${label}: the rules that counted are ${counting}.`);
}

export async function expressPolicyTable() {
  const servers = [];
  try {
    for (const [label, form] of Object.entries({ 'In code': 'code', 'As a policy': 'policy' })) {
      const { child, message: port } = await start('policy-server.js', { form });
      servers.push({ label, child, url: `http://127.0.0.1:${port}/api/search?key=k1`, results: [] });
      await round(servers.at(-1), 2);
    }
    for (let done = 0; done < SETTINGS.rounds; done++) {
      for (const server of servers) server.results.push(await round(server, 1));
    }
    for (const server of servers) await checkCounts(server);
  } finally {
    for (const { child } of servers) child.kill();
  }
  const cpuMs = servers.map(({ results }) => median(results.map((each) => each.cpuMs)));
  const rows = servers.map(({ label, results }, index) => {
    const { perSecond, spread } = overRounds(results);
    const rate = `${count(Number(perSecond.toPrecision(3)))} ±${Math.round(spread * 100)}%`;
    return [label, rate, time(cpuMs[index]), (cpuMs[index] / cpuMs[0]).toFixed(2)];
  });
  return table(['', 'A second', 'CPU per request', 'CPU ratio (target: at most 1.1)'], rows);
}
