// Puts the service together: a watched policy, a store and the routes.
import { once } from 'node:events';
import type { Server } from 'node:http';
import type { AddressInfo } from 'node:net';
import type { Limiter, Store } from '../index.ts';
import { PolicyEnforcer } from '../policy/enforcer.ts';
import { PolicyFile } from '../policy/file.ts';
import type { RuleSet } from '../policy/types.ts';
import { monotonicMs } from '../runtime.ts';
import { Api } from './api.ts';
import { type CheckSettings, checkRoute } from './check.ts';
import { checkServable, valueWarnings } from './fit.ts';
import { Metrics } from './metrics.ts';
import { Outages } from './outages.ts';
import type { Log } from './respond.ts';
import { createRouter } from './routes.ts';
import { type Bounds, HttpServer } from './server.ts';

export interface ServiceSettings extends CheckSettings {
  readonly policyPath: string;
  readonly store: Store;
  readonly token: string | undefined;
  readonly log: Log;
  readonly bounds?: Bounds;
}

const RARELY_MS = 60_000;

export class Service {
  readonly outages: Outages;
  readonly #settings: ServiceSettings;
  readonly #policy: PolicyFile;
  readonly #enforcer: PolicyEnforcer;
  readonly #http: HttpServer;
  readonly #metrics = new Metrics();
  readonly #loggedAtMs = new Map<string, number>();
  #warnings: readonly string[] = [];

  constructor(settings: ServiceSettings) {
    const { policyPath, store, log } = settings;
    this.#settings = settings;
    this.#policy = new PolicyFile(policyPath, {
      watch: true,
      check: checkServable,
      onReload: (ruleSet) => {
        this.#metrics.noteReload(true);
        log(`Reloaded ${this.#summary(ruleSet)}.`);
        this.#enforcer.refresh();
        this.#logNewWarnings(ruleSet);
      },
      onError: ({ message }) => {
        this.#metrics.noteReload(false);
        log(`Reload failed, so the last good policy stays. ${message}`);
      },
    });
    this.outages = new Outages(store, log);
    const eachLimiter = (limiter: Limiter) => {
      this.outages.watch(limiter);
      return this.#metrics.observer.add(limiter);
    };
    this.#enforcer = new PolicyEnforcer(this.#policy, { store, eachLimiter });
    const logRarely = this.#logRarely.bind(this);
    const router = createRouter({
      check: checkRoute(this.#enforcer, settings, this.#metrics.checks, logRarely),
      isEnvoy: settings.isEnvoy,
      api: new Api(this.#policy, this.#enforcer),
      token: settings.token,
      metricsText: () => this.#metrics.text(this.outages.isStoreUp),
      onFault: (error) => logRarely('api', `A call to /v1 failed: ${(error as Error).message}`),
    });
    this.#http = new HttpServer(router, settings.bounds);
  }

  get server(): Server {
    return this.#http.server;
  }

  /** Resolves to the service's URL. */
  async listen(host: string, port: number, storeLabel: string): Promise<string> {
    await once(this.server.listen(port, host), 'listening');
    // Running out of file descriptors ends no service.
    this.server.on('error', ({ message }) => this.#logRarely('accept', `Could not take a connection: ${message}`));
    const { address, port: boundPort } = this.server.address() as AddressInfo;
    const url = `http://${address.includes(':') ? `[${address}]` : address}:${boundPort}`;
    this.#settings.log(`Listening on ${url} with ${this.#summary(this.#policy.current)}, on ${storeLabel}.`);
    this.#logNewWarnings(this.#policy.current);
    return url;
  }

  reload(): void {
    this.#policy.reload();
  }

  async close(): Promise<void> {
    this.#policy.close();
    await this.#http.drain();
    this.outages.stop();
  }

  #summary({ rules }: RuleSet): string {
    return `${this.#settings.policyPath} (${rules.length} ${rules.length === 1 ? 'rule' : 'rules'})`;
  }

  #logNewWarnings(ruleSet: RuleSet): void {
    const warnings = [...ruleSet.warnings, ...valueWarnings(ruleSet, this.#settings.valueHeaders)];
    for (const warning of warnings) if (!this.#warnings.includes(warning)) this.#settings.log(`warning: ${warning}`);
    this.#warnings = warnings;
  }

  #logRarely(topic: string, line: string): void {
    if (monotonicMs() - (this.#loggedAtMs.get(topic) ?? -Infinity) < RARELY_MS) return;
    this.#loggedAtMs.set(topic, monotonicMs());
    this.#settings.log(line);
  }
}
