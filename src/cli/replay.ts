import { type Command, Option } from 'commander';
import { type Context, examples, UsageError } from './command.ts';
import { wholeNumber } from './options.ts';
import { addLogOptions, type LogFlags } from './replay/log-flags.ts';

export interface ReplayFlags extends LogFlags {
  policy?: string;
  limits?: string;
  html?: string;
  top: number;
  json?: boolean;
}

const DEFAULT_TOP = 10;
const MAX_TOP = 10_000;

export function addReplay(program: Command, context: Context): void {
  const command = program
    .command('replay')
    .summary('show what a policy would have done to the requests in access logs')
    .description('Runs access logs through a policy or a limit, and shows who would have been refused.')
    .option('--policy <file>', 'the policy to try')
    .addOption(new Option('--limits <rates>', "limits for each client address, such as '100/min'").conflicts('policy'))
    .option('--html <file>', 'also write a report with charts, as one file')
    .option('--top <count>', "how many of each rule's most refused keys to name", wholeNumber(0, MAX_TOP), DEFAULT_TOP)
    .option('--json', 'print one JSON value');
  addLogOptions(command)
    .addHelpText(
      'after',
      examples([
        "headgate replay access.log --limits '100/min'",
        'headgate replay /var/log/nginx/access.log* --policy headgate.yaml --html report.html',
        'docker logs proxy | headgate replay - --policy headgate.yaml --trust-proxy 1',
      ]),
    )
    .action(async (paths: string[], flags: ReplayFlags) => {
      if (flags.policy === undefined && flags.limits === undefined) {
        throw new UsageError("Say what to try: --policy headgate.yaml, or --limits '100/min'.");
      }
      const { runReplay } = await import('./replay/run-replay.ts');
      await runReplay(paths, flags, context);
    });
}
