import { monotonicMs } from '../../runtime.ts';
import { Watchdog, type Watched } from '../shared/watchdog.ts';
import type { Adapter, Session } from './clients/adapter.ts';

/** A connection is given up this long after the store has stopped waiting for it. */
const GRACE_MS = 250;
/** So that under a very short timeout the table can still be made. */
const MIN_PATIENCE_MS = 1000;

interface Use extends Watched {
  giveUp(): void;
}

/** Borrows the client's connections, and sees that none is kept for long, even if the server never answers. */
export class Sessions {
  private readonly adapter: Adapter;
  private readonly patienceMs: number;
  private readonly uses = new Set<Use>();
  private readonly watchdog: Watchdog<Use>;

  constructor(adapter: Adapter, timeoutMs: number) {
    this.adapter = adapter;
    this.patienceMs = Math.max(timeoutMs + GRACE_MS, MIN_PATIENCE_MS);
    this.watchdog = new Watchdog(this.uses, this.patienceMs, (use) => use.giveUp());
  }

  /** Stays pending for as long as something of it hangs in the client, since by that the store limits its probes. */
  async use<Result>(work: (session: Session) => Promise<Result>): Promise<Result> {
    const session = await this.adapter.open();
    try {
      return await (session.destroy ? this.watch(work(session), session.destroy) : work(session));
    } finally {
      session.release();
    }
  }

  private watch<Result>(pending: Promise<Result>, destroy: () => void): Promise<Result> {
    return new Promise((resolve, reject) => {
      const use: Use = {
        expiresMs: monotonicMs() + this.patienceMs,
        reprieves: 0,
        giveUp: () => {
          this.uses.delete(use);
          reject(new Error(`No answer within ${this.patienceMs} ms`));
          destroy();
        },
      };
      this.uses.add(use);
      this.watchdog.start();
      pending.finally(() => this.uses.delete(use)).then(resolve, reject);
    });
  }
}
