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

function reporting(session: Session, noteAnswer: () => void): Session {
  const answered = (reply: string): string => {
    noteAnswer();
    return reply;
  };
  return {
    ...session,
    run: (sql) => session.run(sql).then(answered),
    transact: (transaction) =>
      session.transact({ ...transaction, finish: (reply) => transaction.finish(answered(reply)) }),
  };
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
  async use<Result>(work: (session: Session) => Promise<Result>, noteAnswer?: () => void): Promise<Result> {
    const session = await this.adapter.open();
    const use: Use = { expiresMs: 0, reprieves: 0, giveUp() {} };
    const renew = (): void => {
      use.expiresMs = monotonicMs() + this.patienceMs;
      noteAnswer?.();
    };
    renew();
    try {
      const pending = work(reporting(session, renew));
      return await (session.destroy ? this.watch(use, pending, session.destroy) : pending);
    } finally {
      session.release();
    }
  }

  private watch<Result>(use: Use, pending: Promise<Result>, destroy: () => void): Promise<Result> {
    return new Promise((resolve, reject) => {
      use.giveUp = () => {
        this.uses.delete(use);
        reject(new Error(`No answer within ${this.patienceMs} ms`));
        destroy();
      };
      this.uses.add(use);
      this.watchdog.start();
      pending.finally(() => this.uses.delete(use)).then(resolve, reject);
    });
  }
}
