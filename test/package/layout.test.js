import { readdirSync, readFileSync } from 'node:fs';
import { posix } from 'node:path';
import ts from 'typescript';
import { expect, test } from 'vitest';

/** A file may import from its own folder and from later rows. `*` is the files directly in src/. */
const LAYERS = [
  ['http', 'outbound', 'telemetry'],
  ['index.ts'],
  ['limiter'],
  ['stores/redis'],
  ['stores/memory'],
  ['stores'],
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
  // The limiter knows Redis only as a store, which keeps Redis out of the root entry.
  if (target.folder === 'stores/redis') return source.folder === target.folder;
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
  ['http/web.ts', 'outbound/index.ts'],
  ['errors.ts', 'index.ts'],
])('%s may not import %s', (from, to) => {
  expect(isAllowed([from, to])).toBe(false);
});
