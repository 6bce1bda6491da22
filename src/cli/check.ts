// `check`: whether a policy is valid, and what it makes of one request.
import { type Command, InvalidArgumentError } from 'commander';
import { HEADER_NAME } from '../http/core/header-name.ts';
import type { PolicyRequest, Verdict } from '../http/core/policy.ts';
import { parseAddress } from '../limits/address.ts';
import { describe } from '../limits/check.ts';
import { jsonOfKey } from '../limits/key-json.ts';
import { labelOf } from '../limits/read-key.ts';
import { limitsRecord } from '../limits/resolve.ts';
import { limitsOf } from '../policy/rule-limits.ts';
import type { RuleEntry, RuleSet } from '../policy/types.ts';
import { unservableParts } from '../service/fit.ts';
import { type Context, examples, UsageError } from './command.ts';
import { keyPhrase } from './key-argument.ts';
import { limitsText } from './key-view.ts';
import { readPolicy } from './policy-file.ts';
import { table } from './table.ts';
import type { Style, Terminal } from './terminal.ts';
import { among, plural, printable } from './text.ts';

type Pair = [name: string, value: string];

interface CheckFlags {
  address?: string;
  header?: Pair[];
  value?: Pair[];
  json?: boolean;
}

/** From the range that is kept for examples. */
const SOME_ADDRESS = '192.0.2.1';
const REQUEST_LINE = /^(?:([a-z-]+)\s+)?((?:https?:\/\/([^/?#\s]+)|\/|\*$)\S*)(?:\s+HTTP\/[\d.]+)?$/i;

function address(text: string): string {
  if (parseAddress(text) === undefined) throw new InvalidArgumentError('Write one IP address, such as 192.0.2.1.');
  return text;
}

/** A bad one is not commander's to report, which would quote what may be a secret. */
function headers(text: string, earlier: readonly Pair[] = []): Pair[] {
  const [, name = '', value] = /^([^:]+):(.*)$/s.exec(text) ?? [];
  if (!HEADER_NAME.test(name)) throw new UsageError("--header takes a name, a colon and a value: 'X-Api-Key: abc'.");
  return [...earlier, [name.toLowerCase(), value.trim()]];
}

function values(text: string, earlier: readonly Pair[] = []): Pair[] {
  const [, name, value] = /^([^=]+)=(.*)$/s.exec(text) ?? [];
  if (name === undefined) throw new InvalidArgumentError('Write NAME=VALUE, such as plan=pro.');
  return [...earlier, [name, value]];
}

export function addCheck(program: Command, context: Context): void {
  program
    .command('check')
    .summary('check a policy, and see what it makes of a request')
    .description('Checks a policy. Given a request, it says which rules and keys apply. It uses no store.')
    .argument('<policy>', 'a YAML or JSON file')
    .argument('[request]', "a method and a path or URL, such as 'POST /login'")
    .option('--address <ip>', `the client's address (default: ${SOME_ADDRESS})`, address)
    .option('--header <name: value>', 'a header of the request; repeat it for more', headers)
    .option('--value <name=value>', 'what the application supplies as value:NAME', values)
    .option('--json', 'print one JSON value')
    .addHelpText(
      'after',
      examples([
        'headgate check headgate.yaml',
        "headgate check headgate.yaml 'POST /login' --address 203.0.113.9",
        "headgate check headgate.yaml 'GET /api/orders' --header 'X-Api-Key: abc' --value plan=pro",
      ]),
    )
    .action((path: string, line: string | undefined, flags: CheckFlags) => check(path, line, flags, context));
}

async function check(path: string, line: string | undefined, flags: CheckFlags, { terminal }: Context): Promise<void> {
  if (line === undefined && (flags.address ?? flags.header ?? flags.value) !== undefined) {
    throw new UsageError("--address, --header and --value describe a request. Add one, such as 'GET /'.");
  }
  const request = line === undefined ? undefined : requestOf(line, flags);
  const ruleSet = await readPolicy(path);
  const { rules, deny, exempt, warnings } = ruleSet;
  for (const warning of warnings) terminal.warn(warning);
  for (const part of unservableParts(ruleSet)) terminal.note(`${part} That needs the middleware: serve refuses it.`);
  const verdict = request && (await judge(ruleSet, request));
  if (request && typeof verdict === 'object') await warnOfUnknownTiers(verdict, request, terminal);
  if (flags.json) {
    const ofRequest = verdict && { request: verdictJson(verdict) };
    return terminal.json({ valid: true, rules: rules.map(({ name }) => name), warnings, ...ofRequest });
  }
  if (request && verdict) return terminal.print(verdictText(request, verdict, terminal.style));
  const lists = [
    ...(deny.length > 0 ? [`${deny.length} deny`] : []),
    ...(exempt.length > 0 ? [`${exempt.length} exempt`] : []),
  ];
  return terminal.print(printable(`${path} is valid: ${[plural(rules.length, 'rule'), ...lists].join(', ')}.`));
}

function requestOf(line: string, flags: CheckFlags): PolicyRequest {
  const [, method = 'GET', target, urlHost] = REQUEST_LINE.exec(line.trim()) ?? [];
  if (target === undefined) {
    throw new UsageError(
      `The request is ${describe(line)}. Write a method and a path in quotes, such as 'POST /login'.`,
    );
  }
  const valuesOf = (pairs: readonly Pair[] = [], name: string): string[] =>
    pairs.filter(([each]) => each === name).map(([, value]) => value);
  const host = valuesOf(flags.header, 'host')[0] ?? urlHost;
  return {
    method: method.toUpperCase(),
    target,
    host,
    address: flags.address ?? SOME_ADDRESS,
    header(name) {
      const sent = valuesOf(flags.header, name);
      return name === 'host' ? host : sent.length > 1 ? sent : sent[0];
    },
    value: (name) => valuesOf(flags.value, name).at(-1),
  };
}

async function judge(ruleSet: RuleSet, request: PolicyRequest): Promise<Verdict<RuleEntry>> {
  const { PolicyEnforcer } = await import('../policy/enforcer.ts');
  const { LivePolicy } = await import('../policy/live.ts');
  return new PolicyEnforcer(new LivePolicy(ruleSet)).judge(request);
}

/** The name is not shown, since a header's value may be a secret. */
async function warnOfUnknownTiers(entries: readonly RuleEntry[], request: PolicyRequest, terminal: Terminal) {
  for (const { rule, tier } of entries) {
    if (typeof rule.tier !== 'object' || tier !== undefined) continue;
    const { kind, name, text } = rule.tier;
    const given = kind === 'value' ? await request.value?.(name) : kind === 'header' && request.header(name);
    if (!given) continue;
    const tiers = among(Object.keys(rule.options.tiers ?? {}));
    terminal.warn(`${text} names no tier of rule ${describe(rule.name)}, so the rule's limits apply. ${tiers}`);
  }
}

const limitsByName = ({ rule, tier }: RuleEntry): ReturnType<typeof limitsRecord> => limitsRecord(limitsOf(rule, tier));

function verdictJson(verdict: Verdict<RuleEntry>): object {
  if (typeof verdict === 'string') return { outcome: verdict, rules: [] };
  const rules = verdict.map((entry) => {
    const { rule, key, tier = null, cost = 1 } = entry;
    const { name, shadow } = rule;
    return { name, key: jsonOfKey(key), label: labelOf(key), tier, cost, shadow, limits: limitsByName(entry) };
  });
  return { outcome: rules.length > 0 ? 'counted' : 'unmatched', rules };
}

function verdictText({ method, target, address }: PolicyRequest, verdict: Verdict<RuleEntry>, style: Style): string {
  const subject = printable(`${method} ${target} from ${address}`);
  if (verdict === 'denied') return `${subject} is ${style.red('denied')}: it gets a 403.`;
  if (verdict === 'exempt') return `${subject} is ${style.green('exempt')}: it passes uncounted.`;
  if (verdict.length === 0) return `${subject} matches no rule: it passes uncounted.`;
  const rows = verdict.map((entry) => {
    const { rule, key, tier = '-', cost = 1 } = entry;
    const name = rule.shadow ? `${rule.name} (shadow)` : rule.name;
    return [name, keyPhrase(key), tier, JSON.stringify(cost), limitsText(limitsByName(entry))];
  });
  const rules = table(style, ['Rule', 'Key', 'Tier', 'Cost', 'Limits'], rows);
  return `${subject} is counted by ${plural(rows.length, 'rule')}:\n\n${rules}`;
}
