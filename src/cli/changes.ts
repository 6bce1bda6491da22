// The store commands that change a key. Each says what it found, and what it changed.
import type { Command } from 'commander';
import type { Key, Limiter } from '../index.ts';
import { CORE, type Core } from '../limiter/core.ts';
import { describe } from '../limits/check.ts';
import { parseDuration } from '../limits/duration.ts';
import { resolveLimits } from '../limits/resolve.ts';
import { monotonicMs } from '../runtime.ts';
import type { Context } from './command.ts';
import { keyPhrase } from './key-argument.ts';
import { howLong, inspectionJson, penaltiesOf, storedText, usageText } from './key-view.ts';
import {
  asStoreCommand,
  hasRecord,
  keyFor,
  readDefinition,
  readLimits,
  type Standing,
  standingOf,
  type Target,
  type TargetFlags,
  withTarget,
} from './target.ts';
import { printable } from './text.ts';

interface Change {
  apply(limiter: Limiter, key: Key): Promise<void>;
  /** `subject` names the key and the limiter. */
  tell(subject: string, before: Standing, after: Standing): string;
  /** What it did that may not have been meant. */
  warning?(before: Standing, after: Standing): string | undefined;
}

/** A search for any record of a name may have to walk a whole Redis, so it gives up after this long. */
const SEARCH_MS = 2000;
const STORE = '--store redis://127.0.0.1:6379';
const CODE = 'INVALID_ARGUMENT';

const lengthOfBlock = ({ blockedForMs }: Standing): string => howLong(blockedForMs, 'lifted');

function blocking(text: string): Change {
  const isEndless = /^(forever|infinity)$/i.test(text);
  const ms = isEndless ? Infinity : parseDuration(text, 'The duration', CODE, { minMs: 1 });
  return {
    apply: (limiter, key) => limiter.block(key, ms),
    tell(subject, before) {
      if (before.blockedForMs >= ms) {
        return `Nothing changed: ${subject} is blocked ${lengthOfBlock(before)} already. To shorten that, unblock it first.`;
      }
      const found = before.blockedForMs > 0 ? `It was blocked ${lengthOfBlock(before)}.` : 'It was not blocked.';
      return `Blocked ${subject} ${howLong(ms, 'lifted')}. ${found}`;
    },
  };
}

const UNBLOCKING: Change = {
  apply: (limiter, key) => limiter.unblock(key),
  tell(subject, before, after) {
    if (before.blockedForMs === 0) return `Nothing changed: ${subject} was not blocked.`;
    const rest = after.hasUsage ? ' Its usage stays, and may block it again: reset forgets that too.' : '';
    return `Unblocked ${subject}. It was blocked ${lengthOfBlock(before)}.${rest}`;
  },
};

const RESETTING: Change = {
  apply: (limiter, key) => limiter.reset(key),
  tell(subject, before, after) {
    const shown = usageText(before.limits.filter(({ used }) => used > 0));
    const found = [...(before.hasUsage ? [shown ? `usage of ${shown}` : 'usage'] : []), ...penaltiesOf(before)];
    if (found.length === 0) return `Nothing changed: ${subject} had no usage, block or strikes.`;
    return `Reset ${subject}. It had ${found.join(' and ')}.${after.storedLimits ? ' Its stored limits stay.' : ''}`;
  },
};

async function setting(text: string, { ttl, merge }: { ttl?: string; merge?: boolean }): Promise<Change> {
  const limits = await readLimits(text);
  // Checked now, so that a mistake is told before the store is opened.
  resolveLimits(limits, CODE);
  if (ttl !== undefined) parseDuration(ttl, '--ttl', CODE, { minMs: 1 });
  return {
    apply: (limiter, key) => limiter.setLimits(key, limits, { ttl, merge }),
    tell: (subject, before, after) =>
      `Stored limits of ${subject}: ${storedText(after) || 'none'}. It had ${storedText(before) || 'none'}.`,
    warning: merge ? undefined : droppedLimitsWarning,
  };
}

/** Whoever raises a customer's quota seldom means to lift the burst limit beside it. */
function droppedLimitsWarning(before: Standing, after: Standing): string | undefined {
  const dropped = before.limits.filter(({ name }) => !after.limits.some((kept) => kept.name === name));
  if (dropped.length === 0 || dropped.length === before.limits.length) return undefined;
  const names = dropped.map(({ name }) => describe(name)).join(', ');
  return `These replace all of the key's limits, so it is no longer held to ${names}. To change only some, run clear-limits, then use --merge.`;
}

