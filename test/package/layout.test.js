import { readdirSync, readFileSync } from 'node:fs';
import { posix } from 'node:path';
import ts from 'typescript';
import { expect, test } from 'vitest';

/** A file may import from its own folder and from later rows. `*` is the files directly in src/. */
const LAYERS = [
  ['cli'],
  ['service', 'replay'],
  ['policy'],
  ['http', 'outbound', 'telemetry'],
  ['index.ts'],
  ['limiter'],
  ['stores/redis', 'stores/memory', 'stores/postgres', 'stores/sqlite'],
  ['stores/custom'],
  ['stores/shared'],
  ['stores'],
  ['rules'],
  ['algorithms'],
  ['limits'],
  ['*'],
];

function placeOf(file) {
  const isIn = (folder) => file === folder || file.startsWith(`${folder}/`) || (folder === '*' && !file.includes('/'));
  const folder = LAYERS.flat().find(isIn);
  if (!folder) throw new Error(`src/${file} is in no layer.`);
  return { folder, depth: LAYERS.findIndex((row) => row.includes(folder)) };
}

function isAllowed([from, to]) {
  const [source, target] = [placeOf(from), placeOf(to)];
  // The command opens the store that it is asked for, by that store's own entry.
  if (source.folder === 'cli' && /^stores\/(redis|postgres|sqlite)\/index\.ts$/.test(to)) return true;
  // A replay finds peaks with the limits' own meters, so that it has no copy of one.
  if (source.folder === 'replay' && target.folder === 'algorithms') return true;
  // The limiter knows a database only as a store, which keeps each out of the root entry.
  if (/^stores\/(redis|postgres|sqlite)/.test(target.folder)) return source.folder === target.folder;
  if (target.folder === 'stores/custom') return /^stores\/(custom|postgres|sqlite)/.test(source.folder);
  if (source.depth < placeOf('index.ts').depth && /^(stores|rules|algorithms)/.test(target.folder)) return false;
  return source.folder === target.folder || source.depth < target.depth;
}

const imports = readdirSync('src', { recursive: true })
  .filter((file) => file.endsWith('.ts'))
  .flatMap((file) =>
    ts
      .preProcessFile(readFileSync(`src/${file}`, 'utf8'))
      .importedFiles.filter(({ fileName }) => fileName.startsWith('.'))
      .map(({ fileName }) => [file, posix.join(posix.dirname(file), fileName)]),
  );

test('imports in src point only down the layers', () => {
  expect(imports).toContainEqual(['errors.ts', 'decision.ts']);
  expect(imports.filter((pair) => !isAllowed(pair))).toEqual([]);
});

test.each([
  ['limits/key.ts', 'algorithms/plan.ts'],
  ['stores/memory/index.ts', 'limiter/types.ts'],
  ['limiter/types.ts', 'stores/redis/index.ts'],
  ['limiter/config.ts', 'stores/custom/store.ts'],
  ['stores/custom/store.ts', 'stores/postgres/index.ts'],
  ['http/web.ts', 'outbound/index.ts'],
  ['http/core/gate.ts', 'policy/enforcer.ts'],
  ['policy/read.ts', 'service/index.ts'],
  ['policy/enforcer.ts', 'stores/backend.ts'],
  ['replay/index.ts', 'service/index.ts'],
  ['service/index.ts', 'cli/index.ts'],
  ['cli/index.ts', 'stores/redis/store.ts'],
  ['errors.ts', 'index.ts'],
  ['rules/decide.ts', 'stores/backend.ts'],
  ['http/core/gate.ts', 'stores/backend.ts'],
  ['outbound/index.ts', 'stores/memory/index.ts'],
  ['telemetry/observe.ts', 'stores/types.ts'],
])('%s may not import %s', (from, to) => {
  expect(isAllowed([from, to])).toBe(false);
});

test('nothing asks a store which kind it is', () => {
  const asks = (file) =>
    /\bkind\s*[!=]==?\s*'(memory|redis|postgres|sqlite|custom)'/.test(readFileSync(`src/${file}`, 'utf8'));
  expect([...new Set(imports.flat())].filter(asks)).toEqual([]);
});

test('each rule and algorithm in Lua has its file in TypeScript, and each rule its file in Lua', () => {
  const namesIn = (folder) => readdirSync(`src/${folder}`).map((file) => posix.parse(file).name);
  expect(namesIn('algorithms')).toEqual(expect.arrayContaining(namesIn('stores/redis/lua/algorithms')));
  // These two hold only types and numbers, which the Lua takes from them.
  expect([...namesIn('stores/redis/lua/rules'), 'call', 'record'].sort()).toEqual(namesIn('rules').sort());
});
