import { readFileSync } from 'node:fs';
import { expect, test } from 'vitest';
import { drawAlgorithms, PICTURE_PATH } from '../../scripts/docs/algorithms-picture.js';

test("the algorithms' picture shows what today's code decides", async () => {
  expect(readFileSync(PICTURE_PATH, 'utf8'), 'Redraw it with `npm run draw`.').toBe(await drawAlgorithms());
});
