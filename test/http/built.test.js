import { spawnSync } from 'node:child_process';
import { createRequire } from 'node:module';
import { fileURLToPath } from 'node:url';
import { expect, test } from 'vitest';

const here = (path) => fileURLToPath(new URL(path, import.meta.url));

function run(...args) {
  const { status, stdout, stderr } = spawnSync(process.execPath, args, { cwd: here('.'), encoding: 'utf8' });
  return { status, output: stdout + stderr };
}

test("the built types fit each framework, and catch what the samples' @ts-expect-error lines say", () => {
  const tsc = createRequire(import.meta.url).resolve('typescript/bin/tsc');
  expect(run(tsc, '--project', 'types')).toEqual({ status: 0, output: '' });
});

test.each(['headgate/nest', '../../dist/nest.cjs'])('%s loads by require', (path) => {
  const script = `Object.keys(require('${path}')).sort().join()`;
  expect(run('--no-warnings', '--print', script).output).toBe('RateLimit,RateLimitGuard,RateLimitModule\n');
});
