import { expect, test } from 'vitest';
import { missingComments } from '../../scripts/docs/comments.js';
import { brokenLinks } from '../../scripts/docs/links.js';
import { sampleErrors } from '../../scripts/docs/samples.js';

const page = (...lines) => ({ path: 'docs/made-up.md', text: lines.join('\n') });

test("a wrong sample is reported at the page's line, and samples share no names", () => {
  const errors = sampleErrors([
    page(
      '# Title',
      '```ts',
      "import { createLimiter } from 'headgate';",
      "const api = createLimiter({ tiers: { free: '1/s' } });",
      "await api.tryConsume('key', { tier: 'fre' });",
      '```',
      '```sh',
      'not code',
      '```',
      '```js',
      'api.reset();',
      '```',
    ),
  ]);
  expect(errors).toEqual([
    expect.stringMatching(/^docs\/made-up.md:5:\d+: .*"fre"/),
    expect.stringMatching(/^docs\/made-up.md:11:1: Cannot find name 'api'/),
  ]);
});

test('an export or an option with no doc comment is reported', () => {
  const names = missingComments(['test/docs/undocumented.ts']).map((problem) => problem.split(' ')[1]);
  expect(names).toEqual(['bareOption', 'bareFunction']);
});

test('a link to a missing file or heading is reported', () => {
  const links = brokenLinks(
    page(
      '## The `try` methods',
      '[good](#the-try-methods) [good](../LICENSE) [outside](https://example.com) `[code](nothing.md)`',
      '[bad](nothing.md) [bad](#nothing)',
      '<img src="nothing.svg"> [bad](algorithms.md#nothing)',
    ),
  );
  expect(links).toEqual([
    'docs/made-up.md:3: nothing.md leads nowhere.',
    'docs/made-up.md:3: #nothing leads nowhere.',
    'docs/made-up.md:4: nothing.svg leads nowhere.',
    'docs/made-up.md:4: algorithms.md#nothing leads nowhere.',
  ]);
});
