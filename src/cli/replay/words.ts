// Phrases that the terminal and the page share.
import type { ReplayResult, TopKey } from '../../replay/replay.ts';
import type { LogFacts } from '../../replay/traffic.ts';
import { count, plural } from '../text.ts';

/** Never rounds some to none, or nearly all to all. */
export function percent(part: number, whole: number): string {
  if (part === 0 || part === whole) return part === 0 ? '0%' : '100%';
  const share = (100 * part) / whole;
  return share < 0.1 ? '<0.1%' : share > 99.9 ? '>99.9%' : `${share.toFixed(1)}%`;
}

/** `from 2026-03-02 09:00:00 to 10:00:00 UTC`. */
export function spanText({ from, to }: LogFacts): string {
  if (from === null || to === null) return '';
  const [[firstDay, firstTime], [lastDay, lastTime]] = [from, to].map((iso) => iso.slice(0, -5).split('T'));
  return `from ${firstDay} ${firstTime} to ${firstDay === lastDay ? '' : `${lastDay} `}${lastTime} UTC`;
}

export function skippedText({ skipped, skippedReasons }: LogFacts): string {
  const reasons = skippedReasons.map(({ reason, lines }) =>
    lines === skipped ? reason : `${reason} (${count(lines)})`,
  );
  return `Skipped ${plural(skipped, 'line')}: ${reasons.join('; ')}.`;
}

export function caveatsOf({ unjudged, warnings }: ReplayResult): string[] {
  return [...unjudged.map(({ message }) => message), ...warnings];
}

export function agentText({ userAgent, hasOtherUserAgents }: TopKey): string {
  return userAgent === null ? '-' : hasOtherUserAgents ? `${userAgent} (and others)` : userAgent;
}
