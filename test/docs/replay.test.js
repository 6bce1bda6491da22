import { readFileSync } from 'node:fs';
import { expect, test } from 'vitest';
import { exampleLog } from '../../scripts/replay-example.js';
import { fileWith, headgate } from '../cli/support.js';

test('the page on replay shows what its commands print', async () => {
  const paths = {
    'access.log': fileWith(exampleLog(), 'access.log'),
    'headgate.yaml': 'examples/replay/headgate.yaml',
  };
  const shown = [...readFileSync('docs/replay.md', 'utf8').matchAll(/^\$ headgate (.+)\n([^`]*)```/gm)];
  expect(shown).toHaveLength(2);
  for (const [, command, output] of shown) {
    const { stdout } = await headgate(command.split(' ').map((word) => paths[word] ?? word));
    expect(stdout, command).toBe(output);
  }
});