const CLEARING: Change = {
  apply: (limiter, key) => limiter.clearLimits(key),
  tell: (subject, before) =>
    before.storedLimits === undefined
      ? `Nothing changed: ${subject} had no stored limits.`
      : `Cleared the stored limits of ${subject}. It had ${storedText(before)}.`,
};

export function addChanges(program: Command, context: Context): void {
  const command = (name: string, summary: string, description: string): Command =>
    program
      .command(name)
      .summary(summary)
      .description(description)
      .argument('<name>', 'the name of a rule, or of a limiter in code')
      .argument('<key>', 'the key to change');

  asStoreCommand(
    command('block', 'refuse a key for a while', 'Refuses a key for a while. A shorter block never cuts a longer one.') //
      .argument('<duration>', 'such as 15m or 7d, or forever'),
    [`headgate block login 192.0.2.1 1h --address ${STORE}`, `headgate block api user-7 forever ${STORE}`],
  ).action((name, key, duration, flags) => change(name, key, flags, context, blocking(duration)));

  asStoreCommand(command('unblock', "lift a key's block", "Lifts a key's block. Its usage and strikes stay."), [
    `headgate unblock login 192.0.2.1 --address ${STORE}`,
  ]).action((name, key, flags) => change(name, key, flags, context, UNBLOCKING));

  asStoreCommand(
    command(
      'reset',
      "forget a key's usage",
      "Forgets a key's usage and strikes, and lifts its block. Stored limits stay.",
    ),
    [`headgate reset login '["ann@example.com",{"address":"192.0.2.1"}]' ${STORE}`],
  ).action((name, key, flags) => change(name, key, flags, context, RESETTING));

  asStoreCommand(
    command(
      'set-limits',
      'give a key limits of its own',
      'Gives a key limits of its own, for every process on the store.',
    )
      .argument('<limits>', 'rate text, unlimited, or limits as in a policy')
      .option('--ttl <duration>', 'how long they apply (default: until cleared)')
      .option('--merge', 'override only the limits named, and keep the rest'),
    [
      `headgate set-limits api user-7 '1000/min' --ttl 7d ${STORE}`,
      `headgate set-limits api user-7 '{ month: 90k/calendar month }' --merge ${STORE}`,
    ],
  ).action(async (name, key, limits, flags) => change(name, key, flags, context, await setting(limits, flags)));

  asStoreCommand(
    command('clear-limits', "remove a key's own limits", "Removes a key's stored limits, merged ones too."),
    [`headgate clear-limits api user-7 ${STORE}`],
  ).action((name, key, flags) => change(name, key, flags, context, CLEARING));
}

async function change(name: string, text: string, flags: TargetFlags, context: Context, what: Change): Promise<void> {
  const { terminal } = context;
  const definition = await readDefinition(name, flags);
  const key = keyFor(definition, text, flags, context);
  await withTarget(definition, flags, context, 'write', async (target) => {
    const before = await standingOf(target, key);
    if (!hasRecord(before) && (await isUnused(target))) {
      const settings = 'the name, and that --prefix, --shards or --table are those of your application';
      terminal.warn(`${describe(name)} has no records on ${target.label}. Check ${settings}.`);
    }
    await what.apply(target.limiter, key);
    const after = await standingOf(target, key);
    const warning = what.warning?.(before, after);
    if (warning !== undefined) terminal.warn(warning);
    if (flags.json) return terminal.json({ name, before: inspectionJson(before), after: inspectionJson(after) });
    return terminal.print(printable(what.tell(`${keyPhrase(key)} in ${name}`, before, after)));
  });
}

/** False too if that cannot be told soon, or at all: an account may have the right to write but not to list. */
async function isUnused({ limiter }: Target): Promise<boolean> {
  const giveUpAtMs = monotonicMs() + SEARCH_MS;
  try {
    for await (const page of (limiter as unknown as { [CORE]: Core })[CORE].table.keys()) {
      if (page.length > 0 || monotonicMs() > giveUpAtMs) return false;
    }
    return true;
  } catch {
    return false;
  }
}
