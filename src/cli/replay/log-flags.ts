// The arguments by which `replay` and `suggest` find and read logs.
import type { Command } from 'commander';
import { repeated } from '../options.ts';
import { printable } from '../text.ts';

export interface LogFlags {
  format?: string;
  field?: string[];
  timeZone?: string;
  trustProxy?: string;
  reorder?: string;
}

export function addLogOptions(command: Command): Command {
  return command
    .argument('<log...>', 'access logs in any order, plain or gzipped; - is standard input')
    .optionsGroup('Reading logs:')
    .option('--format <name>', 'insist on a format, such as nginx, caddy, alb, json or csv')
    .option(
      '--field <what=name>',
      'name a field of the log, such as time=ts or header:x-api-key=2; may be repeated',
      repeated,
    )
    .option('--time-zone <zone>', 'the zone of times that name none (default: UTC)')
    .option('--trust-proxy <proxies>', 'take the client from X-Forwarded-For: a number of proxies, or their ranges')
    .option('--reorder <lines>', 'how far from its place in time a line may be (default: 50000)');
}

/** The flags as a shell would take them, each after a space. */
export function logFlagsText({ format, field = [], timeZone, trustProxy, reorder }: LogFlags): string {
  const flag = (name: string, value?: string): string => (value === undefined ? '' : ` --${name} ${shellWord(value)}`);
  return [
    flag('format', format),
    ...field.map((each) => flag('field', each)),
    flag('time-zone', timeZone),
    flag('trust-proxy', trustProxy),
    flag('reorder', reorder),
  ].join('');
}

function shellWord(text: string): string {
  return /^[\w:=,./+-]+$/.test(text) ? text : `'${printable(text).replaceAll("'", "'\\''")}'`;
}
