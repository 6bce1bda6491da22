// `serve`: the service, from its start to a signal.

import { type Command, InvalidArgumentError, Option } from 'commander';
import { HEADER_NAME } from '../http/core/header-name.ts';
import { parseTrustProxy, type Trust } from '../http/core/proxies.ts';
import { parseRange, type Range } from '../limits/ranges.ts';
import { checkServable } from '../service/fit.ts';
import type { Service } from '../service/service.ts';
import { type Context, type Environment, examples, Failure } from './command.ts';
import { trustProxy, wholeNumber } from './options.ts';
import { readPolicy } from './policy-file.ts';
import { cannotUse, openStore } from './stores/open.ts';
import { readStoreSettings, type StoreFlags, withStoreOptions } from './stores/options.ts';

interface ServeFlags extends StoreFlags {
  host: string;
  port: number;
  proxy?: string;
  trustProxy?: Trust;
  allowFrom?: Range[];
  value?: Map<string, string>;
}

/** Half of what the example proxies wait, so that an outage is answered by its policy and not passed. */
const TIMEOUT_MS = 100;

function ranges(text: string, earlier: readonly Range[] = []): Range[] {
  const given = text.split(',').map((each) => parseRange(each.trim()));
  if (given.includes(undefined))
    throw new InvalidArgumentError('Write addresses or ranges, such as 10.0.0.0/8,fd00::/8.');
  return [...earlier, ...(given as Range[])];
}

function valueHeaders(text: string, earlier?: ReadonlyMap<string, string>): Map<string, string> {
  const [, name, header = ''] = /^([^=]+)=(.+)$/.exec(text) ?? [];
  if (!HEADER_NAME.test(header)) throw new InvalidArgumentError('Write NAME=HEADER, such as plan=X-Plan.');
  return new Map(earlier).set(name, header.toLowerCase());
}

/** The peer has been allowed to ask, so ranges need not name it. */
function proxiesPassed(text: string): Trust {
  const trust = trustProxy(text);
  return /[.:]/.test(text) ? (address, hop) => hop === 0 || trust(address, hop) : trust;
}

/** An empty host would mean every address. */
function hostName(text: string): string {
  if (text.trim() === '') throw new InvalidArgumentError('Write an address, such as 127.0.0.1, or 0.0.0.0 for all.');
  return text.replace(/^\[(.*)\]$/, '$1');
}

export function addServe(program: Command, context: Context): void {
  const proxies = ['nginx', 'caddy', 'traefik', 'envoy'];
  const command = program
    .command('serve')
    .summary('answer nginx, Caddy, Traefik, Envoy or any program over HTTP')
    .description(
      'Applies a policy for a proxy (/check) and for programs in any language (/v1/consume, /v1/peek). ' +
        'It reloads the policy when it is saved and on SIGHUP, and drains on SIGTERM.',
    )
    .argument('<policy>', 'a YAML or JSON file')
    .option('--host <address>', 'the address to listen on', hostName, '127.0.0.1')
    .option('--port <number>', 'the port, or 0 for a free one', wholeNumber(0, 65_535), 8080)
    .addOption(new Option('--proxy <name>', 'only Envoy needs to be named').choices(proxies))
    .option('--allow-from <ranges>', 'who may ask /check, besides loopback', ranges)
    .option(
      '--trust-proxy <proxies>',
      'how many proxies a request has passed, or their ranges (default: 1)',
      proxiesPassed,
    )
    .option('--value <name=header>', 'read value:NAME from a header that the proxy sets', valueHeaders);
  withStoreOptions(command, TIMEOUT_MS)
    .addHelpText('after', '  HEADGATE_TOKEN       the bearer token of /v1; with none, /v1 answers only loopback')
    .addHelpText(
      'after',
      examples([
        'headgate serve headgate.yaml',
        'headgate serve headgate.yaml --store redis://127.0.0.1:6379 --instances 3',
        'headgate serve headgate.yaml --host 0.0.0.0 --allow-from 10.0.0.0/8 --value plan=X-Plan',
      ]),
    )
    .action((path: string, flags: ServeFlags) => serve(path, flags, context));
}

/** A token that is read from a file often ends in a line break, which no header could hold. */
function tokenOf(env: Environment): string | undefined {
  const token = env.HEADGATE_TOKEN?.trim() || undefined;
  if (/[^ -~]/.test(token ?? '')) throw new Failure('HEADGATE_TOKEN must be printable ASCII, to fit in a header.');
  return token;
}

async function serve(policyPath: string, flags: ServeFlags, { terminal, env, cwd, signals }: Context): Promise<void> {
  const log = (line: string): void => terminal.note(`${new Date().toISOString()} ${line.replace(/\s*\n\s*/g, ' ')}`);
  const settings = readStoreSettings(flags, env);
  const token = tokenOf(env);
  let service: Service | undefined;
  signals.on('SIGHUP', () => service?.reload());
  const stopped = new Promise((resolve) => {
    for (const signal of ['SIGTERM', 'SIGINT'] as const) signals.on(signal, () => resolve(signal));
  });

  // A bad policy is told before any wait for the store.
  checkServable(await readPolicy(policyPath));
  const { Service } = await import('../service/service.ts');
  const { store, failure, isRefused, close } = await openStore(settings, cwd);
  try {
    // A store that is only down does not stop it: with no service, proxies would let everything pass.
    if (failure !== undefined && isRefused) throw cannotUse(settings.location, failure);
    service = new Service({
      policyPath,
      store,
      token,
      log,
      isEnvoy: flags.proxy === 'envoy',
      allowFrom: flags.allowFrom ?? [],
      trust: flags.trustProxy ?? parseTrustProxy(1),
      valueHeaders: flags.value ?? new Map(),
    });
    await service.listen(flags.host, flags.port, settings.location.label).catch((error) => {
      const advice =
        error.code === 'EADDRINUSE' ? 'Stop what is there, or choose another --port' : 'Check --host and --port';
      throw new Failure(`Could not listen: ${error.message}. ${advice}.`);
    });
    if (failure !== undefined) service.outages.begin(cannotUse(settings.location, failure).message);
    log(`Stopping on ${await stopped}.`);
  } finally {
    await service?.close();
    await close();
  }
}
