// The service's metrics, in Prometheus's text format. prom-client is an optional peer, so it is not used.
import { DECISIONS_HELP, DEGRADED_HELP, type DecisionLabels, Observer } from '../telemetry/observe.ts';

export const METRICS_TYPE = 'text/plain; version=0.0.4; charset=utf-8';

export type CheckCounts = Record<'allowed' | 'refused' | 'exempt' | 'denied' | 'invalid', number>;

type Sample = [labels: Record<string, string>, value: number];

const quoted = (text: string): string => `"${text.replace(/["\\]/g, '\\$&').replaceAll('\n', '\\n')}"`;

function family(name: string, help: string, samples: readonly Sample[]): string {
  const lines = samples.map(([labels, value]) => {
    const pairs = Object.entries(labels).map(([label, text]) => `${label}=${quoted(text)}`);
    return `${name}${pairs.length > 0 ? `{${pairs.join(',')}}` : ''} ${value}\n`;
  });
  return `# HELP ${name} ${help}\n# TYPE ${name} ${name.endsWith('_total') ? 'counter' : 'gauge'}\n${lines.join('')}`;
}

/** Every label comes from a policy or a fixed list, so no request adds a series. */
export class Metrics {
  readonly checks: CheckCounts = { allowed: 0, refused: 0, exempt: 0, denied: 0, invalid: 0 };
  readonly observer: Observer = new Observer((labels) => this.#count(labels));
  /** By limiter, and within one there are few. */
  readonly #decisions = new Map<string, [DecisionLabels, number][]>();
  #reloads = 0;
  #failedReloads = 0;
  #isStale = false;

  noteReload(isGood: boolean): void {
    if (isGood) this.#reloads++;
    else this.#failedReloads++;
    this.#isStale = !isGood;
  }

  text(isStoreUp: boolean): string {
    const checks = Object.entries(this.checks).map(([outcome, value]): Sample => [{ outcome }, value]);
    const degraded = [...this.observer.degraded()].map(([limiter, value]): Sample => [{ limiter }, value]);
    return [
      family('headgate_checks_total', 'Requests to /check.', checks),
      family('headgate_decisions_total', DECISIONS_HELP, [...this.#decisions.values()].flat()),
      family('headgate_degraded', DEGRADED_HELP, degraded),
      family('headgate_store_up', '0 during an outage of the store, else 1.', [[{}, Number(isStoreUp)]]),
      family('headgate_policy_reloads_total', 'Reloads that took effect.', [[{}, this.#reloads]]),
      family('headgate_policy_reload_failures_total', 'Reloads that were refused.', [[{}, this.#failedReloads]]),
      family('headgate_policy_stale', '1 if the latest reload was refused, else 0.', [[{}, Number(this.#isStale)]]),
    ].join('');
  }

  #count(labels: DecisionLabels): void {
    const samples = this.#decisions.get(labels.limiter) ?? [];
    for (const sample of samples) {
      if (sample[0].outcome === labels.outcome && sample[0].tier === labels.tier) return void sample[1]++;
    }
    this.#decisions.set(labels.limiter, [...samples, [labels, 1]]);
  }
}
