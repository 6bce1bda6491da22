// `npm run draw`: redraws the picture in docs/algorithms.md.
import { writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { ROOT, setUp } from './setup/index.js';

setUp();
const { drawAlgorithms, PICTURE_PATH } = await import('./docs/algorithms-picture.js');
writeFileSync(join(ROOT, PICTURE_PATH), await drawAlgorithms());
