// The same flows on server-everything, with images, progress and questions. The testbed asks in rounds.
import assert from 'node:assert/strict';
import { readFileSync } from 'node:fs';
import { MCPASSAY, OUTSIDE, TESTBED, choose, field, inBrowser, mcpassay, model, press, screenshot, sees, serve, turnTo, write } from './support.mjs';

const everything = { command: `${OUTSIDE}node_modules/.bin/mcp-server-everything`, args: ['stdio'], env: { GZIP_ALLOWED_DOMAINS: 'localhost' }, timeout: '90s' };
const adder = await model('adder', [{ calls: [{ name: 'get-sum', arguments: { a: 2, b: 3 } }] }, { text: 'That makes five.' }]);
write('mcpassay.yaml', { servers: { everything, testbed: { command: TESTBED } }, models: { adder }, tools: { deny: ['get-env', 'gzip-*'] } });
const { link } = await serve(MCPASSAY, 'ui');

await inBrowser(async (page) => {
  await page.goto(link);
  const [result, dialog] = [page.locator('.result'), page.getByRole('dialog')];
  await choose(page, 'get-env');
  assert.ok(await page.getByRole('button', { name: 'Call', exact: true }).isDisabled());

  await choose(page, 'get-tiny-image');
  await press(page, 'Call');
  assert.ok(await result.locator('img').evaluate((/** @type {HTMLImageElement} */ image) => image.decode().then(() => image.naturalWidth > 0)));

  await choose(page, 'trigger-long-running-operation');
  await field(page, 'duration').fill('600');
  await field(page, 'steps').fill('2000');
  await press(page, 'Call');
  await sees(result, /\d+ of 2000/);
  await screenshot(page, 'explore-progress');
  await press(page, 'Cancel');
  await sees(result, 'You cancelled the request.');

  await choose(page, 'trigger-elicitation-request');
  await press(page, 'Call');
  await press(page, 'Call it');
  await sees(dialog, 'The server asks');
  await screenshot(page, 'explore-elicitation');
  await press(page, 'Accept');
  await sees(dialog, 'The server requires name.');
  await field(page, 'name').fill('Ada');
  await press(page, 'Accept');
  await sees(result, /Name: Ada/);
  await field(page, 'Name of the scenario').fill('asked');
  await press(page, 'Save as scenario');
  await sees(page, 'mcp-tests/asked.yaml');
  assert.match(readFileSync('mcp-tests/asked.yaml', 'utf8'), /name: Ada/);

  await turnTo(page, 'Chat');
  await field(page, 'Message').fill('What is 2 and 3?');
  await press(page, 'Send');
  await sees(page, 'The sum of 2 and 3 is 5.');
  await sees(page, 'That makes five.');

  await turnTo(page, 'Gates');
  for (const gate of ['smoke', 'conformance', 'lint', 'security']) await field(page, gate).uncheck();
  await press(page, 'Run');
  await sees(page.frameLocator('iframe').locator('h1'), /pass/i);
  await sees(page.frameLocator('iframe'), 'mcp-tests/asked.yaml');

  mcpassay(0, 'monitor', '--once', '--server', 'everything');
  await turnTo(page, 'Monitor');
  await sees(field(page, 'everything'), '100%');

  await turnTo(page, 'Explore');
  await field(page, 'Server').selectOption('testbed');
  await press(page, 'Connect');
  await sees(page, 'testbed 1.0.0 · 2026-07-28');
  await choose(page, 'ask_user');
  await press(page, 'Call');
  await dialog.getByRole('textbox').first().fill('Grace');
  await press(page, 'Accept');
  await sees(result, /Grace/);
  await press(page, 'Save as scenario');
  await sees(page, 'mcpassay test mcp-tests/ask_user.yaml --server testbed');
  mcpassay(0, 'test', 'mcp-tests/ask_user.yaml', '--server', 'testbed');
});
