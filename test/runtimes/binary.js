import { existsSync, readdirSync } from 'node:fs';
import { join } from 'node:path';
import { ROOT } from '../../scripts/setup/run.js';

/** npm installs only this platform's package of a runtime's scope. */
export function binary(scope, path) {
  const folder = join(ROOT, 'test/runtimes/engines/node_modules', scope);
  const found =
    existsSync(folder) &&
    readdirSync(folder)
      .map((name) => join(folder, name, path))
      .find(existsSync);
  if (!found) throw new Error(`${path} is not installed. \`npm test\` installs it in test/runtimes/engines.`);
  return found;
}
