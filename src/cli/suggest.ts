import type { Command } from 'commander';
import { type Context, examples } from './command.ts';
import { repeated } from './options.ts';
import { addLogOptions, type LogFlags } from './replay/log-flags.ts';

export interface SuggestFlags extends LogFlags {
  path?: string[];
  method?: string[];
  key?: string[];
  json?: boolean;
}

export function addSuggest(program: Command, context: Context): void {
  const command = program
    .command('suggest')
    .summary('find limits that would have left nearly all clients in access logs alone')
    .description("Shows clients' peak rates in access logs, and the limits that leave 99% and 99.9% of them alone.")
    .option('--path <pattern>', 'only requests for this path, such as /login or /api/**; may be repeated', repeated)
    .option('--method <method>', 'only requests with this method; may be repeated', repeated)
    .option('--key <source>', 'who a client is, such as header:x-api-key; repeat it for a compound key', repeated)
    .option('--json', 'print one JSON value');
  addLogOptions(command)
    .addHelpText(
      'after',
      examples([
        'headgate suggest /var/log/nginx/access.log*',
        'headgate suggest access.log --method POST --path /login',
        "headgate suggest caddy.log --path '/api/**' --key header:x-api-key",
      ]),
    )
    .action(async (paths: string[], flags: SuggestFlags) => {
      const { runSuggest } = await import('./replay/run-suggest.ts');
      await runSuggest(paths, flags, context);
    });
}
