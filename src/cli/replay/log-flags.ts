// The arguments by which `replay` and `suggest` find and read logs.
import type { Command } from 'commander';
import { repeated } from '../options.ts';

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
    .option('--field <what=name>', 'name a field of JSON or CSV, such as time=ts; may be repeated', repeated)
    .option('--time-zone <zone>', 'the zone of times that name none (default: UTC)')
    .option('--trust-proxy <proxies>', 'take the client from X-Forwarded-For: a number of proxies, or their ranges')
    .option('--reorder <lines>', 'how far from its place in time a line may be (default: 50000)');
}
