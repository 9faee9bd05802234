// Prints the longest that the page of `mcpassay ui` stood still, in ms, with 2,000 tools and 10,000 messages.
import { fileURLToPath } from 'node:url';
import { MCPASSAY, field, inBrowser, press, sees, serve } from '../../crates/mcpassay/tests/cli/web/support.mjs';

const chatty = fileURLToPath(new URL('../../crates/mcpassay/tests/cli/web/chatty.mjs', import.meta.url));
const { link } = await serve(MCPASSAY, 'ui', '--', 'node', chatty);

await inBrowser(async (page) => {
  await page.addInitScript(() => {
    let [last, longest] = [0, 0];
    const frame = (/** @type {number} */ now) => {
      [longest, last] = [last ? Math.max(longest, now - last) : 0, now];
      sessionStorage.longest = longest;
      requestAnimationFrame(frame);
    };
    requestAnimationFrame(frame);
  });
  await page.goto(link);
  await sees(page, '2,000 tools');
  await field(page, 'Search the list').pressSequentially('numbered 19');
  await field(page, 'Tools, resources and prompts').press('End');
  await press(page, 'Call');
  await sees(page, /10,0\d\d messages/);
  await field(page, 'Filter messages').pressSequentially('entry 4321.');
  await sees(page.locator('.log'), 'entry 4321.');
  console.log(await page.evaluate(() => sessionStorage.longest));
});
