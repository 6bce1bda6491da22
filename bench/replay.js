// `headgate replay` as a user runs it: beside goaccess, and as its log grows.
import { spawnSync } from 'node:child_process';
import { mkdtempSync, readFileSync, rmSync, writeFileSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { fileURLToPath } from 'node:url';
import { ensureProgram } from '../scripts/setup/programs.js';
import { writeLog } from './log-generator.js';
import { count, table } from './tables.js';

const COMMAND = fileURLToPath(new URL('../dist/cli.js', import.meta.url));
const MILLION = 1e6;
const CLIENTS = 100_000;
const COMPARED_LINES = 200_000;
const ENDLESS_MB = 1000;

/** Has the command write its use of resources to a descriptor of its own. */
const REPORT_USAGE = `data:text/javascript,${encodeURIComponent(
  "import { writeSync } from 'node:fs'; process.on('exit', () => writeSync(3, JSON.stringify(process.resourceUsage())));",
)}`;

function timed(program, args) {
  const startMs = performance.now();
  const { status, error, output } = spawnSync(program, args, { stdio: ['ignore', 'pipe', 'pipe', 'pipe'] });
  if (status !== 0) throw new Error(`${program} failed: ${error?.message ?? output[2]}`);
  return { seconds: (performance.now() - startMs) / 1000, stdout: String(output[1]), usage: String(output[3]) };
}

function checkCount(label, found, expected) {
  if (found !== expected) throw new Error(`${label} read ${found} requests, but the log has ${expected}.`);
}

function replay(path, lines, skippedLines = 0) {
  const run = timed(process.execPath, [
    '--import',
    REPORT_USAGE,
    COMMAND,
    'replay',
    path,
    '--limits',
    '100/min',
    '--json',
  ]);
  const { requests, skipped } = JSON.parse(run.stdout);
  checkCount('headgate', requests, lines);
  if (skipped !== skippedLines) throw new Error(`headgate skipped ${skipped} lines, not ${skippedLines}.`);
  const { maxRSS: peakKb, userCPUTime, systemCPUTime } = JSON.parse(run.usage);
  return {
    lines,
    seconds: run.seconds,
    cpuSeconds: (userCPUTime + systemCPUTime) / 1e6,
    peakMb: (peakKb * 1024) / 1e6,
  };
}

function goaccess(path, lines) {
  const report = `${path}.json`;
  const { seconds } = timed('goaccess', [
    path,
    '--log-format=COMBINED',
    '--no-global-config',
    '--no-progress',
    '-o',
    report,
  ]);
  checkCount('goaccess', JSON.parse(readFileSync(report, 'utf8')).general.valid_requests, lines);
  return { lines, seconds };
}

const linesPerSecond = ({ lines, seconds }) => count(Number((lines / seconds).toPrecision(3)));

/** Both slow down as clients grow, each by its own amount. */
function besideGoaccess(path) {
  const version = /\d+(?:\.\d+)+/.exec(timed('goaccess', ['--version']).stdout)[0];
  const rows = [1000, CLIENTS].map((clients) => {
    writeLog(path, { lines: COMPARED_LINES, clients });
    const [peer, ours] = [goaccess(path, COMPARED_LINES), replay(path, COMPARED_LINES)];
    const ratio = (peer.seconds / ours.seconds).toFixed(1);
    return [`${count(clients)} clients`, linesPerSecond(ours), linesPerSecond(peer), ratio, '1.0'];
  });
  const title = `Lines a second, over ${count(COMPARED_LINES)} lines`;
  return table([title, '`headgate replay`', `goaccess ${version}`, 'Ratio', 'Target'], rows);
}

function asLogsGrow(path) {
  const [short, long] = [MILLION, 10 * MILLION].map((lines) => {
    writeLog(path, { lines, clients: CLIENTS });
    return replay(path, lines);
  });
  writeLog(path, { lines: 1 });
  const megabyte = Buffer.alloc(MILLION, 'x');
  for (let written = 0; written < ENDLESS_MB; written++) writeFileSync(path, megabyte, { flag: 'a' });
  const endless = replay(path, 1, 1);

  const cost = ({ seconds, cpuSeconds, peakMb }) => [
    `${seconds.toFixed(1)} s`,
    `${cpuSeconds.toFixed(1)} s`,
    `${count(peakMb)} MB`,
  ];
  const labelOf = ({ lines }) => `${count(lines)} lines from ${count(CLIENTS)} clients`;
  const growth = (long.seconds / short.seconds).toFixed(1);
  return table(
    ['Log', 'Time', 'CPU time', 'Peak memory', 'Times as long', 'Target'],
    [
      [labelOf(short), ...cost(short), '1.0', ''],
      [labelOf(long), ...cost(long), growth, '400 MB, 10 times'],
      ['A line of 1 GB, which is skipped', ...cost(endless), '', ''],
    ],
  );
}

export function replayTables() {
  ensureProgram('goaccess');
  const folder = mkdtempSync(join(tmpdir(), 'headgate-bench-'));
  const path = join(folder, 'access.log');
  try {
    return `${besideGoaccess(path)}\n\n${asLogsGrow(path)}`;
  } finally {
    rmSync(folder, { recursive: true });
  }
}
