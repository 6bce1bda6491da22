// The built service in a process of its own. The benchmark uses this too, so it needs no test runner.
import { spawn } from 'node:child_process';
import { once } from 'node:events';
import { join } from 'node:path';
import { ROOT } from '../../scripts/setup/run.js';
import { until } from '../support/until.js';

/** `output` grows as the service prints, and `ended` gives its exit status. */
export async function whenListening(output, ended) {
  let hasEnded = false;
  ended.then(() => {
    hasEnded = true;
  });
  await until('the service listens', () => hasEnded || /Listening on /.test(output.stderr));
  if (hasEnded) throw new Error(`The service ended:\n${output.stderr}`);
  const logged = (pattern) => output.stderr.split('\n').filter((line) => pattern.test(line));
  return { url: /Listening on (\S+)/.exec(output.stderr)[1], output, ended, logged };
}

/** The caller stops it. */
export async function startServiceProcess(path, args = [], options = {}) {
  const { bin: [command, ...first] = [process.execPath, join(ROOT, 'dist/cli.js')], ...spawnOptions } = options;
  const child = spawn(command, [...first, 'serve', path, '--port', '0', ...args], spawnOptions);
  const output = { stdout: '', stderr: '' };
  for (const name of Object.keys(output)) {
    child[name].on('data', (chunk) => {
      output[name] += chunk;
    });
  }
  const ended = once(child, 'close').then(([status]) => status);
  const stop = () => child.kill('SIGKILL') && ended;
  return { ...(await whenListening(output, ended)), signal: (name) => child.kill(name), stop };
}
