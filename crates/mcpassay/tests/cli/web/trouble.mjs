// Servers that are slow, die, or can run only once at a time, and what is left when the page goes.
import assert from 'node:assert/strict';
import { readFileSync, writeFileSync } from 'node:fs';
import { createServer } from 'node:net';
import { MCPASSAY, TESTBED, choose, field, inBrowser, press, screenshot, sees, serve, turnTo, write } from './support.mjs';

const socket = createServer().listen(0, '127.0.0.1');
await new Promise((resolve) => socket.on('listening', resolve));
const { port } = /** @type {import('node:net').AddressInfo} */ (socket.address());
socket.close();
const noting = (/** @type {string} */ command) => ({ command: 'sh', args: ['-c', `echo $$ > pid; exec ${command}`] });
const tools = { quick: { text: 'At once.' }, stuck: { text: 'Late.', ms: 600_000 } };
write('state.json', { tools });
const servers = {
  drifting: { ...noting(`'${TESTBED}' drifting state.json`), timeout: '10m' },
  impatient: { command: TESTBED, args: ['drifting', 'state.json'], timeout: '8s' },
  fixed: { command: TESTBED, args: ['--transport', 'http', '--port', String(port)], url: `http://127.0.0.1:${port}/mcp` },
  silent: { ...noting('sleep 600'), timeout: '10m' },
};
write('mcpassay.yaml', { servers });
const { link, child } = await serve(MCPASSAY, 'ui');
const pid = () => Number(readFileSync('pid', 'utf8'));

await inBrowser(async (page) => {
  /** @param {number} id */
  async function ended(id) {
    for (let tries = 0; tries < 1200; tries++) {
      try {
        process.kill(id, 0);
      } catch {
        return;
      }
      await page.waitForTimeout(100);
    }
    assert.fail('a server outlived its page');
  }

  await page.goto(link);
  const result = page.locator('.result');
  await choose(page, 'stuck');
  await press(page, 'Call');
  await sees(page.locator('.log'), 'tools/call stuck');
  process.kill(pid(), 'SIGKILL');
  await sees(result.getByRole('alert'), /killed|signal/i);
  await sees(page.locator('.state'), 'the server exited');
  await page.locator('.log [role=option]', { hasText: 'tools/call stuck' }).locator('.badge').waitFor();

  // It comes back with a tool that is no longer read-only.
  write('state.json', { tools: { ...tools, quick: { ...tools.quick, writes: true } } });
  await choose(page, 'quick');
  await press(page, 'Call');
  await sees(result, 'not marked read-only now');
  await press(page, 'Call');
  await press(page, 'Call it');
  await sees(result, 'At once.');

  const restarted = pid();
  await press(page, 'Reconnect');
  await ended(restarted);
  await page.locator('.log [role=option]', { hasText: 'tools/call' }).first().waitFor({ state: 'detached' });
  await sees(result, 'At once.');
  await press(page, 'Save as scenario');
  await sees(page, 'mcpassay test mcp-tests/quick.yaml');

  const first = pid();
  await page.reload();
  await ended(first);

  await sees(page.locator('.log'), 'result of tools/list');
  await press(page, 'Clear');
  await sees(page, '0 messages');
  await field(page, 'Server').selectOption('impatient');
  await sees(page.locator('.log'), 'result of tools/list');
  await choose(page, 'stuck');
  await press(page, 'Call');
  await sees(result, 'did not answer within 8 s');
  await sees(page.locator('.log'), 'notifications/cancelled');

  await field(page, 'Server').selectOption('fixed');
  await sees(page, /testbed 1.0.0 · .* · http/);
  await turnTo(page, 'Gates');
  for (const gate of ['conformance', 'lint', 'security', 'scenarios']) await field(page, gate).uncheck();
  await press(page, 'Run');
  await sees(page.frameLocator('iframe').locator('h1'), 'Passed');
  await turnTo(page, 'Explore');
  await press(page, 'Connect again');
  await sees(page, /testbed 1.0.0 · .* · http/);

  writeFileSync('pid', '');
  await field(page, 'Server').selectOption('silent');
  await sees(page.locator('.stage'), 'Connecting');
  await screenshot(page, 'explore-loading');
  while (!pid()) await page.waitForTimeout(100);
  const last = pid();
  child.kill('SIGINT');
  await sees(page, 'mcpassay has stopped.');
  await screenshot(page, 'stopped');
  await ended(last);
}, /ERR_INCOMPLETE_CHUNKED_ENCODING|ERR_CONNECTION_RESET/);
