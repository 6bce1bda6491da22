import { monotonicMs } from '../../runtime.ts';
import { Watchdog } from '../shared/watchdog.ts';

export function withinTimeout<Result>(pending: Promise<Result>, timeoutMs: number): Promise<Result> {
  const watched = new Set([{ expiresMs: monotonicMs() + timeoutMs, reprieves: 0 }]);
  return new Promise<Result>((resolve, reject) => {
    new Watchdog(watched, timeoutMs, () => reject(new Error(`No answer within ${timeoutMs} ms`))).start();
    Promise.resolve(pending).then(resolve, reject);
  }).finally(() => watched.clear());
}
