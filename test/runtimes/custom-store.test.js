import { execFile } from 'node:child_process';
import { mkdirSync, mkdtempSync, readFileSync, rmSync, symlinkSync, writeFileSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { promisify } from 'node:util';
import { expect, it, onTestFinished } from 'vitest';
import { parseMarkdown } from '../../scripts/docs/markdown.js';
import { ROOT } from '../../scripts/setup/run.js';
import { binary } from './binary.js';
import { environmentFor } from './runtimes.js';

it("runs the docs' driver on Deno KV, where it passes checkStore and keeps usage between processes", async () => {
  const folder = mkdtempSync(join(tmpdir(), 'headgate-kv-'));
  onTestFinished(() => rmSync(folder, { recursive: true }));
  mkdirSync(join(folder, 'node_modules'));
  symlinkSync(ROOT, join(folder, 'node_modules/headgate'));
  writeFileSync(join(folder, 'package.json'), '{ "type": "module", "dependencies": { "headgate": "*" } }');
  writeFileSync(join(folder, 'app.js'), parseMarkdown(readFileSync('docs/custom-store.md', 'utf8')).blocks[0].code);
  const args = [
    'run',
    '--no-lock',
    '--cached-only',
    '--node-modules-dir=manual',
    '--unstable-kv',
    '--allow-read',
    '--allow-write',
    'app.js',
  ];
  const options = { cwd: folder, env: { ...environmentFor({}), DENO_DIR: folder } };
  const run = async () => (await promisify(execFile)(binary('@deno', 'deno'), args, options)).stdout;
  expect([await run(), await run()]).toEqual(['99\n', '98\n']);
});
