import { readdirSync } from 'node:fs';
import { resolve } from 'node:path';
import ts from 'typescript';
import { expect, test } from 'vitest';

test("both builds' declarations compile in one program, and type each framework's request", () => {
  const declarations = readdirSync('dist').filter((file) => /\.d\.c?ts$/.test(file));
  const files = ['test/package/adapter-types.ts', ...declarations.map((file) => `dist/${file}`)].map((file) =>
    resolve(file),
  );
  const program = ts.createProgram(files, { strict: true, module: ts.ModuleKind.NodeNext, types: ['node'] });
  const errors = files.flatMap((file) => program.getSemanticDiagnostics(program.getSourceFile(file)));
  expect(ts.formatDiagnostics(errors, ts.createCompilerHost({}))).toBe('');
});
