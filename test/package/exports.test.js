import { execFileSync } from 'node:child_process';
import { readFileSync } from 'node:fs';
import { createRequire } from 'node:module';
import { gzipSync } from 'node:zlib';
import { Rolldown } from 'tsdown';
import ts from 'typescript';
import { expect, test } from 'vitest';
import { distName, ENTRIES } from '../../scripts/entries.js';

// Every name here is kept for good.
const EXPORTS = {
  headgate: [
    'HeadgateError',
    'acquireAll',
    'addressKey',
    'calendarWindow',
    'concurrency',
    'createLimiter',
    'fixedWindow',
    'gcra',
    'manualClock',
    'memoryStore',
    'slidingLog',
    'slidingWindow',
    'tokenBucket',
    'tryAcquireAll',
    'tryConsumeAll',
  ],
  'headgate/redis': ['redisStore'],
  'headgate/postgres': ['postgresStore'],
  'headgate/sqlite': ['sqliteStore'],
  'headgate/store': ['checkStore', 'customStore'],
  'headgate/outbound': ['throttledFetch'],
  'headgate/express': ['rateLimit'],
  'headgate/fastify': ['rateLimit'],
  'headgate/koa': ['rateLimit'],
  'headgate/hono': ['rateLimit'],
  'headgate/node': ['rateLimit'],
  'headgate/nest': ['RateLimit', 'RateLimitGuard', 'RateLimitModule'],
  'headgate/web': ['rateLimitHeaders', 'rateLimitOf', 'withRateLimit'],
  'headgate/policy': ['loadPolicy', 'parsePolicy'],
  'headgate/otel': ['instrument'],
  'headgate/prometheus': ['instrument'],
};

const TYPES = {
  headgate: [
    'AcquireOptions',
    'AddressKey',
    'CalendarWindow',
    'CallOptions',
    'Clock',
    'Cost',
    'Decision',
    'Duration',
    'Entry',
    'HistoryEntry',
    'Inspection',
    'Key',
    'Limit',
    'LimitStatus',
    'Limiter',
    'LimiterOptions',
    'Limits',
    'ManualClock',
    'MemoryStoreOptions',
    'Permit',
    'Store',
  ],
  'headgate/redis': ['RedisStoreOptions'],
  'headgate/postgres': ['PostgresStoreOptions'],
  'headgate/sqlite': ['SqliteStoreOptions'],
  'headgate/store': ['CustomStoreOptions', 'StoreDriver', 'Write'],
  'headgate/outbound': ['ThrottledFetchOptions'],
  'headgate/express': ['RateLimitOptions'],
  'headgate/fastify': ['RateLimitOptions'],
  'headgate/koa': ['RateLimitOptions'],
  'headgate/hono': ['RateLimitOptions'],
  'headgate/node': ['RateLimitOptions'],
  'headgate/nest': ['RateLimitAsyncOptions', 'RateLimitOptions'],
  'headgate/web': ['RateLimitOptions'],
  'headgate/policy': ['LoadPolicyOptions', 'Policy'],
  'headgate/otel': [],
  'headgate/prometheus': [],
};

const manifest = JSON.parse(readFileSync('package.json', 'utf8'));
const packageOf = (specifier) => /^(@[^/]+\/)?[^/]+/.exec(specifier)[0];

/** The packages and builtins that loading a file of dist/ loads. */
function packagesLoadedBy(file, seen = new Set()) {
  if (seen.has(file)) return [];
  seen.add(file);
  return ts
    .preProcessFile(readFileSync(`dist/${file}`, 'utf8'), true, true)
    .importedFiles.flatMap(({ fileName }) =>
      fileName.startsWith('./') ? packagesLoadedBy(fileName.slice(2), seen) : [packageOf(fileName)],
    );
}

test('package.json, the build and this list name the same entries', () => {
  const subpaths = Object.keys(EXPORTS).map((entry) => entry.replace('headgate', '.'));
  expect(Object.keys(manifest.exports)).toEqual([...subpaths, './package.json']);
  expect(Object.keys(ENTRIES)).toEqual(Object.keys(EXPORTS));
});

