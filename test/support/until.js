import { setTimeout as sleep } from 'node:timers/promises';

/** Polls until `condition` gives something truthy, and returns that. A condition that throws is asked again. */
export async function until(what, condition, timeoutMs = 20_000) {
  const deadline = performance.now() + timeoutMs;
  let cause;
  do {
    try {
      const value = await condition();
      if (value) return value;
    } catch (error) {
      cause = error;
    }
    await sleep(10);
  } while (performance.now() < deadline);
  throw new Error(`Waited ${timeoutMs} ms in vain until ${what}.`, { cause });
}
