import { imported, required } from './load.cjs';
import use from './use.cjs';

const esm = await imported();
const cjs = required();
for (const mine of [esm, cjs]) {
  for (const theirs of [esm, cjs]) await use(mine, theirs);
}
console.log(esm.createLimiter === cjs.createLimiter ? 'one copy' : 'two copies');
