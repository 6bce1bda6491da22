import { spawn } from 'node:child_process';
import { createInterface } from 'node:readline';
import { ROOT } from './setup/run.js';

/** Runs a program that prints `Listening on URL`, and resolves once it has. Its errors go to this process's stderr. */
export async function startServer(file, env = {}, [command, ...args] = [process.execPath]) {
  const child = spawn(command, [...args, file], {
    cwd: ROOT,
    env: { ...process.env, PORT: '0', ...env },
    stdio: ['ignore', 'pipe', 'inherit'],
  });
  const kill = () => child.kill('SIGKILL');
  process.once('exit', kill);
  const ended = new Promise((resolve) => child.once('close', resolve)).then(() => process.off('exit', kill));

  const lines = [];
  const url = await new Promise((resolve, reject) => {
    child.once('error', reject);
    ended.then(() => reject(new Error(`${file} ended before it listened.`)));
    createInterface(child.stdout).on('line', (line) => {
      lines.push(line);
      const match = /^Listening on (\S+)/.exec(line);
      if (match) resolve(match[1]);
    });
  });
  return {
    url,
    /** What it has printed so far. */
    lines,
    ended,
    async stop() {
      kill();
      await ended;
    },
  };
}
