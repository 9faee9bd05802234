// What each view shows while it waits, and when what it waits for goes wrong.
import assert from 'node:assert/strict';
import { mkdirSync, readFileSync, writeFileSync } from 'node:fs';
import { MCPASSAY, TESTBED, choose, field, inBrowser, model, press, screenshot, sees, serve, turnTo, write } from './support.mjs';

const servers = {
  testbed: { command: TESTBED, args: ['--revisions', '2026-07-28'] },
  missing: { command: 'no-such-program' },
};
const models = {
  refusing: await model('refusing', [{ status: 401, body: { error: { message: 'Incorrect API key.' } } }]),
  hanging: await model('hanging', ['hang']),
};
write('mcpassay.yaml', { servers, models });
const { link } = await serve(MCPASSAY, 'ui');

await inBrowser(async (page) => {
  await page.goto(link);
  const result = page.locator('.result');
  await choose(page, 'slow');
  await field(page, 'ms').fill('20000');
  await press(page, 'Call');
  await press(page, 'Call it');
  await sees(result, 'Cancel');
  await screenshot(page, 'explore-waiting');
  await press(page, 'Cancel');
  await sees(result, 'You cancelled');

  // A task of this revision puts its questions in the answer to a poll.
  await choose(page, 'task_ask');
  await press(page, 'Call');
  await press(page, 'Call it');
  await sees(page, 'The server asks');
  await result.getByRole('button', { name: 'Cancel', includeHidden: true }).dispatchEvent('click');
  await sees(page.locator('.log'), 'tasks/cancel');
  await page.getByRole('dialog').waitFor({ state: 'detached' });

  await press(page, 'Call');
  await press(page, 'Call it');
  const dialog = page.getByRole('dialog', { name: 'The server asks' });
  await dialog.getByRole('textbox').fill('Grace');
  await screenshot(page, 'explore-asked');
  await press(page, 'Accept');
  await sees(result, /Grace/);
  await press(page, 'Save as scenario');
  await sees(page, 'mcp-tests/task');
  assert.match(readFileSync('mcp-tests/task_ask.yaml', 'utf8'), /Grace/);

  await turnTo(page, 'Chat');
  await page.getByLabel('Beside').selectOption('hanging');
  await field(page, 'Message').fill('What is two and two?');
  await press(page, 'Send');
  await sees(field(page, 'refusing').getByRole('alert'), 'Incorrect API key.');
  await sees(field(page, 'hanging'), 'Working');
  assert.ok(await field(page, 'refusing').getByRole('button', { name: 'Save as eval case' }).isDisabled());
  await screenshot(page, 'chat-error-and-loading');
  await press(page, 'Stop');
  await sees(page, 'The chat has ended');

  await field(page, 'Server').selectOption('missing');
  await sees(page.locator('.state'), 'not connected');
  await field(page, 'Message').fill('Hello');
  await press(page, 'Send');
  await sees(page.locator('.chat'), 'no-such-program');
  await screenshot(page, 'chat-no-server');

  await turnTo(page, 'Gates');
  await press(page, 'Run');
  await sees(page.frameLocator('iframe'), 'no-such-program');
  await screenshot(page, 'gates-no-server');
  for (const gate of ['smoke', 'conformance', 'lint', 'security', 'scenarios']) await field(page, gate).uncheck();
  await field(page, 'latency').check();
  await press(page, 'Run');
  await sees(page.locator('.floor'), 'has nothing to run');
  await screenshot(page, 'gates-error');

  mkdirSync('.mcpassay');
  writeFileSync('.mcpassay/monitor.db', 'This is not a database, and it is longer than the header of one would be. '.repeat(9));
  const held = page.waitForRequest(/status/);
  /** @type {import('playwright-core').Route[]} */
  const waiting = [];
  await page.route(/status/, (route) => void waiting.push(route));
  await turnTo(page, 'Monitor');
  await held;
  await sees(page, 'Reading the history');
  await screenshot(page, 'monitor-loading');
  await page.route(/status/, (route) => route.continue());
  await Promise.all(waiting.map((route) => route.continue()));
  await sees(page.locator('.monitor').getByRole('alert'), 'monitor.db');
  await screenshot(page, 'monitor-error');
});
