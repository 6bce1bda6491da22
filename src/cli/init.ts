// `init`: a first policy.
import { writeFileSync } from 'node:fs';
import { resolve } from 'node:path';
import type { Command } from 'commander';
import { type Context, examples, Failure } from './command.ts';
import { printable } from './text.ts';

const STARTER = `# yaml-language-server: $schema=./node_modules/headgate/policy.schema.json
# Try a request against it: headgate check headgate.yaml 'POST /login'

# These pass uncounted.
exempt:
  - path: /health

# These get a 403.
# deny:
#   - address: 203.0.113.0/24

# Every rule that matches a request applies. A refusal is a 429.
rules:
  # With no match it is every request, and with no key it counts by client address.
  - name: everyone
    limits: 20/s; 600/min

  - name: login
    match: { method: POST, path: /login }
    limits: 5/min
    blockFor: [1m, 10m, 1h] # each time that it is exceeded, a longer block

  # - name: api
  #   match: { path: /api/** }
  #   key: header:x-api-key
  #   limits: 60/min
  #   shadow: true # count, but refuse nothing
`;

export function addInit(program: Command, { terminal, cwd }: Context): void {
  program
    .command('init')
    .summary('write a first policy')
    .description('Writes a short, commented policy. It never overwrites a file.')
    .argument('[file]', 'where to write it', 'headgate.yaml')
    .option('--json', 'print one JSON value')
    .addHelpText('after', examples(['headgate init', 'headgate init config/limits.yaml']))
    .action((file: string, { json }: { json?: boolean }) => {
      if (/\.json$/i.test(file)) throw new Failure(`The policy has comments, so it is YAML. End ${file} in .yaml.`);
      try {
        writeFileSync(
          resolve(cwd, file),
          STARTER.replace('headgate.yaml', () => printable(file)),
          { flag: 'wx' },
        );
      } catch (error) {
        const { code, message } = error as NodeJS.ErrnoException;
        if (code !== 'EEXIST') throw new Failure(`Could not write the policy: ${message}`);
        throw new Failure(`${file} exists already, and was left as it is. Name another file: headgate init FILE`);
      }
      return json ? terminal.json({ file }) : terminal.print(printable(`Wrote ${file}. Next: headgate serve ${file}`));
    });
}
