// What the script is sent and what it answers. The numbers are those of lua/00-constants.lua.
import { Gauge, MAX_SPAN_MS } from '../../algorithms/meter.ts';
import { Plan } from '../../algorithms/plan.ts';
import { escapeText } from '../../limits/escape.ts';
import { ALLOWED, type Call, chargeTo, HOLD, newOutcome, type Outcome, PEEK } from '../backend.ts';

export const Code = {
  DECIDE: 1,
  CLOCK: 2,
  JOINT: 3,
  IN_TURN: 4,
  ADJUST: 5,
  RESET: 6,
  BLOCK: 7,
  UNBLOCK: 8,
  SET_LIMITS: 9,
  GET_LIMITS: 10,
  HISTORY: 11,
  DECIDE_IN_PLACE: 12,
} as const;

/** The verdict on a record that a later release wrote. */
export const NEWER_FORMAT = 5;
const VERDICT_MASK = 7;
const IS_CHARGED = 8;
const HAS_STORED_LIMITS = 16;
const HAS_BLOCK = 32;
const PER_CALL = 64;
const FOREVER = 2 ** 52;
const MAX_CACHED_PLANS = 1000;

export const spanOnWire = (ms: number): number => (ms < MAX_SPAN_MS ? ms : FOREVER);

// Text that comes back starts with a letter, or Upstash's client would parse it as JSON.
export const labelOnWire = (label: string | undefined): string | false =>
  label !== undefined && `l${escapeText(label)}`;

const planTexts = new WeakMap<Plan, string>();

export function planOnWire(plan: Plan): string {
  let text = planTexts.get(plan);
  if (text === undefined) {
    text = JSON.stringify(
      plan.meters.map((meter) => [
        meter.mechanism,
        meter.limit,
        meter.perMs,
        meter.pace,
        meter.isEpochAligned,
        meter.id,
        escapeText(meter.name),
      ]),
    );
    planTexts.set(plan, text);
  }
  return text;
}

/** Stored limits: in the script's form, and as the limits were given, in ASCII, for clients to read back. */
export function storedPlanOnWire(plan: Plan): string {
  const ascii = plan.text.replace(/[^ -~]/g, (unit) => `\\u${unit.charCodeAt(0).toString(16).padStart(4, '0')}`);
  return `[${planOnWire(plan)},${JSON.stringify(`p${ascii}`)}]`;
}

export function callOnWire(call: Call, planNumber: number): string {
  const start = `[${planNumber},${call.mode},${call.cost}`;
  if (isPlain(call) && call.blockForMs === 0 && !call.isShadow) return `${start}]`;
  const rest = JSON.stringify([
    call.blockForMs > 0 && spanOnWire(call.blockForMs),
    call.isPartial,
    call.isShadow,
    labelOnWire(call.label),
    call.costs !== undefined && Object.fromEntries([...call.costs].map(([name, cost]) => [escapeText(name), cost])),
    call.planCosts !== undefined && Object.fromEntries(call.planCosts),
  ]);
  return `${start},${rest.slice(1)}`;
}

const isPlain = (call: Call): boolean => call.costs === undefined && call.label === undefined && !call.isPartial;

/** Few enough that the script's checksum is exact in any order of adding. */
const MAX_IN_PLACE_LIMITS = 6;

/** Whether the script's lean path can take the call. */
export function fitsInPlace(call: Call): boolean {
  const { meters, hasConcurrency, longestLog } = call.plan;
  const hasLeanLimits = meters.length > 0 && meters.length <= MAX_IN_PLACE_LIMITS && !hasConcurrency && !longestLog;
  return hasLeanLimits && call.mode !== PEEK && call.cost > 0 && isPlain(call);
}

/** Whether one entry on the wire can stand for both calls. */
export function isSameCall(a: Call, b: Call): boolean {
  if (a === b) return true;
  const isAlike = a.plan === b.plan && a.cost === b.cost && a.mode === b.mode && a.blockForMs === b.blockForMs;
  return isAlike && a.isShadow === b.isShadow && isPlain(a) && isPlain(b);
}

