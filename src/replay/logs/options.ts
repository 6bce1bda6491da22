import { HeadgateError } from '../../errors.ts';
import { parseTrustProxy, type Trust } from '../../http/core/proxies.ts';
import { describe } from '../../limits/check.ts';
import { type Zone, zoneNamed } from '../../limits/zone.ts';
import { FieldNames } from './formats/field-names.ts';
import { LOG_FORMATS, type LogFormat, type LogOptions } from './types.ts';

export interface Settings {
  format: LogFormat | undefined;
  names: FieldNames;
  zone: Zone | undefined;
  trust: Trust | undefined;
  reorderLines: number;
}

const DEFAULT_REORDER_LINES = 50_000;
const MAX_REORDER_LINES = 5_000_000;

const OTHER_NAMES: Partial<Record<LogFormat, string[]>> = {
  combined: ['nginx', 'apache', 'common', 'clf', 'main', 'vhost_combined', 'ingress-nginx'],
  envoy: ['istio'],
  alb: ['elb', 'aws-alb'],
  w3c: ['iis', 'cloudfront'],
  json: ['jsonl', 'ndjson'],
  csv: ['tsv'],
};

export function settingsOf({ paths, format, fields = [], timeZone, trustProxy, reorder }: LogOptions): Settings {
  if (paths.length === 0) fail('Name a log file, or - for standard input.');
  return {
    format: format === undefined ? undefined : formatNamed(format),
    names: new FieldNames(fields),
    zone: timeZone === undefined ? undefined : zoneOf(timeZone),
    trust: trustProxy === undefined ? undefined : trustOf(trustProxy),
    reorderLines: reorder === undefined ? DEFAULT_REORDER_LINES : linesOf(reorder),
  };
}

function formatNamed(name: string): LogFormat {
  const lower = name.toLowerCase();
  return (
    LOG_FORMATS.find((format) => format === lower || OTHER_NAMES[format]?.includes(lower)) ??
    fail(`--format is ${describe(name)}, but must be one of ${LOG_FORMATS.join(', ')}. Leave it out to have it found.`)
  );
}

function zoneOf(name: string): Zone {
  return (
    zoneNamed(name) ??
    fail(`--time-zone is ${describe(name)}, but must be an IANA name, such as Europe/Berlin, America/New_York or UTC.`)
  );
}

function trustOf(given: NonNullable<LogOptions['trustProxy']>): Trust {
  if (typeof given === 'function') return given;
  try {
    if (given === 'false') return parseTrustProxy(false);
    return parseTrustProxy(typeof given === 'string' && /^\d+$/.test(given) ? Number(given) : given);
  } catch {
    return fail(
      `--trust-proxy is ${describe(given)}, but must be the number of proxies in front of the server, or their ` +
        'addresses. Write --trust-proxy 1, or --trust-proxy 10.0.0.0/8,::1.',
    );
  }
}

function linesOf(given: number | string): number {
  const lines = typeof given === 'number' ? given : /^\d[\d,_]*$/.test(given) ? Number(given.replace(/\D/g, '')) : 0;
  if (Number.isInteger(lines) && lines >= 1 && lines <= MAX_REORDER_LINES) return lines;
  return fail(`--reorder is ${describe(given)}, but must be a number of lines from 1 to 5,000,000, such as 200000.`);
}

function fail(message: string): never {
  throw new HeadgateError('INVALID_CONFIG', message);
}
