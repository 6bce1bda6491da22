import { spawnSync } from 'node:child_process';
import { readFileSync } from 'node:fs';
import ts from 'typescript';
import { expect, test } from 'vitest';
import { parseMarkdown } from '../../scripts/docs/markdown.js';

const { blocks } = parseMarkdown(readFileSync('docs/plans.md', 'utf8'));
const sampleWith = (text) => blocks.find(({ code }) => code.includes(text)).code;

function linesPrintedBy(code) {
  const input = ts.transpile(code, { target: 'es2022', module: 'es2022' });
  const { stdout, stderr } = spawnSync(process.execPath, ['--input-type=module'], { input, encoding: 'utf8' });
  return (stdout + stderr).trim().split('\n');
}

test('the usage sample prints what its comments say', () => {
  const code = sampleWith('api.inspect');
  expect(linesPrintedBy(code)).toEqual(code.match(/(?<=; \/\/ ).*/g));
});

test('the notice sample sends one notice in each month', () => {
  const before = `
    import { manualClock, memoryStore } from 'headgate';
    const clock = manualClock(Date.UTC(2030, 0));
    const store = memoryStore({ clock });
    const api = createLimiter({ limits: '100/calendar month', store });
    const sendNotice = async (id) => console.log(id, new Date(clock.now()).getUTCMonth());`;
  const after = `
    for (const month of [0, 1]) {
      clock.set(Date.UTC(2030, month));
      await api.tryConsume('below', { cost: 79 });
      await Promise.all(Array.from({ length: 20 }, () => api.tryConsume('past', { cost: 7 })));
      await new Promise(setImmediate);
    }`;
  const sample = sampleWith('quota-notice').replace(/^declare .*/gm, '');
  expect(linesPrintedBy(before + sample + after)).toEqual(['past 0', 'past 1']);
});
