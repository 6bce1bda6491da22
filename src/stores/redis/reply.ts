// Reads the results in the script's reply: first the lean path's, and then the general one's.

import { Gauge, MAX_SPAN_MS, Mechanism, type Meter } from '../../algorithms/meter.ts';
import { ALLOWED, BLOCKED, type Call, HOLD, LIMITED, newOutcome, type Outcome } from '../../rules/call.ts';
import { chargeTo } from '../../rules/cost.ts';
import { planInForce } from '../../rules/limits.ts';
import type { StoredLimits, StoredPart } from '../../rules/record.ts';
import {
  FAULT,
  HAS_STORED_LIMITS,
  HAS_STRIKES,
  IS_CHARGED,
  LEAN_LEFT,
  LEAN_REFUSED,
  PER_CALL,
  VERDICT_MASK,
} from './protocol.ts';
import { storedLimitsIn } from './stored-limits.ts';

export class Reader {
  /** How many like calls the last outcome of the general path answers. */
  callCount = 0;
  private isCharged = false;
  private readonly reply: readonly unknown[];
  private position = 1;

  constructor(reply: readonly unknown[]) {
    this.reply = reply;
  }

  /** Whether the results have run out. Operations that are left have not been run. */
  get isAtEnd(): boolean {
    return this.position >= this.reply.length;
  }

  next(): unknown {
    return this.reply[this.position++];
  }

  number(): number {
    const value = this.reply[this.position++];
    if (typeof value !== 'number') throw new Error('The reply is not one that the script gives.');
    return value;
  }

  /** Takes the next value if it is this one, and says whether it was. */
  takes(value: number): boolean {
    if (this.reply[this.position] !== value) return false;
    this.position++;
    return true;
  }

  private span(): number {
    const ms = this.number();
    return ms < MAX_SPAN_MS ? ms : Infinity;
  }

  /** If the next result is a fault, takes it. */
  fault(): string | undefined {
    return this.takes(FAULT) ? String(this.next()) : undefined;
  }

  storedLimits(): StoredLimits<StoredPart> | undefined {
    const text = this.next();
    return typeof text === 'string' ? storedLimitsIn(text) : undefined;
  }

  /** The outcome of the last of a key's like calls, or nothing if the lean path left them. */
  leanOutcome(call: Call, clockMs: number | undefined): Outcome | undefined {
    const { plan } = call;
    const start = this.reply[this.position];
    if (start === LEAN_LEFT || start === LEAN_REFUSED) this.position++;
    if (start === LEAN_LEFT) return undefined;
    const outcome = newOutcome(plan, ALLOWED, new Array<Gauge>(plan.meters.length));
    this.isCharged = start !== LEAN_REFUSED;
    if (!this.isCharged) {
      this.readWithheld(outcome);
      outcome.verdict = outcome.blockedMs > 0 ? BLOCKED : LIMITED;
      return outcome;
    }
    const nowMs = clockMs ?? (this.reply[0] as number);
    outcome.granted = call.cost.units;
    for (let index = 0; index < plan.meters.length; index++) {
      const meter = plan.meters[index];
      const gauge = new Gauge();
      outcome.gauges[index] = gauge;
      gauge.used = this.number();
      gauge.phase = meter.commonPhase(nowMs) ?? this.number();
      gauge.period = meter.calendar?.periodAt(nowMs);
      gauge.lifeMs = meter.lifeAfterChargeMs(gauge);
      if (call.mode !== HOLD) continue;
      gauge.run = this.number();
      gauge.mark = meter.mechanism === Mechanism.SLIDING ? this.number() : nowMs;
    }
    return outcome;
  }

  /** The outcome of the last of `callCount` like calls. */
  outcome(call: Call): Outcome {
    const head = this.number();
    this.callCount = Math.floor(head / PER_CALL);
    if (!(this.callCount > 0)) throw new Error('The reply is not one that the script gives.');
    this.isCharged = (head & IS_CHARGED) !== 0;
    const stored = head & HAS_STORED_LIMITS ? this.storedLimits() : undefined;
    const plan = planInForce(stored, call.plan);
    const outcome = newOutcome(plan, head & VERDICT_MASK, new Array<Gauge>(plan.meters.length));
    outcome.stored = stored;
    if (stored !== undefined) outcome.planLifeMs = this.span();
    if (head & HAS_STRIKES) {
      outcome.strikes = this.number();
      outcome.blockId = this.number();
    }
    if (!this.isCharged) return this.readWithheld(outcome);
    outcome.granted = call.isPartial ? this.number() : call.cost.units;
    for (let index = 0; index < plan.meters.length; index++) {
      const gauge = this.gauge(plan.meters[index]);
      outcome.gauges[index] = gauge;
      if (call.mode !== HOLD) continue;
      gauge.run = this.number();
      gauge.mark = this.number();
    }
    return outcome;
  }

  /** The last outcome, as it stood for the like call that had `later` more after it. */
  before(last: Outcome, call: Call, later: number): Outcome {
    if (later === 0 || !this.isCharged) return last;
    const { meters } = last.plan;
    const outcome = newOutcome(last.plan, last.verdict, new Array<Gauge>(meters.length));
    outcome.stored = last.stored;
    outcome.granted = last.granted;
    outcome.blockId = last.blockId;
    for (let index = 0; index < meters.length; index++) {
      const { used, phase, period, lifeMs, run, mark } = last.gauges[index];
      const amount = chargeTo(meters[index], call, last);
      const gauge = new Gauge();
      outcome.gauges[index] = gauge;
      gauge.used = used - later * amount;
      gauge.phase = phase;
      gauge.period = period;
      gauge.lifeMs = amount === 0 ? lifeMs : meters[index].lifeAfterChargeMs(gauge);
      gauge.run = run;
      gauge.mark = mark;
    }
    return outcome;
  }

  private readWithheld(outcome: Outcome): Outcome {
    outcome.blockedMs = this.span();
    for (let index = 0; index < outcome.gauges.length; index++) {
      outcome.gauges[index] = this.gauge(outcome.plan.meters[index]);
      outcome.gauges[index].extra = this.number();
    }
    return outcome;
  }

  private gauge({ calendar }: Meter): Gauge {
    const gauge = new Gauge();
    gauge.used = this.number();
    gauge.phase = this.number();
    gauge.lifeMs = this.number();
    if (calendar !== undefined) gauge.period = { startMs: this.number(), endMs: this.number() };
    return gauge;
  }
}
