// `npm run draw:report`: photographs the report on examples/replay, for the README.
import { mkdtempSync, rmSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { pathToFileURL } from 'node:url';
import { replayExample } from './replay-example.js';
import { ROOT, setUp } from './setup/index.js';

setUp({ programs: ['chromium'] });
const { launchBrowser } = await import('../test/support/browser.js');

const folder = mkdtempSync(join(tmpdir(), 'headgate-report-'));
const browser = await launchBrowser();
try {
  const report = join(folder, 'report.html');
  replayExample(['--html', report]);
  const page = await browser.newPage({ viewport: { width: 1040, height: 800 } });
  await page.goto(pathToFileURL(report).href);
  const { y, height } = await page.locator('#rule-0').boundingBox();
  const clip = { x: 0, y: 0, width: 1040, height: y + height + 12 };
  await page.screenshot({ path: join(ROOT, 'docs/images/report.png'), fullPage: true, clip });
} finally {
  await browser.close();
  rmSync(folder, { recursive: true, force: true });
}
