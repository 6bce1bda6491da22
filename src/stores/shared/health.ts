import { HeadgateError, reasonIn } from '../../errors.ts';
import { monotonicMs } from '../../runtime.ts';

// The pauses before the next probe. One after a timeout may keep its caller waiting, so those are rarer.
const PAUSE_AFTER_TIMEOUT_MS = 400;
const PAUSE_AFTER_ERROR_MS = 100;

/** What `Health` asks of the user's client. */
export interface Client {
  /** False only when the client says that it is not connected. */
  isReady(): boolean;
  /** False while a probe would only add to what is stuck. */
  mayProbe?(): boolean;
}

interface Down {
  probeAtMs: number;
  wasDisconnected: boolean;
}

/**
 * Which lanes are known to be down, and when each may be tried again. A lane is a part of a store that can fail by
 * itself, such as a shard. An outage lasts while any is down.
 */
export class Health {
  private readonly storeName: string;
  private readonly client: Client;
  private readonly timeoutMs: number;
  private readonly down = new Map<number, Down>();
  private readonly recoveredMs = new Map<number, number>();
  /** One error for a whole outage, naming its first cause. */
  error: HeadgateError | undefined;

  /** `storeName` starts the error's message. */
  constructor(storeName: string, client: Client, timeoutMs: number) {
    this.storeName = storeName;
    this.client = client;
    this.timeoutMs = timeoutMs;
  }

  get isAnyDown(): boolean {
    return this.down.size > 0;
  }

  get downLanes(): number[] {
    return [...this.down.keys()];
  }

  isDown(lane: number): boolean {
    return this.down.size > 0 && this.down.has(lane);
  }

  /** Says whether a lane that is down may be tried now, and if so holds back further probes. */
  claimProbe(lane: number): boolean {
    const down = this.down.get(lane) as Down;
    // A command given to a disconnected client would only sit in its queue.
    if (!this.client.isReady()) {
      down.wasDisconnected = true;
      return false;
    }
    if ((!down.wasDisconnected && monotonicMs() < down.probeAtMs) || this.client.mayProbe?.() === false) return false;
    down.wasDisconnected = false;
    down.probeAtMs = monotonicMs() + this.timeoutMs + PAUSE_AFTER_TIMEOUT_MS;
    return true;
  }

  /** Notes that a request sent at `sentMs` failed, or with no cause, timed out. Returns the error for its callers. */
  fail(lane: number, sentMs: number, cause?: unknown): HeadgateError {
    // A request from before the lane recovered belongs to the outage that has ended.
    if (sentMs < (this.recoveredMs.get(lane) ?? -Infinity)) return this.error as HeadgateError;
    const isReady = this.client.isReady();
    if (!this.isAnyDown) {
      const reason =
        cause ?? new Error(`No answer within ${this.timeoutMs} ms${isReady ? '' : '; the client is not connected'}`);
      this.error = new HeadgateError('STORE_ERROR', `${this.storeName} failed: ${reasonIn(reason)}.`, {
        cause: reason,
      });
    }
    const pauseMs = cause === undefined ? PAUSE_AFTER_TIMEOUT_MS : PAUSE_AFTER_ERROR_MS;
    this.down.set(lane, { probeAtMs: monotonicMs() + pauseMs, wasDisconnected: !isReady });
    return this.error as HeadgateError;
  }

  /** An answer to a request that was given up on shows that the store is back, so the next call may probe. */
  hint(lane: number): void {
    const down = this.down.get(lane);
    if (down) down.probeAtMs = 0;
  }

  recover(lane: number): void {
    if (this.down.delete(lane)) this.recoveredMs.set(lane, monotonicMs());
  }
}
