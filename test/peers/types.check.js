import { readdirSync } from 'node:fs';
import { createRequire } from 'node:module';
import { join } from 'node:path';
import { expect, test } from 'vitest';
import { distName, ENTRIES } from '../../scripts/entries.js';
import { ROOT } from '../../scripts/setup/run.js';

const ts = createRequire(new URL('oldest/', import.meta.url))('typescript');

const filesIn = (folder, pattern) =>
  readdirSync(join(ROOT, folder))
    .filter((file) => pattern.test(file))
    .map((file) => join(ROOT, folder, file));

/** The errors in `files` alone: what other packages declare is their own affair. */
function errorsIn(files, options) {
  const built = Object.keys(ENTRIES).map((entry) => [entry, [`dist/${distName(entry)}.d.ts`]]);
  const oldest = ['prom-client', '@opentelemetry/api', '@nestjs/common', '@nestjs/core', 'ioredis', 'redis'].map(
    (name) => [name, [`test/peers/oldest/node_modules/${name}`]],
  );
  const paths = Object.fromEntries([
    ...built,
    ...oldest,
    ['hono', ['test/peers/oldest/node_modules/hono/dist/types/index.d.ts']],
  ]);
  const json = {
    strict: true,
    target: 'es2022',
    module: 'esnext',
    moduleResolution: 'bundler',
    baseUrl: '.',
    paths,
    ...options,
  };
  const compilerOptions = ts.convertCompilerOptionsFromJson(json, ROOT).options;
  const program = ts.createProgram(files, compilerOptions);
  const errors = files
    .map((file) => program.getSourceFile(file))
    .flatMap((file) => [...program.getSyntacticDiagnostics(file), ...program.getSemanticDiagnostics(file)])
    // Before 5.4 the compiler cannot infer each of `rules` apart, so it lets this mistake by.
    .filter(({ file, start }) => !file.text.startsWith("// @ts-expect-error Another rule's tier", start));
  return ts.formatDiagnostics(errors, ts.createCompilerHost({}));
}

test('TypeScript 5.0 compiles the declarations, and programs that use them, with the oldest peers', () => {
  expect(ts.versionMajorMinor).toBe('5.0');
  const files = [
    ...filesIn('dist', /\.d\.c?ts$/),
    ...filesIn('test/peers', /\.ts$/),
    ...filesIn('test/http/types', /\.ts$/),
  ];
  expect(errorsIn(files, { types: ['node'], experimentalDecorators: true })).toBe('');
});

test("it compiles the portable entries' declarations without Node's types", () => {
  const files = filesIn('dist', /^(index|redis|outbound|web|shared-types)\.d\.ts$/);
  expect(errorsIn(files, { types: [] })).toBe('');
});
