import { fork } from 'node:child_process';

/** The child's next message. Rejects if it ends first. */
export function messageFrom(child) {
  return new Promise((resolve, reject) => {
    const onExit = (code) => reject(new Error(`A benchmark process ended with code ${code}.`));
    child.once('exit', onExit);
    child.once('message', (message) => {
      child.off('exit', onExit);
      resolve(message);
    });
  });
}

/** Starts a script of this folder with its settings. Gives the child and its first message. */
export async function start(script, settings) {
  const child = fork(new URL(script, import.meta.url), [JSON.stringify(settings)], { execArgv: ['--expose-gc'] });
  return { child, message: await messageFrom(child) };
}

export const median = (values) => values.toSorted((a, b) => a - b)[Math.floor(values.length / 2)];

/** The median of some rates, and half their range as a share of it. */
export function rateOf(rates) {
  const perSecond = median(rates);
  return { perSecond, spread: (Math.max(...rates) - Math.min(...rates)) / 2 / perSecond };
}
