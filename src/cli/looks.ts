// `list` and `inspect`: the store commands that change nothing.
import { type Command, Option } from 'commander';
import type { Inspection } from '../index.ts';
import type { KeyState } from '../limiter/types.ts';
import { type Context, UsageError } from './command.ts';
import { keyArgument, keyPhrase, kindOfKey } from './key-argument.ts';
import { howLong, inspectionJson, storedText, usageText } from './key-view.ts';
import { type Column, table } from './table.ts';
import {
  asStoreCommand,
  hasRecord,
  keyFor,
  readDefinition,
  type Standing,
  standingOf,
  type TargetFlags,
  withTarget,
} from './target.ts';
import { jsonText, type Terminal } from './terminal.ts';
import { count, duration, plural, printable } from './text.ts';

/** A long list is printed as a table for each page, so that it is never held whole. */
const ROWS_PER_PAGE = 1000;

const right = (title: string): Column => ({ title, align: 'right' });

export function addList(program: Command, context: Context): void {
  const states = ['all', 'blocked', 'limited', 'custom'];
  const stateHelp = 'which keys: limited would be refused now, and custom has stored limits';
  const command = program
    .command('list')
    .summary('list the keys of a rule or limiter')
    .description('Lists the keys that have usage, a block, strikes or stored limits.')
    .argument('<name>', 'the name of a rule, or of a limiter in code')
    .addOption(new Option('--state <state>', stateHelp).choices(states).default('all'));
  asStoreCommand(command, [
    'headgate list login --state blocked --store redis://127.0.0.1:6379',
    'headgate list api --policy headgate.yaml --store sqlite:limits.db --json',
  ]).action(async (name: string, flags: TargetFlags & { state: KeyState }) => {
    const { terminal } = context;
    const { state, json, policy, limits } = flags;
    if (state === 'limited' && (policy ?? limits) === undefined) {
      throw new UsageError('--state limited needs to know the limits. Add --policy or --limits.');
    }
    await withTarget(await readDefinition(name, flags), flags, context, 'read', async (target) => {
      const inspections = target.limiter.list({ state, tier: target.tier });
      const total = await (json ? printJsonList : printTables)(inspections, terminal);
      if (json) return;
      const hint = total > 0 && !target.hasLimits ? ' Add --policy or --limits to see their usage.' : '';
      terminal.note(
        `${plural(total, state === 'all' ? 'key' : `${state} key`)} in ${name}, on ${target.label}.${hint}`,
      );
    });
  });
}

async function printJsonList(inspections: AsyncIterable<Inspection>, terminal: Terminal): Promise<number> {
  let total = 0;
  let pending = '[';
  for await (const inspection of inspections) {
    await terminal.print(total++ === 0 ? pending : `${pending},`);
    pending = `  ${jsonText(inspectionJson(inspection), 0)}`;
  }
  await terminal.print(total === 0 ? '[]' : `${pending}\n]`);
  return total;
}

async function printTables(inspections: AsyncIterable<Inspection>, terminal: Terminal): Promise<number> {
  const columns = ['Key', 'Kind', 'Used', 'Blocked', right('Strikes'), 'Stored limits'];
  let total = 0;
  const page: string[][] = [];
  const printPage = (): Promise<void> => {
    const rows = page.splice(0).sort(([a], [b]) => a.localeCompare(b, 'en', { numeric: true }));
    return terminal.print(table(terminal.style, columns, rows));
  };
  for await (const inspection of inspections) {
    const { key, limits, blockedForMs, strikes } = inspection;
    const blocked = blockedForMs > 0 ? howLong(blockedForMs, 'lifted') : '';
    const cells = [usageText(limits), blocked, strikes > 0 ? count(strikes) : '', storedText(inspection)];
    page.push([keyArgument(key), kindOfKey(key), ...cells.map((cell) => cell || '-')]);
    if (++total % ROWS_PER_PAGE === 0) await printPage();
  }
  if (page.length > 0) await printPage();
  return total;
}

export function addInspect(program: Command, context: Context): void {
  const command = program
    .command('inspect')
    .summary("show a key's usage, block and stored limits")
    .description("Shows a key's usage, block, strikes and stored limits.")
    .argument('<name>', 'the name of a rule, or of a limiter in code')
    .argument('<key>', 'whose usage');
  asStoreCommand(command, [
    'headgate inspect login 192.0.2.1 --address --policy headgate.yaml --store redis://127.0.0.1:6379',
    "headgate inspect api user-7 --limits '100/min' --store sqlite:limits.db",
  ]).action(async (name: string, keyText: string, flags: TargetFlags) => {
    const { terminal } = context;
    const definition = await readDefinition(name, flags);
    const key = keyFor(definition, keyText, flags, context);
    await withTarget(definition, flags, context, 'read', async (target) => {
      const standing = await standingOf(target, key);
      await (flags.json ? terminal.json(inspectionJson(standing)) : terminal.print(describeKey(standing, terminal)));
      if (!hasRecord(standing)) {
        terminal.note(`${name} has no record of this key, on ${target.label}.`);
      } else if (standing.hasUsage && standing.limits.every(({ used }) => used === 0)) {
        const advice = target.hasLimits
          ? 'It is under other limits than these.'
          : 'Add --policy or --limits to see it.';
        terminal.note(`The key has usage. ${advice}`);
      }
    });
  });
}

function describeKey(standing: Standing, { style }: Terminal): string {
  const { key, limits, blockedForMs, strikes } = standing;
  const facts = [
    `Key            ${keyPhrase(key)}`,
    `Blocked        ${blockedForMs > 0 ? style.red(howLong(blockedForMs, 'lifted')) : 'no'}`,
    `Strikes        ${strikes}`,
    `Stored limits  ${printable(storedText(standing)) || 'none'}`,
  ].join('\n');
  if (limits.length === 0) return facts;
  const rows = limits.map(({ name, used, limit, remaining, resetAfterMs }) => [
    name,
    ...[used, limit, remaining].map(count),
    used > 0 && resetAfterMs < Infinity ? duration(resetAfterMs) : '-',
  ]);
  return `${facts}\n\n${table(style, ['Limit', ...['Used', 'Of', 'Remaining'].map(right), 'Resets in'], rows)}`;
}
