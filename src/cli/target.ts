// The limiter that a store command works on: a rule of a policy, or any limiter in code, by its name.
import { type Command, Option } from 'commander';
import { createLimiter, type Inspection, type Key, type Limiter, type Limits, memoryStore } from '../index.ts';
import { CORE, type Core } from '../limiter/core.ts';
import { describe } from '../limits/check.ts';
import { keyText } from '../limits/key.ts';
import type { KeyReading } from '../limits/key-json.ts';
import { shortened } from '../policy/keys.ts';
import { type Context, examples, Failure, UsageError } from './command.ts';
import { KEY_HELP, readKey } from './key-argument.ts';
import { readPolicy } from './policy-file.ts';
import { cannotUse, openStore } from './stores/open.ts';
import { readStoreSettings, type StoreFlags, withStoreOptions } from './stores/options.ts';
import { among } from './text.ts';

export interface TargetFlags extends StoreFlags {
  policy?: string;
  limits?: string;
  tier?: string;
  address?: boolean;
  json?: boolean;
}

export interface Target {
  readonly limiter: Limiter;
  /** The store, for messages. */
  readonly label: string;
  /** Whether limits were given, without which usage cannot be shown. */
  readonly hasLimits: boolean;
  readonly tier: string | undefined;
}

/** Where a key stands. `hasUsage` is under any limits at all. */
export type Standing = Inspection & { readonly hasUsage: boolean };

/** All that is known before the store is opened. */
export interface Definition extends KeyReading {
  readonly options: Parameters<typeof createLimiter<Limits, Record<string, Limits>>>[0];
  readonly tier: string | undefined;
}

const TIMEOUT_MS = 3000;
const NO_TABLE = /There is no table|no such table/;

/** Adds the options and help that all store commands share, after the command's own. */
export function asStoreCommand(command: Command, exampleLines: readonly string[]): Command {
  const takesKey = command.registeredArguments.length > 1;
  if (takesKey) command.option('--address', "the key is a client's address").addHelpText('after', KEY_HELP);
  command
    .option('--policy <file>', 'show usage under the limits of this rule in the policy')
    .addOption(new Option('--limits <limits>', "show usage under these limits, such as '100/min'").conflicts('policy'))
    .option('--tier <name>', "use this tier of the policy's rule")
    .option('--json', 'print one JSON value');
  return withStoreOptions(command, TIMEOUT_MS).addHelpText('after', examples(exampleLines));
}

/** Rate text, or limits as in a policy: JSON or one line of YAML. */
export async function readLimits(text: string): Promise<Limits> {
  if (!/^\s*[[{]|:\s/.test(text)) return text;
  const { parse } = await import('yaml');
  try {
    return parse(text, { logLevel: 'error' });
  } catch {
    const forms = `'100/min', '20/s; 600/min' or '{ month: 50k/calendar month }'`;
    throw new Failure(`The limits are ${describe(text)}, which is neither JSON nor YAML. Write ${forms}.`);
  }
}

export async function readDefinition(name: string, { policy, limits, tier }: TargetFlags): Promise<Definition> {
  if (policy === undefined) {
    if (tier !== undefined) throw new UsageError("--tier needs --policy. Or give the tier's limits with --limits.");
    return { options: { name, limits: limits === undefined ? 'unlimited' : await readLimits(limits) }, tier };
  }
  const { rules, ipv6Subnet } = await readPolicy(policy);
  const rule = rules.find((each) => each.name === name);
  if (rule === undefined) {
    throw new Failure(`${policy} has no rule named ${describe(name)}. ${among(rules.map((each) => each.name))}`);
  }
  const tiers = Object.keys(rule.options.tiers ?? {});
  if (tier !== undefined && !tiers.includes(tier)) {
    throw new Failure(`Rule ${describe(name)} has no tier named ${describe(tier)}. ${among(tiers)}`);
  }
  const ownTier = typeof rule.tier === 'string' ? rule.tier : undefined;
  return { options: rule.options, tier: tier ?? ownTier, ipv6Subnet, spell: shortened };
}

export function keyFor(definition: Definition, text: string, flags: TargetFlags, { terminal }: Context): Key {
  return readKey(text, flags.address === true, definition, terminal);
}

/** Opens the store for the length of `work`. Only a command that writes may make a file or a table. */
export async function withTarget(
  { options, tier }: Definition,
  flags: TargetFlags,
  { env, cwd, terminal }: Context,
  access: 'read' | 'write',
  work: (target: Target) => Promise<void>,
): Promise<void> {
  const { location, options: storeOptions } = readStoreSettings(flags, env);
  if (location.scheme === 'memory') {
    throw new UsageError(
      'This command needs the store that your limiter uses: give --store, or set HEADGATE_STORE. ' +
        'What is in memory cannot be reached from outside its process.',
    );
  }
  const opened = await openStore({ location, options: { ...storeOptions, createTable: access === 'write' } }, cwd);
  try {
    const lacksTable = NO_TABLE.test(opened.failure ?? '');
    if (lacksTable) terminal.warn(`${location.label} has no table ${describe(flags.table ?? 'headgate')} yet.`);
    else if (opened.failure !== undefined) throw cannotUse(location, opened.failure);
    const limiter = createLimiter({ ...options, store: lacksTable ? memoryStore() : opened.store });
    await work({ limiter, label: location.label, hasLimits: (flags.policy ?? flags.limits) !== undefined, tier });
  } finally {
    await opened.close();
  }
}

export async function standingOf({ limiter, tier }: Target, key: Key): Promise<Standing> {
  const { table } = (limiter as unknown as { [CORE]: Core })[CORE];
  const [inspection, hasUsage] = await Promise.all([limiter.inspect(key, { tier }), table.hasUsage(keyText(key))]);
  return { ...inspection, hasUsage };
}

export function hasRecord({ hasUsage, blockedForMs, strikes, storedLimits }: Standing): boolean {
  return hasUsage || blockedForMs > 0 || strikes > 0 || storedLimits !== undefined;
}
