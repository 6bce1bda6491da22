// `npm run fixture:rows`. It adds new kinds, and leaves the rest: databases hold rows like those.
import { readFileSync, writeFileSync } from 'node:fs';
import { ROW_KINDS, setUpRowKind } from './kinds.js';

const file = new URL('fixture.json', import.meta.url);
const fixture = JSON.parse(readFileSync(file, 'utf8'));
for (const [name] of ROW_KINDS.filter(([each]) => !(each in fixture))) {
  const { write, dump } = setUpRowKind(name);
  await write();
  fixture[name] = dump();
  console.log(`Added ${name}.`);
}
writeFileSync(file, `${JSON.stringify(fixture, null, 2)}\n`);
