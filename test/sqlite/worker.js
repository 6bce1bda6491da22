// A process on a shared file: `worker.js FILE JOB [SETTINGS]`. It prints a line of JSON for each thing that it reports.
import cluster from 'node:cluster';
import { once } from 'node:events';
import { writeSync } from 'node:fs';
import { createLimiter, fixedWindow, tryConsumeAll } from 'headgate';
import { sqliteStore } from 'headgate/sqlite';
import { openDatabase } from './client/index.js';

const [file, job, settings = '{}'] = process.argv.slice(2);
const { limit = 1e9, setUpSql, calls, inFlight, signal, holdMs, timeout = '30s' } = JSON.parse(settings);

const report = (value) => writeSync(1, `${JSON.stringify(value)}\n`);

/** `beforeCommit` runs with the lock held and the rows written. */
function connect(beforeCommit) {
  const database = openDatabase(file);
  if (setUpSql) database.exec(setUpSql);
  if (beforeCommit) {
    const exec = database.exec.bind(database);
    database.exec = (sql) => {
      if (sql === 'COMMIT') beforeCommit();
      return exec(sql);
    };
  }
  const store = sqliteStore({ database, timeout });
  const limits = fixedWindow({ limit, per: '1d', align: 'first-call' });
  return createLimiter({ name: 'test', limits, store, onStoreError: 'throw' });
}

/** Four workers of `node:cluster` start `work` at the same moment, and the primary reports what they return. */
async function inCluster(work) {
  if (cluster.isWorker) {
    process.send('ready');
    await once(process, 'message');
    process.send(await work().catch((error) => error.message), () => process.exit());
    return;
  }
  const workers = Array.from({ length: 4 }, () => cluster.fork());
  const nextMessages = () => Promise.all(workers.map(async (worker) => (await once(worker, 'message'))[0]));
  await nextMessages();
  const results = nextMessages();
  for (const worker of workers) worker.send('go');
  report(await results);
}

const JOBS = {
  race: () =>
    inCluster(async () => {
      const limiter = connect();
      const entries = ['k', 'joint'].map((key) => ({ limiter, key }));
      if (cluster.worker.id % 2 === 0) entries.reverse();
      let allowed = 0;
      const callMany = async () => {
        for (let call = 0; call < calls / inFlight; call++) if ((await tryConsumeAll(entries)).allowed) allowed++;
      };
      await Promise.all(Array.from({ length: inFlight }, callMany));
      return allowed;
    }),

  /** Calls without a pause, and reports each call that was answered. `holdMs` stands for a slow disk. */
  async hammer() {
    const limiter = connect(holdMs && (() => Atomics.wait(new Int32Array(new SharedArrayBuffer(4)), 0, 0, holdMs)));
    for (;;) report((await limiter.tryConsume('k')).limits[0].used);
  },

  /** Charges 1, then signals itself in the middle of charging 3. */
  async interrupt() {
    let isArmed = false;
    const limiter = connect(() => {
      if (!isArmed) return;
      isArmed = false;
      report('in the transaction');
      process.kill(process.pid, signal);
    });
    await limiter.tryConsume('k');
    isArmed = true;
    await limiter.tryConsume('k', { cost: 3 });
  },

  /** Ends without closing anything. */
  async once() {
    const { remaining } = await connect()
      .tryConsume('k')
      .catch(() => ({ remaining: 'failed' }));
    report(remaining);
  },
};

await JOBS[job]();
