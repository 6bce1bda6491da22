// A replay as one web page that loads nothing. Its words and tables are markup; browser.js draws the charts.
import { createHash } from 'node:crypto';
import { basename } from 'node:path';
import type { Replay, ReplayResult, RuleResult } from '../../../replay/replay.ts';
import type { Spread } from '../../../replay/spreads.ts';
import { fitted, type Steps } from '../../../replay/timeline.ts';
import { count, duration, plural } from '../../text.ts';
import { agentText, caveatsOf, percent, skippedText, spanText } from '../words.ts';
import { SCRIPT, STYLE } from './assets.generated.ts';
import { Html, html } from './html.ts';

const MAX_STEPS = 100;
const FILES_NAMED = 3;

export interface Inputs {
  readonly paths: readonly string[];
  readonly policy: string | undefined;
}

export function reportPage({ result, overTime, ruleCharts }: Replay, { paths, policy }: Inputs): string {
  const names = paths.slice(0, FILES_NAMED).map((path) => (path === '-' ? 'standard input' : basename(path)));
  const logs = names.join(', ') + (paths.length > FILES_NAMED ? ` and ${paths.length - FILES_NAMED} more` : '');
  const title = `What ${policy === undefined ? result.rules[0].limits : basename(policy)} would have done`;
  const scriptHash = createHash('sha256').update(SCRIPT).digest('base64');
  const body =
    result.requests === 0
      ? html`<p>There is no request in the log.</p>`
      : html`<section>${timeFigure('Allowed and refused', overTime)}${result.rules.length > 1 && rulesTable(result)}</section>
${result.rules.map((rule, index) => ruleSection(rule, index, ruleCharts[index], isWholeStory(rule, result)))}`;
  return html`<!doctype html>
<html lang="en">
<head>
<meta charset="utf-8">
<meta http-equiv="Content-Security-Policy" content="default-src 'none'; img-src data:; style-src 'unsafe-inline'; script-src 'sha256-${scriptHash}'">
<meta name="viewport" content="width=device-width, initial-scale=1">
<title>${title}</title>
<link rel="icon" href="data:,">
<style>${new Html(STYLE)}</style>
</head>
<body>
<header>
<h1>${title}</h1>
<p>${plural(result.requests, 'request')} in <bdi>${logs}</bdi> ${spanText(result)}</p>
</header>
<main>
${totals(result)}
${caveats(result)}
<noscript><p>The charts need JavaScript.</p></noscript>
${body}
</main>
<footer>Made by headgate replay. Header, query and cookie values in keys are masked. Charts by uPlot.</footer>
<script>${new Html(SCRIPT)}</script>
</body>
</html>
`.markup;
}

/** Whether the rule's own chart over time would only repeat that of all requests. */
const isWholeStory = (rule: RuleResult, { rules, requests }: ReplayResult): boolean =>
  rules.length === 1 && rule.matched === requests && !rule.shadow;

function totals(result: ReplayResult): Html {
  const outcomes = (['allowed', 'refused', 'exempt', 'denied'] as const).filter(
    (outcome, index) => index < 2 || result[outcome] > 0,
  );
  const tiles = outcomes.map(
    (outcome) =>
      html`<div class="${outcome}"><dt>${outcome}</dt><dd>${count(result[outcome])} <small>${percent(result[outcome], result.requests)}</small></dd></div>`,
  );
  return html`<dl class="totals">${tiles}</dl>`;
}

/** The skipped lines themselves stay out of a page that may be passed around. */
function caveats(result: ReplayResult): Html | false {
  const items = [...(result.skipped > 0 ? [skippedText(result)] : []), ...caveatsOf(result)];
  return items.length > 0 && html`<ul class="caveats">${items.map((item) => html`<li>${item}</li>`)}</ul>`;
}

const numberCell = (label: string, text: string): Html => html`<td class="number" data-label="${label}">${text}</td>`;
const numberTitles = (...titles: string[]): Html[] => titles.map((title) => html`<th class="number">${title}</th>`);
const shadowBadge = ({ shadow }: RuleResult): Html | false => shadow && html` <span class="badge">shadow</span>`;

function rulesTable({ rules }: ReplayResult): Html {
  const rows = rules.map(
    (rule, index) => html`<tr><td class="lead"><a href="#rule-${`${index}`}">${rule.name}</a>${shadowBadge(rule)}</td>
<td class="text">${rule.limits}</td>${numberCell('Matched', count(rule.matched))}${numberCell('Refused', count(rule.refused))}
${numberCell('Share', percent(rule.refused, rule.matched))}${numberCell('Keys', count(rule.keys))}${numberCell('Keys refused', count(rule.keysRefused))}</tr>`,
  );
  return html`<table class="rules"><thead><tr><th>Rule</th><th>Limits</th>${numberTitles('Matched', 'Refused', 'Share', 'Keys', 'Keys refused')}</tr></thead>
<tbody>${rows}</tbody></table>`;
}

function ruleSection(rule: RuleResult, index: number, charts: Replay['ruleCharts'][number], isAll: boolean): Html {
  const { name, limits, matched, refused, keys, keysRefused, top } = rule;
  const verb = rule.shadow ? 'If enforced, it would have refused' : 'It would have refused';
  const figures = [!isAll && timeFigure('Its requests', charts.overTime), charts.spreads.map(spreadFigure)];
  const body =
    matched === 0
      ? html`<p>No request matches this rule.</p>`
      : html`<p>${verb} ${count(refused)} of ${plural(matched, 'request')}, from ${count(keysRefused)} of ${plural(keys, 'key')}.</p>
<div class="figures">${figures}</div>${top.length > 0 && topTable(rule)}`;
  return html`<section id="rule-${`${index}`}"><h2>${name}${shadowBadge(rule)} <small>${limits}</small></h2>${body}</section>
`;
}

function topTable({ top }: RuleResult): Html {
  const rows = top.map(
    (each) => html`<tr><td class="lead key"><bdi>${each.key}</bdi></td>${numberCell('Requests', count(each.requests))}
${numberCell('Refused', count(each.refused))}<td class="text agent"><bdi>${agentText(each)}</bdi></td></tr>`,
  );
  return html`<table class="top"><thead><tr><th>Most refused</th>${numberTitles('Requests', 'Refused')}<th class="agent">User agent</th></tr></thead>
<tbody>${rows}</tbody></table>`;
}

function figure(kind: string, title: string, detail: string, data: object): Html {
  return html`<figure><figcaption>${title} <small>${detail}</small></figcaption>
<div data-chart="${kind}" data-values="${JSON.stringify(data)}"></div></figure>`;
}

function timeFigure(title: string, overTime: Steps): Html {
  const steps = fitted(overTime, MAX_STEPS);
  return figure('time', title, `in each ${duration(steps.stepMs)}, UTC`, steps);
}

function spreadFigure({ tier, limitText, limit, isBucket, bands }: Spread): Html {
  const over = bands.reduce((sum, { from, keys }) => sum + (from > limit ? keys : 0), 0);
  const title = `Peaks against ${limitText}${tier === undefined ? '' : `, tier ${tier}`}`;
  const axis = isBucket ? 'The burst that a key needed' : 'The most that a key sent in one period';
  return figure('spread', title, `${plural(over, 'key')} over`, { axis, limit, bands });
}