test.each([
  ['import', [], 'await import(entry)'],
  ['require', ['--no-experimental-require-module'], "createRequire(process.cwd() + '/')(entry)"],
])('each entry exports exactly its names to %s', (_way, flags, load) => {
  // Nest itself is an ES module, so nothing that needs it loads where those cannot be required.
  const entries = Object.keys(EXPORTS).filter((entry) => flags.length === 0 || entry !== 'headgate/nest');
  const program = `
    import { createRequire } from 'node:module';
    const names = [];
    for (const entry of ${JSON.stringify(entries)}) names.push(Object.keys(${load}).sort());
    console.log(JSON.stringify(names));`;
  const names = execFileSync(process.execPath, [...flags, '--input-type=module', '--eval', program]);
  expect(JSON.parse(names)).toEqual(entries.map((entry) => EXPORTS[entry]));
});

test.each(Object.keys(EXPORTS))('%s declares exactly its names and types', (entry) => {
  const path = `dist/${distName(entry)}.d.cts`;
  const declared = ts
    .createSourceFile(path, readFileSync(path, 'utf8'), ts.ScriptTarget.Latest)
    .statements.filter(ts.isExportDeclaration)
    .flatMap(({ exportClause }) => exportClause.elements.map(({ name }) => name.text));
  expect(declared.sort()).toEqual([...EXPORTS[entry], ...TYPES[entry]].sort());
});

test("Nest's CommonJS build exports the same", () => {
  expect(Object.keys(createRequire(import.meta.url)('../../dist/nest.cjs')).sort()).toEqual(EXPORTS['headgate/nest']);
});

test.each([
  'headgate',
  'headgate/redis',
  'headgate/store',
  'headgate/outbound',
  'headgate/web',
  'headgate/hono',
  'headgate/policy',
])('%s loads no peer and no Node builtin', (entry) => {
  for (const ending of ['js', 'cjs']) {
    const loaded = packagesLoadedBy(`${distName(entry)}.${ending}`);
    expect(loaded.filter((name) => !(name in manifest.dependencies))).toEqual([]);
  }
});

test('the root entry loads no package but the parser of addresses', () => {
  expect([...new Set(['index.js', 'index.cjs'].flatMap((file) => packagesLoadedBy(file)))]).toEqual(['ipaddr.js']);
});

test('the root entry is under 45 kB in a bundle, minified and gzipped, as docs/api.md says', async () => {
  const bundle = await Rolldown.rolldown({ input: 'dist/index.js', platform: 'browser' });
  const { output } = await bundle.generate({ minify: true });
  expect(gzipSync(output[0].code).length).toBeLessThan(45_000);
});

test('only the command loads commander, and only it and headgate/policy load yaml', () => {
  expect(packagesLoadedBy('cli.js')).toContain('commander');
  expect(packagesLoadedBy('policy.js')).toContain('yaml');
  for (const entry of Object.keys(ENTRIES)) {
    const loaded = ['js', 'cjs'].flatMap((ending) => packagesLoadedBy(`${distName(entry)}.${ending}`));
    expect(loaded, entry).not.toContain('commander');
    if (entry !== 'headgate/policy') expect(loaded, entry).not.toContain('yaml');
  }
});

test('the command imports no peer, so it starts with none installed', () => {
  const isNeeded = (name) => !name.startsWith('node:') && !(name in manifest.dependencies);
  expect(packagesLoadedBy('cli.js').filter(isNeeded)).toEqual([]);
});

test('every dependency is used, and every other package that is loaded is an optional peer', () => {
  const loaded = [...Object.keys(ENTRIES).map(distName), 'cli'].flatMap((name) => packagesLoadedBy(`${name}.js`));
  expect(loaded).toEqual(expect.arrayContaining(Object.keys(manifest.dependencies)));
  const isDeclared = (name) => name in manifest.dependencies || manifest.peerDependenciesMeta[name]?.optional;
  expect(loaded.filter((name) => !name.startsWith('node:') && !isDeclared(name))).toEqual([]);
});

test.each([
  'package-lock.json',
  'test/peers/oldest/package-lock.json',
  'test/runtimes/engines/package-lock.json',
  'test/runtimes/next/package-lock.json',
  'test/sqlite/client/package-lock.json',
])('%s names no registry', (path) => {
  const { packages } = JSON.parse(readFileSync(path, 'utf8'));
  expect(Object.keys(packages).filter((name) => 'resolved' in packages[name])).toEqual([]);
});
