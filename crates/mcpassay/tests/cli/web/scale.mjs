// The page's cost must not grow with the lists, and it must work from a pasted URL with no project.
import assert from 'node:assert/strict';
import { fileURLToPath } from 'node:url';
import { MCPASSAY, field, inBrowser, press, screenshot, sees, serve, turnTo } from './support.mjs';

const chatty = await serve(MCPASSAY, 'ui', '--timeout', '120s', '--', 'node', fileURLToPath(new URL('chatty.mjs', import.meta.url)));
const [bare, demo] = [await serve(MCPASSAY, 'ui'), await serve(MCPASSAY, 'demo', 'serve', '--http')];

await inBrowser(async (page) => {
  await page.goto(chatty.link);
  await sees(page, '2,000 tools');
  await field(page, 'Tools, resources and prompts').press('End');
  await sees(page.locator('.bench'), 'tool_1999');
  await press(page, 'Call');
  await sees(page.locator('.result'), 'All said.');
  await sees(page, /10,0\d\d messages/);
  await sees(page.locator('.log'), 'result of tools/call');
  assert.ok((await page.locator('*').count()) < 1000);
  await field(page, 'Filter messages').fill('entry 4321.');
  await sees(page.locator('.log'), 'entry 4321.');
  assert.equal(await page.locator('.log [role=option]').count(), 1);

  await page.goto(bare.link);
  await sees(page, 'No server yet');
  await screenshot(page, 'explore-empty');
  await field(page, 'URL of a server').fill(demo.link);
  await press(page, 'Connect');
  await sees(page, '5 tools');
  await turnTo(page, 'Chat');
  await sees(page, 'No model to chat with');
  await screenshot(page, 'chat-no-model');
});
