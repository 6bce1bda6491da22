import { accessSync, constants, existsSync, statSync, writeFileSync } from 'node:fs';
import { dirname } from 'node:path';
import { resolveLimits } from '../../limits/resolve.ts';
import { readRuleSet } from '../../policy/read.ts';
import type { RuleSet } from '../../policy/types.ts';
import { replay } from '../../replay/replay.ts';
import { type Context, Failure } from '../command.ts';
import { readPolicy } from '../policy-file.ts';
import type { ReplayFlags } from '../replay.ts';
import { asUsage, warnOfAll, withLogs } from './reading.ts';
import { replayText } from './replay-text.ts';
import { caveatsOf } from './words.ts';

export async function runReplay(paths: readonly string[], flags: ReplayFlags, context: Context): Promise<void> {
  const { terminal } = context;
  const { policy, limits, html, top } = flags;
  const ruleSet = policy === undefined ? ruleSetOf(limits as string) : await readPolicy(policy);
  if (html !== undefined) checkReportPath(html);
  const options = { top, findsPeaks: html !== undefined };
  const replayed = await withLogs(paths, flags, context, (logs) => replay(ruleSet, logs, options));

  try {
    // First, since the process ends as soon as a reader such as `head` closes standard output.
    if (html !== undefined) {
      const { reportPage } = await import('./page/page.ts');
      writeFileSync(html, reportPage(replayed, { paths, policy }));
    }
  } finally {
    await (flags.json ? terminal.json(replayed.result) : terminal.print(replayText(replayed, terminal)));
    warnOfAll(terminal, replayed.result, caveatsOf(replayed.result));
  }
  if (html !== undefined) terminal.note(`Wrote ${html}.`);
}

function ruleSetOf(limits: string): RuleSet {
  try {
    // Checked first, for a message that speaks of no policy.
    resolveLimits(limits, 'INVALID_CONFIG');
    return readRuleSet({ rules: [{ name: 'limits', limits }] });
  } catch (error) {
    throw asUsage(error);
  }
}

/** Before the long part, and so that `--html access.log*` cannot put the report in place of a log. */
function checkReportPath(path: string): void {
  const fail = (problem: string): never => {
    throw new Failure(`--html is '${path}', ${problem}. Name a file such as report.html.`);
  };
  const found = statSync(path, { throwIfNoEntry: false });
  if (path === '-' || found?.isDirectory() || /(^|[/\\])$/.test(path)) fail('which is no file');
  if (found?.isFile() && found.size > 0 && !/\.html?$/i.test(path)) fail('which exists and is no web page');
  try {
    accessSync(found ? path : dirname(path), constants.W_OK);
  } catch {
    fail(existsSync(dirname(path)) ? 'which may not be written' : 'but its folder does not exist');
  }
}
