// The one loop that moves every line: drop the hopeless, send those whose turn it is, or sleep.

import { isRequestBound } from '../../runtime.ts';
import { timeOn } from '../../stores/clock.ts';
import { onAbort } from './abort.ts';
import { Agenda } from './agenda.ts';
import { takeAnswers } from './answers.ts';
import { ask } from './ask.ts';
import { Attempt } from './attempt.ts';
import { Cohort } from './cohort.ts';
import { dropHopeless } from './hopeless.ts';
import { Line } from './line.ts';
import { review, wantsReview } from './review.ts';
import type { Waiter } from './waiter.ts';

const agenda = new Agenda(advance);

/** The waiter whose own code has set the lines moving, and the promise of any answer that it has asked for. */
let visit: { readonly waiter: Waiter; answered: Promise<void> | undefined } | undefined;

/** On workerd a request's I/O ends with it, so nobody asks on behalf of another. */
const mayAsk = (waiter: Waiter): boolean => !isRequestBound || waiter === visit?.waiter;

export function join(waiter: Waiter): void {
  const { wish } = waiter;
  const lines: Line[] = [];
  for (const entry of wish.merged) if (!entry.call.isShadow) lines.push(Line.of(entry, agenda));
  Cohort.of(wish, lines).add(waiter);
  const { signal } = wish;
  if (signal === undefined) return;
  waiter.stopWatching = onAbort(signal, () => {
    waiter.fail(signal.reason);
    // Not at once, since the next may be aborted by the same signal.
    agenda.runSoon();
  });
}

/** Moves the waiter's lines now. Memory answers at once, so a waiter that fits is charged before this returns. */
export function moveFor(waiter: Waiter): Promise<void> | undefined {
  for (const { line } of waiter.cohort?.seats ?? []) line.stir();
  const outer = visit;
  const own = { waiter, answered: undefined };
  visit = own;
  try {
    agenda.run();
    return own.answered;
  } finally {
    visit = outer;
  }
}

function advance(line: Line): void {
  try {
    while (line.attempt === undefined && line.queues.length > 0) if (!step(line)) break;
  } catch (error) {
    // The clock is broken. Each waiter in turn is told so.
    line.queues[0]?.first?.cohort.head?.fail(error);
  }
  if (line.attempt === undefined && line.queues.length === 0) line.rest();
}

/** Says whether there may be more to do. */
function step(line: Line): boolean {
  const nowMs = timeOn(line.store.clock);
  line.releaseExpired(nowMs);
  for (const [queue, hold] of line.heldQueues()) {
    let isSettled = dropHopeless(queue, hold, nowMs);
    if (isSettled && wantsReview(line, queue, hold)) {
      // One review serves a whole burst of arrivals.
      if (visit === undefined) isSettled = review(line, queue, hold, nowMs);
      else agenda.postpone(line);
    }
    if (isSettled) continue;
    line.release(hold);
    return true;
  }
  if (line.next() !== undefined) {
    const attempt = new Attempt(nowMs, mayAsk);
    attempt.fill(line);
    if (attempt.members.length > 0) return send(attempt);
    // Some have stepped aside, and the refusal of the one now first has yet to be held against the rest.
    if (line.next() === undefined) return true;
  }
  if (line.queues.some(({ hold }) => hold !== undefined)) line.alarm.set(nowMs);
  return false;
}

function send(attempt: Attempt): boolean {
  const answers = ask(attempt.members.map(({ waiter }) => waiter.wish));
  if (Array.isArray(answers)) {
    takeAnswers(attempt, answers);
    return true;
  }
  const answered = answers.then((given) => {
    takeAnswers(attempt, given);
    agenda.run();
  });
  if (visit !== undefined) visit.answered = answered;
  return false;
}
