// The HTML report, as a file.
import assert from 'node:assert/strict';
import { readFileSync } from 'node:fs';
import { pathToFileURL } from 'node:url';
import { MARKUP, MCPASSAY, field, inBrowser, mcpassay, screenshot, sees, write } from './support.mjs';

mcpassay(1, 'check', '--profile', 'dev', '--output', 'json=run.json', '--output', 'html=run.html', '--', MCPASSAY, 'demo', 'serve', '--faulty');
const record = JSON.parse(readFileSync('run.json', 'utf8'));
const TEXTS = ['subject', 'message', 'help', 'reproduce', 'text', 'reason', 'summary', 'target', 'version', 'why', 'tool'];
const hostile = JSON.parse(JSON.stringify(record), (key, value) =>
  key === 'reference' ? 'javascript:alert(1)' : TEXTS.includes(key) && typeof value === 'string' ? `${value}"></pre></title>${MARKUP}` : value,
);
write('hostile.json', hostile);
mcpassay(1, 'report', 'hostile.json', '--output', 'html=hostile.html');

await inBrowser(async (page) => {
  /** @type {string[]} */
  const requests = [];
  page.on('request', (request) => requests.push(request.url()));
  await page.goto(pathToFileURL('run.html').href);
  await screenshot(page, 'report');
  const shown = page.locator('.finding:visible');
  const counted = (/** @type {(finding: any) => boolean} */ fits) => record.findings.filter(fits).length;
  assert.equal(await shown.count(), counted((each) => each.severity !== 'note'));
  await page.locator('[value=warning]').press('Space');
  assert.equal(await shown.count(), counted((each) => each.severity === 'error'));
  await field(page, 'Gate').selectOption('smoke');
  assert.equal(await shown.count(), counted((each) => each.severity === 'error' && each.gate === 'smoke'));
  await field(page, 'Gate').selectOption('');
  await field(page, 'Filter findings').fill('STDOUT-only');
  await sees(page, `1 of ${record.findings.length} shown`);

  await page.evaluate(() => document.querySelectorAll('details').forEach((each) => (each.open = false)));
  await page.keyboard.press('Tab');
  await page.keyboard.press('Enter');
  await sees(shown.locator('mark'), 'Order server is ready');
  await page.keyboard.press('Enter');
  await page.evaluate(() => dispatchEvent(new Event('beforeprint')));
  assert.equal(await page.locator('.finding:not([open])').count(), 0);

  await page.setViewportSize({ width: 360, height: 700 });
  await field(page, 'Filter findings').fill('');
  assert.equal(await page.evaluate(() => document.documentElement.scrollWidth), 360);

  await page.goto(pathToFileURL('hostile.html').href);
  await sees(page.locator('.finding'), MARKUP);
  assert.equal(await page.locator('img, [href^=javascript]').count(), 0);
  assert.equal(await page.locator('script').count(), 1);
  assert.notEqual(await page.title(), 'ran');
  assert.equal(requests.filter((url) => !url.startsWith('data:')).length, 2);
});
