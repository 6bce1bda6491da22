// The built entry, in other processes and other realms.
import { execFileSync } from 'node:child_process';
import { runInNewContext } from 'node:vm';
import { Rolldown } from 'tsdown';
import { expect, test } from 'vitest';
import { SAMPLE, scratchFile } from './support.js';

test('a watched policy follows its file on real timers, serves a CommonJS adapter, and lets the process end', () => {
  const program = `
    import { writeFileSync } from 'node:fs';
    import { createRequire } from 'node:module';
    import { setTimeout } from 'node:timers/promises';
    import { loadPolicy } from 'headgate/policy';
    const { rateLimit } = createRequire(process.cwd() + '/')('./dist/node.cjs');
    const limit = rateLimit({ policy: loadPolicy(process.argv[1], { watch: true }), values: { plan() {} } });
    writeFileSync(process.argv[1], '{ "rules": { "name": "new", "limits": "1/s" } }');
    while (limit.limiter.name === 'everyone') await setTimeout(20);
    console.log(limit.limiter.name);`;
  const args = ['--input-type=module', '--eval', program, scratchFile(SAMPLE)];
  expect(execFileSync(process.execPath, args, { encoding: 'utf8', timeout: 30_000 })).toBe('new\n');
});

test("parsePolicy works in a bundle with none of Node's globals or modules, where loadPolicy says what to use", async () => {
  const { output } = await Rolldown.build({
    input: 'dist/policy.js',
    platform: 'browser',
    write: false,
    output: { format: 'iife', name: 'headgate' },
  });
  const globals = { TextDecoder, TextEncoder, URL, URLSearchParams, performance, setTimeout, clearTimeout };
  const { parsePolicy, loadPolicy } = runInNewContext(`${output[0].code}; headgate`, globals);
  expect(parsePolicy(SAMPLE).current.rules.map(({ name }) => name)).toEqual(['everyone', 'login', 'api']);
  expect(() => parsePolicy('rulez: []')).toThrow(/line 1: .*Did you mean rules/);
  expect(() => loadPolicy('headgate.yaml')).toThrow(/needs a runtime with files.*Use parsePolicy/);
});
