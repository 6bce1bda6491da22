import { fork } from 'node:child_process';
import { once } from 'node:events';

const SIGNALS = ['SIGINT', 'SIGTERM', 'SIGHUP'];

/**
 * Runs a script and gives the message that it sent. Rejects if it fails or hangs. The script leads a process group,
 * which ends with it, so that nothing it started takes CPU from what is measured next.
 */
export async function runIsolated(script, args, timeoutMs) {
  const child = fork(script, args, { detached: true });
  function endGroup() {
    try {
      process.kill(-child.pid, 'SIGKILL');
    } catch (error) {
      if (error.code !== 'ESRCH') throw error;
    }
  }
  // Ctrl-C reaches only the terminal's own group.
  function endAll(signal) {
    endGroup();
    process.kill(process.pid, signal);
  }
  for (const signal of SIGNALS) process.once(signal, endAll);
  let message;
  child.once('message', (sent) => {
    message = sent;
  });
  try {
    const [code, signal] = await once(child, 'close', { signal: AbortSignal.timeout(timeoutMs) });
    if (message === undefined) throw new Error(`It ended with ${signal ?? `code ${code}`} before it had any figures.`);
    return message;
  } catch (error) {
    throw error.name === 'AbortError' ? new Error(`It had not ended after ${timeoutMs / 1000} s.`) : error;
  } finally {
    endGroup();
    for (const signal of SIGNALS) process.off(signal, endAll);
  }
}
