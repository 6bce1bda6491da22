import { execFileSync } from 'node:child_process';
import { readFileSync, writeFileSync } from 'node:fs';
import { cpus } from 'node:os';
import { fileURLToPath } from 'node:url';
import { versionOfPostgres } from '../test/support/postgres-server.js';
import { boundsTables } from './bounds.js';
import { calendarTables } from './calendars.js';
import { CASES } from './cases.js';
import { drawChart } from './chart.js';
import { measureDecisions } from './decisions.js';
import { measureExpress } from './express.js';
import { listingTable } from './listing.js';
import { bottleneckTable, farTable } from './load.js';
import { POSTGRES_SECTIONS } from './postgres.js';
import { fleetTable, freeingTable, pollingTable, sizesTable, waitersTable } from './scale.js';
import { IS_STANDARD, SETTINGS } from './settings.js';
import { SQLITE_SECTIONS } from './sqlite.js';
import { speedTable, withRatios } from './tables.js';

const PAGE = new URL('../docs/performance.md', import.meta.url);
const CHART = new URL('../docs/images/benchmark.svg', import.meta.url);
const FIGURES = /(<!-- figures: written by npm run bench -->\n)[\s\S]*(<!-- end of figures -->)/;
const PACKAGES = ['redis5', 'rate-limit-redis', 'rate-limiter-flexible', 'express-rate-limit', 'express', 'bottleneck'];

const SECTIONS = [
  ...CASES.map((each) => ({ ...each, measureSpeed: measureDecisions })),
  ...POSTGRES_SECTIONS,
  ...SQLITE_SECTIONS,
  {
    id: 'bottleneck',
    title: 'A rising load from 16 stores, on a throttled Redis',
    makeTable: bottleneckTable,
  },
  { id: 'far', title: 'One store, on a far but idle Redis', makeTable: farTable },
  { id: 'express', title: 'Express under wrk, in memory', measureSpeed: measureExpress },
  { id: 'express-redis', title: 'Express under wrk, on Redis', isOnRedis: true, measureSpeed: measureExpress },
  { id: 'size', title: 'Memory per key, after one call', makeTable: sizesTable },
  { id: 'freeing', title: 'Freeing expired keys', makeTable: freeingTable },
  { id: 'listing', title: 'Listing 1,000,000 keys', makeTable: listingTable },
  { id: 'waiters', title: 'Many waiters', makeTable: waitersTable },
  { id: 'polling', title: 'A waiter on each of many keys, whose places are held elsewhere', makeTable: pollingTable },
  { id: 'calendars', title: '10,000 customers in 400 time zones', makeTable: calendarTables },
  { id: 'bounds', title: 'Bounds on time and memory', makeTable: boundsTables },
  { id: 'fleet', title: 'A fleet of four workers', makeTable: fleetTable },
];

function machine() {
  const redis = /v=(\S+)/.exec(execFileSync('redis-server', ['--version'], { encoding: 'utf8' }))[1];
  const versions = PACKAGES.map((folder) => {
    const { name, version } = JSON.parse(
      readFileSync(new URL(`../node_modules/${folder}/package.json`, import.meta.url)),
    );
    return `${name === 'redis' ? 'node-redis' : name} ${version}`;
  });
  return `Measured on ${cpus().length} cores (${cpus()[0].model.trim()}) with Node ${process.versions.node}, Redis ${redis}, PostgreSQL ${versionOfPostgres()}, ${versions.join(', ')}.`;
}

/** Runs the sections with these ids and prints them. With none it runs all, and a standard run writes the page and its chart. */
export async function report(ids) {
  const unknown = ids.find((id) => !SECTIONS.some((section) => section.id === id));
  if (unknown)
    throw new Error(`There is no case '${unknown}'. The cases are ${SECTIONS.map(({ id }) => id).join(', ')}.`);
  const parts = [machine()];
  const bars = [];
  console.log(parts[0]);
  for (const section of SECTIONS.filter(({ id }) => ids.length === 0 || ids.includes(id))) {
    const rows = section.measureSpeed ? withRatios(await section.measureSpeed(section, SETTINGS)) : [];
    for (const row of rows.filter(({ target }) => target)) {
      bars.push({ ...row, label: row.label.replace('headgate', section.title) });
    }
    parts.push(`### ${section.title}\n\n${section.makeTable ? await section.makeTable() : speedTable(rows)}`);
    console.log(`\n${parts.at(-1)}`);
  }
  if (ids.length > 0 || !IS_STANDARD) return;
  writeFileSync(
    PAGE,
    readFileSync(PAGE, 'utf8').replace(FIGURES, (_, start, end) => `${start}\n${parts.join('\n\n')}\n\n${end}`),
  );
  writeFileSync(CHART, drawChart(bars));
  execFileSync('npx', ['biome', 'format', '--write', fileURLToPath(PAGE)]);
  console.log('\nWrote docs/performance.md and docs/images/benchmark.svg.');
}
