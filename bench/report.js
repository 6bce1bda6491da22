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
import { gatewayTables } from './gateway.js';
import { runIsolated } from './isolate.js';
import { listingTable } from './listing.js';
import { bottleneckTable, farTable } from './load.js';
import { NOT_MEASURED, tablesIn, withSection } from './page.js';
import { expressPolicyTable, policyTables } from './policy.js';
import { POSTGRES_SECTIONS } from './postgres.js';
import { replayTables } from './replay.js';
import { fleetTable, freeingTable, pollingTable, sizesTable, waitersTable } from './scale.js';
import { serviceTables } from './service.js';
import { IS_STANDARD } from './settings.js';
import { SQLITE_SECTIONS } from './sqlite.js';
import { measureTraffic } from './traffic.js';

const PAGE = new URL('../docs/performance.md', import.meta.url);
const CHART = new URL('../docs/images/benchmark.svg', import.meta.url);
/** Only catches a hang: on an idle machine no section takes much over 100 s. */
const SECTION_TIMEOUT_MS = 540_000;
const PACKAGES = ['redis5', 'rate-limit-redis', 'rate-limiter-flexible', 'express-rate-limit', 'express', 'bottleneck'];

export const SECTIONS = [
  {
    id: 'traffic',
    title: 'A fleet of 16 web servers on Redis, with tiers, costs and metrics',
    measureSpeed: measureTraffic,
  },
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
  { id: 'service', title: 'The service under wrk, with ten rules', makeTable: serviceTables },
  { id: 'policy', title: 'Large policies and hostile paths', makeTable: policyTables },
  { id: 'policy-express', title: 'Ten rules in Express, as a policy and in code', makeTable: expressPolicyTable },
  { id: 'size', title: 'Memory per key, after one call', makeTable: sizesTable },
  { id: 'freeing', title: 'Freeing expired keys', makeTable: freeingTable },
  { id: 'listing', title: 'Listing 1,000,000 keys', makeTable: listingTable },
  { id: 'waiters', title: 'Many waiters', makeTable: waitersTable },
  { id: 'polling', title: 'A waiter on each of many keys, whose slots are held elsewhere', makeTable: pollingTable },
  { id: 'calendars', title: '10,000 customers in 400 time zones', makeTable: calendarTables },
  { id: 'bounds', title: 'Bounds on time and memory', makeTable: boundsTables },
  { id: 'fleet', title: 'A fleet of four workers', makeTable: fleetTable },
  { id: 'replay', title: 'Replaying an access log', makeTable: replayTables },
  { id: 'gateway', title: 'An LLM gateway', makeTable: gatewayTables },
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

function writePage(run, id, tables) {
  const page = withSection(readFileSync(PAGE, 'utf8'), run, id, tables);
  writeFileSync(PAGE, page);
  writeFileSync(CHART, drawChart(tablesIn(page)));
  execFileSync('npx', ['biome', 'format', '--write', fileURLToPath(PAGE)]);
}

function mistakeIn(ids, mustWrite) {
  const known = SECTIONS.map(({ id }) => id);
  const unknown = ids.find((id) => !known.includes(id));
  if (unknown !== undefined) return `There is no section '${unknown}'. The sections are ${known.join(', ')}.`;
  if (mustWrite && !IS_STANDARD) return 'Only a run with no BENCH_ setting is published. Drop it, or drop --write.';
}

const secondsSince = (startMs) => Math.round((performance.now() - startMs) / 1000);

/**
 * Runs the sections with these ids, or all, and says whether every one worked. Each is printed as it ends. It is also
 * written to the page if `mustWrite`, or in a standard run of all.
 */
export async function report(ids, { mustWrite }) {
  const mistake = mistakeIn(ids, mustWrite);
  if (mistake) {
    console.error(mistake);
    return false;
  }
  const writes = mustWrite || (ids.length === 0 && IS_STANDARD);
  const run = { machine: machine(), sections: SECTIONS };
  const runStartMs = performance.now();
  const failed = [];
  console.log(run.machine);
  for (const { id, title } of SECTIONS.filter(({ id }) => ids.length === 0 || ids.includes(id))) {
    console.log(`\n### ${title}\n`);
    const startMs = performance.now();
    let tables = NOT_MEASURED;
    try {
      tables = await runIsolated(new URL('section.js', import.meta.url), [id], SECTION_TIMEOUT_MS);
      console.log(`${tables}\n\n${id} took ${secondsSince(startMs)} s.`);
    } catch (error) {
      failed.push(id);
      console.error(`${id} failed. ${error.message}`);
    }
    if (writes) writePage(run, id, tables);
  }
  console.log(`\nThe run took ${secondsSince(runStartMs)} s.`);
  if (writes) console.log('Wrote docs/performance.md and docs/images/benchmark.svg.');
  if (failed.length === 0) return true;
  console.error(
    `Some sections failed. To repeat them: npm run bench -- ${writes ? '--write ' : ''}${failed.join(' ')}`,
  );
  return false;
}
