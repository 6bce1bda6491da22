// Decides logged requests by the real policy and rules, on a clock that follows the log, and counts what happens.

import { isCounted } from '../http/core/count.ts';
import type { PolicyRequest, Verdict } from '../http/core/policy.ts';
import { manualClock, memoryStore, type Permit } from '../index.ts';
import { keyText } from '../limits/key.ts';
import { PolicyEnforcer } from '../policy/enforcer.ts';
import type { Rule, RuleEntry, RuleSet } from '../policy/types.ts';
import { MAX_KEYS } from './key-numbers.ts';
import type { LoggedRequest } from './logs/index.ts';
import { RuleTally, TallyRoom } from './rule-tally.ts';
import { Spreads } from './spreads.ts';
import { Timeline } from './timeline.ts';

/** More than the tallies hold, so the store drops a key only in a run that already says it had too many. */
const MAX_KEYS_IN_USE = 5 * MAX_KEYS;
/** What nginx logs for a client that hung up before its answer. */
const CLIENT_CLOSED = 499;
const TOO_MANY_REQUESTS = 429;

/** The first rows of the timeline. Each rule's two follow. */
export const ALLOWED = 0;
export const REFUSED = 1;
export const EXEMPT = 2;
export const DENIED = 3;
const ROWS_OF_ALL = 4;

export interface RuleCounts {
  readonly tally: RuleTally;
  readonly spreads: Spreads | undefined;
  /** Its rows of the timeline: the requests that it would have let by, and those that it objected to. */
  readonly passedRow: number;
  readonly refusedRow: number;
}

export interface EngineOptions {
  /** Also find each key's peaks, which takes about as much memory again. */
  readonly findsPeaks?: boolean | undefined;
  /** The most keys to tell apart. */
  readonly maxKeys?: number | undefined;
}

export class Engine {
  readonly timeline: Timeline;
  readonly rules = new Map<Rule, RuleCounts>();
  /** How many requests the log shows were refused at the time. */
  refusedBefore = 0;
  // The store sweeps by this clock alone, which never goes back, so how long a run takes changes no decision.
  readonly #clock = manualClock();
  readonly #enforcer: PolicyEnforcer;
  readonly #needsFinish: boolean;

  constructor(ruleSet: RuleSet, { findsPeaks, maxKeys }: EngineOptions) {
    const store = memoryStore({ clock: this.#clock, maxKeys: MAX_KEYS_IN_USE, perProcess: true });
    this.#enforcer = new PolicyEnforcer({ current: ruleSet }, { store });
    this.#needsFinish = ruleSet.rules.some(({ count, hasConcurrency }) => count !== 'all' || hasConcurrency);
    this.timeline = new Timeline(ROWS_OF_ALL + 2 * ruleSet.rules.length);
    const room = new TallyRoom(maxKeys);
    ruleSet.rules.forEach((rule, index) => {
      const passedRow = ROWS_OF_ALL + 2 * index;
      const spreads = findsPeaks ? new Spreads(rule) : undefined;
      this.rules.set(rule, { tally: new RuleTally(room), spreads, passedRow, refusedRow: passedRow + 1 });
    });
  }

  take(request: PolicyRequest, logged: LoggedRequest): void {
    if (logged.timeMs !== this.#clock.now()) this.#clock.set(logged.timeMs);
    this.timeline.moveTo(logged.timeMs);
    if (logged.status === TOO_MANY_REQUESTS) this.refusedBefore++;
    const verdict = this.#enforcer.judge(request) as Verdict<RuleEntry>;
    if (typeof verdict === 'string') this.timeline.count(verdict === 'denied' ? DENIED : EXEMPT);
    else this.timeline.count(verdict.length === 0 || this.#passes(verdict, logged) ? ALLOWED : REFUSED);
  }

  #passes(entries: readonly RuleEntry[], logged: LoggedRequest): boolean {
    const enforcer = this.#enforcer;
    const permit = enforcer.acquire(entries) as Permit;
    const status = logged.status === CLIENT_CLOSED ? undefined : logged.status;
    for (const entry of entries) {
      const { tally, spreads, passedRow, refusedRow } = this.rules.get(entry.rule) as RuleCounts;
      const isRefused = enforcer.reasonOf(entry, permit) !== undefined;
      this.timeline.count(isRefused ? refusedRow : passedRow);
      const keyNumber = tally.add(keyText(entry.key), isRefused, logged.userAgent);
      if (spreads === undefined || keyNumber === undefined) continue;
      if (status === undefined || isCounted(entry.rule.count, status))
        spreads.add(entry.tier, keyNumber, logged.timeMs);
    }
    // In memory the refunds are made before this returns.
    if (this.#needsFinish && permit.allowed) void enforcer.finish(entries, permit, status);
    return permit.allowed;
  }
}
