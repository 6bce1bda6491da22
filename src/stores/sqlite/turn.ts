// SQLite has no queue for its lock. A process that takes it again at once would keep out all that poll for it.
import { sleep } from '../../runtime.ts';

/** Long enough for every waiting process to poll once. */
const REST_MS = 2;
const TURN_MS = 50;
const TURN_AMONG_RIVALS_MS = 4;
const RIVALS_REMEMBERED_MS = 1000;
/** A lock that is free for a fifth of the time is found soon enough by polling, so no rest is then needed. */
const HELD_MS_PER_FREE_MS = 4;

/** How long a connection has had the lock with hardly a break. */
export class Turn {
  private heldMs = 0;
  private releasedAtMs = 0;
  private rivalSeenAtMs = -Infinity;

  get hasRivals(): boolean {
    return this.releasedAtMs - this.rivalSeenAtMs < RIVALS_REMEMBERED_MS;
  }

  get isOver(): boolean {
    return this.heldMs > (this.hasRivals ? TURN_AMONG_RIVALS_MS : TURN_MS);
  }

  count(takenAtMs: number, releasedAtMs: number): void {
    const forgivenMs = (takenAtMs - this.releasedAtMs) * HELD_MS_PER_FREE_MS;
    this.heldMs = Math.max(0, this.heldMs - forgivenMs) + releasedAtMs - takenAtMs;
    this.releasedAtMs = releasedAtMs;
  }

  noteRival(nowMs: number): void {
    this.rivalSeenAtMs = nowMs;
  }

  async rest(): Promise<void> {
    await sleep(REST_MS);
    this.heldMs = 0;
  }
}

const turns = new WeakMap<object, Turn>();

/** Stores on one connection share a turn, or one would take the lock while another rests. */
export function turnOf(connection: object): Turn {
  const turn = turns.get(connection) ?? new Turn();
  turns.set(connection, turn);
  return turn;
}