const storedPlans = new Map<string, Plan>();

/** Reads a reply from its first result on. */
export class Reader {
  /** How many like calls the last outcome answers. */
  callCount = 0;
  private isCharged = false;
  private last: Outcome | undefined;
  private readonly reply: readonly unknown[];
  private position = 2;

  constructor(reply: readonly unknown[]) {
    this.reply = reply;
  }

  next(): unknown {
    return this.reply[this.position++];
  }

  number(): number {
    return this.reply[this.position++] as number;
  }

  private span(): number {
    const ms = this.number();
    return ms < MAX_SPAN_MS ? ms : Infinity;
  }

  storedPlan(): Plan | undefined {
    const text = this.next();
    if (typeof text !== 'string') return undefined;
    if (!storedPlans.has(text)) {
      if (storedPlans.size === MAX_CACHED_PLANS) storedPlans.clear();
      storedPlans.set(text, new Plan(JSON.parse(text.slice(1))));
    }
    return storedPlans.get(text);
  }

  /** The outcome of the last of `callCount` like calls. */
  outcome(call: Call): Outcome {
    if ((this.reply[this.position] as number) < 0) return this.again(call);
    const head = this.number();
    this.callCount = Math.floor(head / PER_CALL);
    this.isCharged = (head & IS_CHARGED) !== 0;
    const plan = head & HAS_STORED_LIMITS ? (this.storedPlan() as Plan) : call.plan;
    const outcome = newOutcome(plan, head & VERDICT_MASK, new Array<Gauge>(plan.meters.length));
    this.last = outcome;
    if (head & HAS_STORED_LIMITS) outcome.planLifeMs = this.span();
    if (outcome.verdict === NEWER_FORMAT) return outcome;
    if (this.isCharged) outcome.granted = call.isPartial ? this.number() : call.cost;
    if (head & HAS_BLOCK) outcome.blockedMs = this.span();
    for (let index = 0; index < plan.meters.length; index++) {
      const meter = plan.meters[index];
      const gauge = new Gauge();
      outcome.gauges[index] = gauge;
      gauge.used = this.number();
      gauge.phase = this.number();
      if (!this.isCharged || chargeTo(meter, call, outcome) === 0) {
        gauge.extra = this.number();
        gauge.lifeMs = this.number();
        continue;
      }
      gauge.lifeMs = meter.isConcurrency ? gauge.phase : meter.lifeAfterChargeMs(gauge);
      if (call.mode !== HOLD) continue;
      gauge.run = this.number();
      gauge.mark = this.number();
    }
    return outcome;
  }

  /** A result that is like the last but for its counts, which come negated. */
  private again(call: Call): Outcome {
    const { meters } = call.plan;
    const outcome = newOutcome(call.plan, ALLOWED, new Array<Gauge>(meters.length));
    outcome.granted = call.cost;
    for (let index = 0; index < meters.length; index++) {
      const gauge = new Gauge();
      outcome.gauges[index] = gauge;
      gauge.used = -this.number();
      gauge.phase = (this.last as Outcome).gauges[index].phase;
      gauge.lifeMs = meters[index].lifeAfterChargeMs(gauge);
    }
    return outcome;
  }

  /** The last outcome, as it stood for the like call that had `later` more after it. */
  before(last: Outcome, call: Call, later: number): Outcome {
    if (later === 0 || !this.isCharged) return last;
    const gauges = last.plan.meters.map((meter, index) => {
      const cost = chargeTo(meter, call, last);
      if (cost === 0) return last.gauges[index];
      const gauge = new Gauge();
      gauge.used = last.gauges[index].used - later * cost;
      gauge.phase = last.gauges[index].phase;
      gauge.lifeMs = meter.lifeAfterChargeMs(gauge);
      return gauge;
    });
    const outcome = newOutcome(last.plan, last.verdict, gauges);
    outcome.granted = last.granted;
    return outcome;
  }
}
