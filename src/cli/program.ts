// The `headgate` command: arguments in, an exit status out.
import { createRequire } from 'node:module';
import { Command, CommanderError } from 'commander';
import { HeadgateError } from '../errors.ts';
import { addChanges } from './changes.ts';
import { addCheck } from './check.ts';
import { type Context, examples, Failure, UsageError } from './command.ts';
import { addInit } from './init.ts';
import { addInspect, addList } from './looks.ts';
import { addReplay } from './replay.ts';
import { addServe } from './serve.ts';
import { hasStrayUrl, withoutSecrets } from './stores/secrets.ts';
import { addSuggest } from './suggest.ts';

const COMMANDS: readonly ((program: Command, context: Context) => void)[] = [
  addInit,
  addCheck,
  addReplay,
  addSuggest,
  addServe,
  addList,
  addInspect,
  addChanges,
];

const FAILED = 1;
const BAD_USAGE = 2;

function createProgram(context: Context): Command {
  const { terminal } = context;
  const { version } = createRequire(import.meta.url)('headgate/package.json');
  const program = new Command('headgate')
    .description('Rate limits from one policy file: serve them to a proxy, try them on logs, and manage their keys.')
    .version(version, '-V, --version', 'print the version')
    .helpOption('-h, --help', 'print this help')
    .helpCommand('help [command]', "print a command's options and examples")
    .configureHelp({ subcommandTerm: (command) => command.name() })
    .configureOutput({
      writeOut: (text) => terminal.stdout.write(text),
      writeErr: (text) => terminal.stderr.write(text),
      outputError: (text) => terminal.error(withoutSecrets(text.replace(/^error: /, '').trimEnd())),
    })
    .exitOverride()
    .addHelpText(
      'after',
      examples([
        'headgate init',
        "headgate check headgate.yaml 'POST /login'",
        'headgate serve headgate.yaml --store redis://127.0.0.1:6379',
        'headgate list login --state blocked --store redis://127.0.0.1:6379',
      ]),
    );
  for (const add of COMMANDS) add(program, context);
  return program;
}

export async function run(args: readonly string[], context: Context): Promise<number> {
  const { terminal } = context;
  const program = createProgram(context);
  try {
    if (hasStrayUrl(args)) throw new UsageError("A store's URL goes after --store, or in HEADGATE_STORE.");
    await program.parseAsync(args, { from: 'user' });
    return 0;
  } catch (error) {
    if (error instanceof CommanderError && error.exitCode === 0) return 0;
    if (error instanceof CommanderError && error.code === 'commander.help') return BAD_USAGE;
    if (!(error instanceof CommanderError)) terminal.error(explain(error));
    if (!(error instanceof CommanderError || error instanceof UsageError)) return FAILED;
    const isNamed = program.commands.some((command) => command.name() === args[0]);
    terminal.note(`Run headgate ${isNamed ? `${args[0]} ` : ''}--help for the options and examples.`);
    return BAD_USAGE;
  }
}

/** Only a fault of headgate's own is shown with its stack. */
function explain(error: unknown): string {
  if (!(error instanceof Error)) return String(error);
  const isOurs = error instanceof HeadgateError || error instanceof Failure || error instanceof UsageError;
  return isOurs || 'syscall' in error ? error.message : (error.stack ?? error.message);
}
