import { existsSync } from 'node:fs';
import { delimiter, join } from 'node:path';
import { chromium } from 'playwright-core';

/** Chromium from the PATH, or the browser that HEADGATE_BROWSER names. It makes no requests of its own. */
export function launchBrowser() {
  const onPath = process.env.PATH.split(delimiter).map((folder) => join(folder, 'chromium'));
  const executablePath = process.env.HEADGATE_BROWSER || onPath.find(existsSync);
  if (executablePath === undefined) {
    throw new Error('chromium is not on the PATH. Run `npm run test:servers -- replay`, or set HEADGATE_BROWSER.');
  }
  return chromium.launch({ executablePath, args: ['--disable-gpu', '--disable-quic', '--disable-sync'] });
}
