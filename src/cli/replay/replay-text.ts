// A replay as the terminal shows it.
import type { Replay, ReplayResult } from '../../replay/replay.ts';
import { fitted, type Steps } from '../../replay/timeline.ts';
import { table } from '../table.ts';
import type { Style, Terminal } from '../terminal.ts';
import { count, duration, plural } from '../text.ts';
import { clipped, widthOf } from '../width.ts';
import { agentText, percent, spanText } from './words.ts';

const BARS = '▁▂▃▄▅▆▇█';
const MAX_CHART_COLUMNS = 64;
/** For the words on either side of a chart's bars. */
const CHART_MARGIN = 26;
const MIN_CHART_COLUMNS = 12;
const MAX_KEY_WIDTH = 48;
const MIN_AGENT_WIDTH = 24;

const right = (title: string) => ({ title, align: 'right' }) as const;

export function replayText({ result, overTime }: Replay, { style, columns }: Terminal): string {
  if (result.requests === 0) return 'There is no request in the log.';
  const parts = [headline(result, style), rulesTable(result, style), topTable(result, style, columns)];
  return [...parts, chart(overTime, style, columns)].filter((part) => part !== '').join('\n\n');
}

function headline(result: ReplayResult, style: Style): string {
  const { requests, allowed, refused, exempt, denied } = result;
  const outcomes = [
    `${count(allowed)} allowed`,
    style.bold(`${count(refused)} refused (${percent(refused, requests)})`),
    ...(exempt > 0 ? [`${count(exempt)} exempt`] : []),
    ...(denied > 0 ? [`${count(denied)} denied`] : []),
  ];
  return `${plural(requests, 'request')} ${spanText(result)}\n${outcomes.join(', ')}`;
}

function rulesTable({ rules }: ReplayResult, style: Style): string {
  if (rules.length === 0) return '';
  const rows = rules.map(({ name, shadow, limits, matched, refused, keys, keysRefused }) => [
    shadow ? `${name} (shadow)` : name,
    limits,
    count(matched),
    count(refused),
    percent(refused, matched),
    count(keys),
    count(keysRefused),
  ]);
  return table(style, ['Rule', 'Limits', ...['Matched', 'Refused', 'Share', 'Keys', 'Keys refused'].map(right)], rows);
}

function topTable({ rules }: ReplayResult, style: Style, columns: number): string {
  const tops = rules.flatMap(({ name, top }) => top.map((key) => ({ name, ...key })));
  if (tops.length === 0) return '';
  const titles = ['Most refused', 'Rule', right('Requests'), right('Refused')];
  const rows = tops.map((top) => [clipped(top.key, MAX_KEY_WIDTH), top.name, count(top.requests), count(top.refused)]);
  if (tops.every(({ userAgent }) => userAgent === null)) return table(style, titles, rows);
  const usedColumns = widthOf(table(style, titles, rows).split('\n')[1]) + 2;
  const agentWidth = Math.max(MIN_AGENT_WIDTH, columns - usedColumns);
  const withAgents = rows.map((row, index) => [...row, clipped(telling(agentText(tops[index])), agentWidth)]);
  return table(style, [...titles, 'User agent'], withAgents);
}

/** Without what browsers and crawlers all say, so that a narrow column keeps what tells them apart. */
function telling(agent: string): string {
  const crawler = /\bcompatible; ?([^;)]*(?:bot|crawl|spider|slurp)[^;)]*)/i.exec(agent)?.[1];
  if (crawler !== undefined) return crawler;
  return agent.replace(/^Mozilla\/5\.0 /, '').replace(/ AppleWebKit\/[\d.]+ \(KHTML, like Gecko\)| Gecko\/\d+/, '');
}

/** A line of bars for the allowed and one for the refused, each to its own scale. */
function chart(overTime: Steps, style: Style, columns: number): string {
  const width = Math.max(MIN_CHART_COLUMNS, Math.min(MAX_CHART_COLUMNS, columns - CHART_MARGIN));
  const { startMs, stepMs, rows } = fitted(overTime, width);
  const line = (label: string, row: readonly number[], paint: (text: string) => string): string => {
    const highest = Math.max(...row);
    const bars = row.map((value) => (value === 0 ? ' ' : BARS[Math.ceil((value / highest) * BARS.length) - 1]));
    return `${label}  ${highest === 0 ? 'none' : `${paint(bars.join(''))}  up to ${count(highest)}`}`;
  };
  const start = new Date(startMs).toISOString().slice(0, -5).replace('T', ' ');
  const title = style.bold(`Each ${duration(stepMs)} from ${start}`);
  return [title, line('allowed', rows[0], style.green), line('refused', rows[1], style.red)].join('\n');
}
