// Explore, keep, chat, run gates and monitor, on the demo server.
import assert from 'node:assert/strict';
import { readFileSync, readdirSync } from 'node:fs';
import { MCPASSAY, choose, field, inBrowser, mcpassay, model, press, screenshot, sees, serve, turnTo, write } from './support.mjs';

const refund = { name: 'create_refund', arguments: { order_id: 412 } };
const lookUp = { name: 'get_order', arguments: { id: 412 } };
const servers = {
  orders: { command: MCPASSAY, args: ['demo', 'serve'] },
  faulty: { command: MCPASSAY, args: ['demo', 'serve', '--faulty'] },
  missing: { command: 'no-such-program' },
};
const models = {
  careful: await model('careful', [{ text: 'Let me check the order first.', calls: [lookUp] }, { calls: [refund] }, { text: 'Order 412 is refunded.' }]),
  hasty: await model('hasty', [{ calls: [{ name: 'get_order', arguments: { id: 'four' } }] }, { text: 'I could not find it.' }]),
};
write('mcpassay.yaml', { servers, models, load: { duration: '10m', rate: 1 } });
const { link, child } = await serve(MCPASSAY, 'ui');

await inBrowser(async (page) => {
  await page.goto(link);
  await sees(page, '5 tools, 2 resources, 1 prompt');
  await screenshot(page, 'explore-start');
  const result = page.locator('.result');

  await choose(page, 'create_order');
  await field(page, 'item').selectOption('lamp');
  await press(page, 'Call');
  await screenshot(page, 'explore-confirm');
  await press(page, 'Do not call');
  assert.equal(await page.locator('.made li').count(), 0);
  await press(page, 'Call');
  await press(page, 'Call it');
  await sees(result, 'structured');
  const { id } = JSON.parse(await result.locator('pre').first().innerText());
  await choose(page, 'get_order');
  await field(page, 'id').fill(String(id));
  await field(page, 'id').press('Enter');
  await sees(result, '"lamp"');

  await field(page, 'Name of the scenario').fill('order a lamp');
  await press(page, 'Save as scenario');
  await sees(page, 'mcp-tests/order-a-lamp.yaml');
  await screenshot(page, 'explore');
  const scenario = readFileSync('mcp-tests/order-a-lamp.yaml', 'utf8');
  assert.match(scenario, /with: \{id: "\$\{id\}"\}/);
  await field(page, 'Keep the call of create_order').check();
  await field(page, 'Name of the scenario').fill('../order a lamp');
  await press(page, 'Save as scenario');
  await sees(page, 'mcp-tests/order-a-lamp-2.yaml');
  assert.equal(readFileSync('mcp-tests/order-a-lamp.yaml', 'utf8'), scenario);
  mcpassay(0, 'test');

  await page.getByRole('button', { name: 'Resources' }).click();
  await choose(page, 'orders://order/{id}');
  await field(page, 'id').fill('412');
  await press(page, 'Read');
  await sees(result, 'orders://order/412');
  await page.getByRole('button', { name: 'Prompts' }).click();
  await choose(page, 'review_orders');
  await field(page, 'customer').fill('ada');
  await press(page, 'Get');
  await sees(result, /ada/);

  await turnTo(page, 'Chat');
  await screenshot(page, 'chat-empty');
  await page.getByLabel('Beside').selectOption('hasty');
  await field(page, 'Message').fill('Refund order 412');
  await press(page, 'Send');
  await sees(page, 'The model careful wants to call');
  await screenshot(page, 'chat-asking');
  await press(page, 'Call it');
  await sees(field(page, 'careful'), 'Order 412 is refunded.');
  await sees(field(page, 'hasty'), 'I could not find it.');
  await press(page, 'Save as eval case');
  await sees(page, 'mcp-evals/refund-order-412.yaml');
  await sees(page, 'mcpassay eval mcp-evals/refund-order-412.yaml --model careful');
  await screenshot(page, 'chat');
  mcpassay(0, 'eval', '--model', 'careful', '--trials', '1');
  mcpassay(1, 'eval', '--model', 'hasty', '--trials', '1');

  await turnTo(page, 'Explore');
  // There are calls that have not been saved, so the choice alone does not end the connection.
  await field(page, 'Server').selectOption('missing');
  assert.ok(await page.locator('.made li').count());
  await press(page, 'Connect');
  await sees(page.getByRole('alert'), 'no-such-program');
  await screenshot(page, 'explore-error');
  await field(page, 'Server').selectOption('faulty');
  await page.locator('.log [role=option]', { hasText: 'Order server is ready' }).locator('.badge').first().click();
  await sees(page.locator('.detail'), 'stdio-stdout-only-messages');
  await screenshot(page, 'explore-finding');

  await turnTo(page, 'Gates');
  await screenshot(page, 'gates-empty');
  const report = page.frameLocator('iframe');
  await field(page, 'load').check();
  await press(page, 'Run');
  await sees(page.locator('.floor'), 'stdio-stdout-only-messages');
  await screenshot(page, 'gates-running');
  await page.keyboard.press('Enter');
  await sees(report.locator('h1'), /interrupted/i);
  for (const gate of ['load', 'conformance', 'security', 'scenarios']) await field(page, gate).uncheck();
  await press(page, 'Run');
  await sees(report.locator('h1'), /fail/i);
  await sees(report, 'stdio-stdout-only-messages');
  await screenshot(page, 'gates');
  const [download] = await Promise.all([page.waitForEvent('download'), turnTo(page, 'Save JSON')]);
  assert.equal(JSON.parse(readFileSync(await download.path(), 'utf8')).outcome, 'fail');

  await turnTo(page, 'Monitor');
  await sees(page, 'No history yet');
  await screenshot(page, 'monitor-empty');
  assert.ok(!readdirSync('.').includes('.mcpassay'));
  write('mcpassay.yaml', { servers: { orders: servers.orders, missing: servers.missing } });
  const monitor = await serve(MCPASSAY, 'monitor', '--interval', '500ms', '--alert-after', '1', '--listen', '0');
  const status = async () => (await fetch(new URL('/status', monitor.link))).json();
  const hasNews = (/** @type {any} */ { servers, incidents }) => incidents.length && servers[1]?.probes > 2;
  while (!hasNews(await status())) await page.waitForTimeout(200);
  mcpassay(0, 'monitor', 'mark', 'v2.1.0');
  await press(page, '1h');
  await sees(page.locator('.deploy'), 'v2.1.0');
  await sees(field(page, 'orders'), '100%');
  await sees(page.getByRole('region', { name: 'Incidents' }), 'no-such-program');

  await page.goto(new URL('/', monitor.link).href);
  await sees(page.locator('.deploy'), 'v2.1.0');
  await screenshot(page, 'monitor');
  assert.equal(await page.locator('form, nav').count(), 0);
  assert.equal((await fetch(new URL('/status', monitor.link), { method: 'POST' })).status, 405);

  child.kill('SIGINT');
  assert.equal(await new Promise((resolve) => child.on('exit', resolve)), 130);
});
