// Forms from schemas, and hostile text wherever a server or a model can put it.
import assert from 'node:assert/strict';
import { readFileSync, writeFileSync } from 'node:fs';
import { MARKUP, MCPASSAY, TESTBED, choose, field, inBrowser, model, press, screenshot, sees, serve, turnTo, write } from './support.mjs';

const annotations = { readOnlyHint: true };
const text = { type: 'string' };
const properties = {
  id: { type: 'integer', description: 'The order to ship.' },
  weight: { type: 'number', minimum: 0 },
  note: { ...text, default: 'none' },
  label: text,
  urgent: { type: 'boolean', default: true },
  speed: { enum: ['slow', 2, null] },
  address: { $ref: '#/$defs/address' },
  parcels: { type: 'array', items: { type: 'object', properties: { sku: text, count: { type: 'integer' } } } },
  payment: { oneOf: [{ title: 'card', properties: { number: text } }, { title: 'invoice', properties: { days: { type: 'integer' } } }] },
  gift: { type: ['string', 'null'] },
  pet: { anyOf: [{ oneOf: ['cat', 'dog'].map((kind) => ({ properties: { kind: { const: kind }, name: text } })) }, { type: 'null' }] },
};
const $defs = { address: { type: 'object', required: ['forward'], properties: { city: text, forward: { $ref: '#/$defs/address' } } } };
const tools = [
  { name: 'ship', description: 'Ships an order.', annotations, inputSchema: { type: 'object', required: ['id', 'address'], properties, $defs } },
  { name: MARKUP, description: `${MARKUP}\u202e`, annotations, inputSchema: { type: 'object', properties: { [MARKUP]: { enum: [MARKUP], description: MARKUP } } } },
  { name: 'odd', description: { not: 'text' }, annotations, inputSchema: { properties: { a: null, b: { $ref: '#/properties/b' }, c: { type: 7, items: 3, enum: 1 } }, required: 4 } },
];
const content = [{ type: 'text', text: MARKUP }, { type: 'image', mimeType: 'text/html', data: btoa(MARKUP) }, { type: 'resource_link', name: MARKUP, uri: 'javascript:alert(1)' }, null];
writeFileSync('canned.json', JSON.stringify({ tools, results: { [MARKUP]: { content, structuredContent: { id: 'BIG' } } } }).replace('"BIG"', '9007199254740993'));
const rude = await model('rude', [{ text: MARKUP, calls: [{ name: MARKUP, arguments: { [MARKUP]: 1 } }] }, { text: 'The end.' }]);
write('mcpassay.yaml', { servers: { canned: { command: TESTBED, args: ['--canned', 'canned.json', '--log', 'journal.jsonl'] } }, models: { rude } });
const { link } = await serve(MCPASSAY, 'ui');

await inBrowser(async (page) => {
  await page.goto(link);
  const result = page.locator('.result');
  /** The arguments, as the wire log has them. @param {number} calls */
  const call = async (calls) => {
    await press(page, 'Call');
    await page.locator('.made li :checked').nth(calls - 1).waitFor();
    await page.locator('.log [role=option]', { hasText: 'tools/call ship' }).nth(calls - 1).click();
    return (await page.locator('.detail .json').last().innerText()).replace(/\s/g, '').replace(/^.*"arguments":|,"_meta".*$/g, '');
  };

  await choose(page, 'ship');
  assert.equal(await call(1), '{}');
  await field(page, 'id').fill('twelve');
  await press(page, 'Call');
  await sees(page, 'id is not a number.');
  await field(page, 'id').fill('9007199254740993');
  await field(page, 'weight').fill('1.10');
  await field(page, 'Send "" for label').check();
  await field(page, 'urgent').selectOption('false');
  await field(page, 'speed').selectOption('2');
  await field(page, 'address.forward.city').fill('Zürich');
  await field(page, 'Add to parcels').click();
  await field(page, 'parcels[0].sku').fill('007');
  await page.locator('summary', { hasText: 'payment' }).click();
  await field(page, 'Kind of payment').selectOption('invoice');
  await field(page, 'payment.days').fill('0');
  await field(page, 'Kind of gift').selectOption('null');
  await screenshot(page, 'explore-form');
  assert.equal(
    await call(2),
    '{"id":9007199254740993,"weight":1.10,"label":"","urgent":false,"speed":2,"address":{"forward":{"city":"Zürich"}},"parcels":[{"sku":"007"}],"payment":{"days":0},"gift":null}',
  );
  assert.match(readFileSync('journal.jsonl', 'utf8'), /9007199254740993/);
  await press(page, 'JSON');
  await field(page, 'Arguments as JSON').fill('{"id": 1e2,\n"extra": 18446744073709551615}');
  assert.equal(await call(3), '{"id":1e2,"extra":18446744073709551615}');

  await press(page, 'Form');
  await sees(page, 'The form cannot show all');
  await press(page, 'JSON');
  assert.match(await field(page, 'Arguments as JSON').inputValue(), /"extra"/);
  const edited = '{"id":9007199254740995,"weight":2.50,"note":"","speed":null,"address":{"forward":{"forward":{"city":"Bern"}}},"parcels":[{"count":1},{}],"payment":{"number":"4"},"gift":"a"}';
  await field(page, 'Arguments as JSON').fill(edited);
  await press(page, 'Form');
  assert.equal(await field(page, 'address.forward.forward.city').inputValue(), 'Bern');
  assert.equal(await page.getByText('The form cannot show all').count(), 0);
  assert.equal(await call(4), edited);

  await press(page, 'JSON');
  await field(page, 'Arguments as JSON').fill('{"id": 1,}');
  await press(page, 'Form');
  await sees(page.getByRole('alert'), /JSON/);
  await field(page, 'Arguments as JSON').fill('{"pet": {"kind": "dog", "name": "Rex", "age": 3}}');
  await press(page, 'Form');
  assert.equal(await call(5), '{"pet":{"kind":"dog","name":"Rex"}}');
  await press(page, 'JSON');
  await field(page, 'Arguments as JSON').fill('');
  await press(page, 'Form');
  await field(page, 'Kind of pet').selectOption('cat');
  assert.equal(await call(6), '{"pet":{"kind":"cat"}}');

  await choose(page, 'odd');
  await field(page, 'b').waitFor();
  await choose(page, MARKUP);
  await sees(page.locator('.bench'), `${MARKUP}\\u{202e}`);
  await press(page, 'Call');
  await sees(result, MARKUP);
  await sees(result, '9007199254740993');
  await sees(result, 'faulty');
  await turnTo(page, 'Chat');
  await field(page, 'Message').fill(MARKUP);
  await press(page, 'Send');
  await sees(page.locator('.reply'), MARKUP);
  await sees(page, 'The end.');
  assert.equal(await page.locator('body :is(img, script, [href^=javascript])').count(), 0);
  assert.equal(await page.title(), 'Chat · mcpassay');
});
