// Acts on the answers to an attempt: permits for those who passed, and a hold on each key that refused.

import { ALLOWED, type Call, type Outcome } from '../../rules/call.ts';
import { isSameCost } from '../../rules/cost.ts';
import { timeOn } from '../../stores/clock.ts';
import type { Ruling } from '../core.ts';
import { decisionIn, groupsOf } from '../decide.ts';
import { decisionOf, reasonFor } from '../figures.ts';
import { checkRuling } from '../mistakes.ts';
import { HeldPermit } from '../permit.ts';
import { dropAlike, dropTooLarge, isSamePlan } from './alike.ts';
import type { Answer } from './ask.ts';
import type { Attempt, Member } from './attempt.ts';
import type { Seat } from './cohort.ts';
import { isNew, isTooLate, type Refusal, refusalOf } from './hold.ts';
import { refuse } from './hopeless.ts';
import { type Line, MAX_ATTEMPT_SIZE } from './line.ts';
import type { Queue } from './queue.ts';
import type { Ending, Waiter } from './waiter.ts';

interface Refused {
  readonly member: Member;
  readonly ruling: Ruling;
  readonly ending: Ending;
}

export function takeAnswers(attempt: Attempt, answers: readonly Answer[]): void {
  const passed: Member[] = [];
  const refused: Refused[] = [];
  for (const [index, answer] of answers.entries()) {
    const member = attempt.members[index];
    const { waiter } = member;
    try {
      if (!('by' in answer)) throw answer.error;
      const ending = endingOf(waiter, answer);
      noteOutcomes(attempt, member, answer);
      if (ending.decision.allowed) passed.push(member);
      else refused.push({ member, ruling: answer, ending });
      if (ending.decision.allowed) admit(waiter, ending.decision as HeldPermit, ending);
      else if (ending.decision.reason === 'too-large') waiter.end(ending);
    } catch (error) {
      waiter.fail(error);
    }
  }
  for (const [line, { count }] of attempt.loads) {
    line.attemptSize = Math.min(MAX_ATTEMPT_SIZE, Math.max(line.attemptSize, 2 * count));
  }
  attempt.disband(passed);

  // On Cluster a refused call may be charged for a moment, so only a line's first refusal is believed.
  const doubted = new Set<Line>();
  for (const each of refused) {
    const { waiter, cohort } = each.member;
    try {
      if (cohort.head === waiter) holdKeys(attempt, each, doubted, passed.length);
      else if (each.ending.decision.reason === 'too-large') dropUnanswered(attempt, each, answers.length);
    } catch (error) {
      waiter.fail(error);
    }
    for (const { line } of cohort.seats) doubted.add(line);
  }
}

function endingOf({ wish: { entries } }: Waiter, ruling: Ruling): Ending {
  const groups = groupsOf(entries);
  const decision = decisionIn(ruling, entries, groups);
  checkRuling(ruling);
  return {
    decision: decision.allowed ? new HeldPermit(decision, groups, ruling) : decision,
    reasons: ruling.outcomes.map((outcome) => outcome && reasonFor(outcome.verdict)),
  };
}

function noteOutcomes({ askedMs }: Attempt, { cohort }: Member, { outcomes, by }: Ruling): void {
  for (const { line, index } of cohort.seats) {
    const outcome = outcomes[index];
    if (outcome) line.lastAnswer = by === 'nobody' ? undefined : { outcome, askedMs };
    if (outcome?.verdict === ALLOWED) line.alarm.notePass();
  }
}

function admit(waiter: Waiter, permit: HeldPermit, ending: Ending): void {
  if (waiter.cohort !== undefined) waiter.end(ending);
  // It was aborted while the store was deciding. Only a broken clock can fail this, and the next call reports that.
  else permit.refund().catch(() => {});
}

