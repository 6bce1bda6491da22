// `npm run test:seeds -- 50`: every property test, on that many seeds from HEADGATE_SEED, or else from 2.
// Further arguments choose files: `npm run test:seeds -- 50 test/model`.
import { spawnSync } from 'node:child_process';
import { existsSync, mkdtempSync, readdirSync, readFileSync, rmSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join, relative } from 'node:path';
import { SEED } from '../test/model/random.js';
import { ROOT, setUp } from './setup/index.js';

const SUITES = [
  { pattern: /\.test\.[jt]s$/, flags: [], command: 'npm test' },
  { pattern: /\.check\.js$/, flags: ['--mode', 'package'], command: 'npm run test:package' },
];

function fail(message) {
  console.error(message);
  process.exit(1);
}

/** The test files that draw random cases, found by what they import so that a new one cannot be forgotten. */
function findPropertyTests() {
  const tests = readdirSync(join(ROOT, 'test'), { recursive: true })
    .filter((path) => !path.includes('node_modules') && SUITES.some(({ pattern }) => pattern.test(path)))
    .map((path) => ({ file: join('test', path), text: readFileSync(join(ROOT, 'test', path), 'utf8') }))
    .filter(({ text }) => /from '(fast-check|[./\w]*\/(random|play)\.js)'/.test(text));
  for (const { file, text } of tests) {
    const hasOwnSeed = /\bseed: \d/.test(text) || (text.includes("'fast-check'") && !/\bSEED|\bseeded\(/.test(text));
    if (hasOwnSeed) fail(`${file} ignores HEADGATE_SEED. Give fast-check seeded(count), from test/model/random.js.`);
  }
  return tests.map(({ file }) => file);
}

/** Runs a suite's files on one seed, and gives the commands that repeat its failures. */
function failuresOf({ flags, command }, files, seed) {
  const folder = mkdtempSync(join(tmpdir(), 'headgate-seeds-'));
  const report = join(folder, 'report.json');
  try {
    const reporters = ['--reporter=dot', '--reporter=json', `--outputFile.json=${report}`];
    const vitest = ['node_modules/vitest/vitest.mjs', 'run', ...flags, ...reporters, ...files];
    const env = { ...process.env, HEADGATE_SEED: seed };
    if (spawnSync(process.execPath, vitest, { cwd: ROOT, env, stdio: 'inherit' }).status === 0) return [];
    const results = existsSync(report) ? JSON.parse(readFileSync(report, 'utf8')).testResults : [];
    const failed = results.filter(({ status }) => status === 'failed').map(({ name }) => relative(ROOT, name));
    const runs = env.HEADGATE_RUNS ? ` HEADGATE_RUNS=${env.HEADGATE_RUNS}` : '';
    // A crash or an unhandled error belongs to no one file.
    return [`HEADGATE_SEED=${seed}${runs} ${command} -- ${(failed.length > 0 ? failed : files).join(' ')}`];
  } finally {
    rmSync(folder, { recursive: true, force: true });
  }
}

const [count = '20', ...wanted] = process.argv.slice(2);
if (!/^[1-9]\d*$/.test(count)) {
  fail(`The count of seeds must be a whole number from 1, but is '${count}'. Write: npm run test:seeds -- 50`);
}
const allFiles = findPropertyTests();
const chosen = allFiles.filter((file) => wanted.length === 0 || wanted.some((word) => file.includes(word)));
if (chosen.length === 0) fail(`No property test matches. There are: ${allFiles.join(', ')}.`);

setUp({ programs: ['redis-server'], betterSqlite: 'quick' });
// `npm test` has tried the default seed.
const first = process.env.HEADGATE_SEED ? SEED : SEED + 1;
const last = first + Number(count) - 1;
const failures = [];
for (let seed = first; seed <= last; seed++) {
  console.log(`\n== Seed ${seed}, of ${first} to ${last}`);
  for (const suite of SUITES) {
    const files = chosen.filter((file) => suite.pattern.test(file));
    for (const failure of files.length > 0 ? failuresOf(suite, files, seed) : []) {
      console.error(`To repeat this failure: ${failure}`);
      failures.push(failure);
    }
  }
}
if (failures.length > 0) fail(`\nSome seeds failed. To repeat them:\n  ${failures.join('\n  ')}`);
console.log(`\n${chosen.length} files passed on seeds ${first} to ${last}.`);