/** Keeps a refused waiter's turn at the keys that refused it, and gives it up at the others. */
function holdKeys(attempt: Attempt, refused: Refused, doubted: ReadonlySet<Line>, passCount: number): void {
  const { member, ruling, ending } = refused;
  const { waiter, cohort } = member;
  // An outage may be of one key or shard, and does not say which. So the key that fewest wait for is held.
  const seats =
    ruling.by === 'nobody'
      ? [cohort.seats.reduce((a, b) => (b.line.waiterCount < a.line.waiterCount ? b : a))]
      : cohort.seats.filter(({ index }) => (ruling.outcomes[index]?.verdict ?? ALLOWED) !== ALLOWED);
  for (const seat of cohort.seats) if (!seats.includes(seat)) seat.stand();

  for (const seat of seats) {
    const { line, index } = seat;
    line.attemptSize = Math.min(line.attemptSize, 2 * (passCount + 1));
    if (doubted.has(line) || cohort.head !== waiter) continue;
    const entry = ruling.entries[index];
    const outcome = ruling.outcomes[index] as Outcome;
    const decision =
      waiter.wish.entries.length === 1
        ? ending.decision
        : decisionOf(entry.core.name, entry.call, outcome, ruling.by !== 'store');
    const refusal = refusalOf(decision, entry, outcome, attempt);
    const nowMs = timeOn(line.store.clock);
    if (line.isWoken && decision.reason !== 'unavailable') dropOverdue(seat, refusal, nowMs);
    else {
      hold(seat, refusal, ending, nowMs);
      const hasLeft = waiter.cohort === undefined;
      if (hasLeft && isSlow(attempt, ruling, nowMs)) dropAlike(line, entry.call, outcome, refusal, nowMs);
    }
  }
}

/** A store stops at the first call that it refuses, though one that is too large holds up nobody. */
function dropUnanswered(attempt: Attempt, { member, ruling }: Refused, answerCount: number): void {
  const [{ line }] = member.cohort.seats;
  if (line.isWoken || !isSlow(attempt, ruling, timeOn(line.store.clock))) return;
  dropTooLarge(attempt.members.slice(answerCount), ruling.outcomes[0] as Outcome);
}

/** Whether asking takes time. If not, each waiter may as well have an answer of its own, with its exact wait. */
function isSlow({ askedMs }: Attempt, { by, entries }: Ruling, nowMs: number): boolean {
  return by === 'store' && entries[0].core.config.store.isShared && nowMs > askedMs;
}

/** The refusal may be stale, so the line asks again; but not for those whose time is up. */
function dropOverdue({ line, headroom }: Seat, refusal: Refusal, nowMs: number): void {
  for (const queue of line.queues.filter((each) => each.headroom >= headroom)) {
    for (let seat = queue.mostUrgent; seat !== undefined; seat = queue.mostUrgent) {
      const waiter = seat.cohort.mostUrgent as Waiter;
      if (waiter.wish.deadlineMs >= nowMs || isNew(waiter, refusal)) break;
      refuse(seat, waiter, refusal.decision);
    }
  }
}

/** Puts the queue to sleep behind a refused waiter, unless that one must leave. */
function hold(refusedSeat: Seat, refusal: Refusal, ending: Ending, nowMs: number): void {
  const { line } = refusedSeat;
  const queue = refusedSeat.row?.queue as Queue;
  const refused = refusedSeat.cohort.head as Waiter;
  let seat: Seat | undefined = refusedSeat;
  let waiter: Waiter | undefined = refused;
  while (isTooLate(waiter, refusal, 0, nowMs)) {
    if (waiter === refused) waiter.end(ending);
    else refuse(seat, waiter, refusal.decision);
    seat = queue.first;
    waiter = seat?.cohort.head;
    // A refusal holds for the next waiter too only if that asks for the same.
    if (!seat || !waiter || isNew(waiter, refusal) || !isAlike(seat.callOf(waiter), refusedSeat.callOf(refused)))
      return;
  }
  const pollAtMs = nowMs + line.alarm.noteRefusal(refusal);
  queue.lastHold = { waiter, refusal, ending: waiter === refused ? ending : undefined, pollAtMs };
}

function isAlike(a: Call, b: Call): boolean {
  return isSamePlan(a.plan, b.plan) && isSameCost(a.cost, b.cost) && a.isPartial === b.isPartial;
}
