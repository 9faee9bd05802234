// Who is let in, and what the page can and cannot make mcpassay do. This needs no browser.
import assert from 'node:assert/strict';
import { mkdirSync, readFileSync, readdirSync, symlinkSync, writeFileSync } from 'node:fs';
import { createServer, request } from 'node:http';
import { createInterface } from 'node:readline';
import { MCPASSAY, TESTBED, model, serve, write } from './support.mjs';

const [TOKEN, PASSWORD] = ['project-token-0123456789', 'database-password-0123456789'];
const guarded = await serve(TESTBED, '--transport', 'http', '--bearer', TOKEN);
const leaky = await model('leaky', [{ status: 401, body: { error: { message: 'Bad key sk-key-of-leaky-0123456789' } } }]);
const servers = { guarded: { url: guarded.link }, local: { command: TESTBED, env: { DB_PASSWORD: PASSWORD } } };
mkdirSync('project');
mkdirSync('elsewhere');
symlinkSync('../elsewhere', 'project/mcp-tests');
write('project/mcpassay.yaml', { servers, models: { leaky } });
const link = new URL((await serve(MCPASSAY, 'ui', '--config', 'project/mcpassay.yaml', '--header', `Authorization: Bearer ${TOKEN}`)).link);
const token = link.searchParams.get('token');
assert.equal(link.hostname, '127.0.0.1');

/** @param {string} path @param {Record<string, string>} headers @returns {Promise<import('node:http').IncomingMessage>} */
const get = (path, headers = {}) => new Promise((resolve) => request(link.origin + path, { headers }, resolve).end());

for (const path of ['/', '/?token=', '/?token=0', '/events', '/ui.js', `/${'0'.repeat(32)}/events`]) assert.equal((await get(path)).statusCode, 401, path);
for (const path of [`/?token=${token}`, `/${token}/status`]) {
  for (const origin of ['http://example.invalid', 'null', 'http://127.0.0.1:1']) assert.equal((await get(path, { origin })).statusCode, 403, origin);
  assert.equal((await get(path, { host: `example.invalid:${link.port}` })).statusCode, 403);
  const admitted = await get(path, { origin: link.origin });
  assert.equal(admitted.statusCode, 200);
  assert.match(String(admitted.headers['content-security-policy']), /^default-src 'none'; script-src 'self';/);
}

const lines = createInterface(await get(`/${token}/events`))[Symbol.asyncIterator]();
let heard = '';
/** @param {string} kind @returns {Promise<any>} */
async function next(kind) {
  const { value } = await lines.next();
  heard += value;
  const event = JSON.parse(value);
  return event.event === kind ? event : next(kind);
}
const { tab } = await next('hello');
/** @param {object} action */
const post = (action) => fetch(`${link.origin}/${token}/tabs/${tab}`, { method: 'POST', headers: { 'content-type': 'application/json' }, body: JSON.stringify(action) });
/** @param {object} action */
const problemOf = async (action) => /** @type {any} */ (await (await post(action)).json()).problem;
/** @param {number} id @param {string} name @param {object} given */
const call = (id, name, given) => post({ explore: { send: { id, method: 'call', name, arguments: JSON.stringify(given), is_confirmed: false } } }).then(() => next('outcome'));

// There is no way to name a command or a model.
assert.equal((await post({ connect: { server: { pasted: { url: guarded.link, headers: [], command: ['true'] } } } })).status, 422);
assert.match(await problemOf({ connect: { server: { pasted: { url: 'node server.js', headers: [] } } } }), /starts with http/);
assert.match(await problemOf({ connect: { server: { named: 'true' } } }), /no server named/);
await post({ open_chat: { server: 'given', models: ['openai:other'], host: 'plain' } });
assert.match((await next('ended')).problem.message, /no model "openai:other" is configured/);

// The command line's header goes to its own server, and not to a pasted one.
await post({ connect: { server: 'given' } });
await next('listed');
/** @type {string[]} */
const seen = [];
const stranger = createServer((incoming, response) => (seen.push(JSON.stringify(incoming.headers)), response.writeHead(404).end()));
await new Promise((resolve) => stranger.listen(0, '127.0.0.1', () => resolve(null)));
const pasted = { url: `http://127.0.0.1:${/** @type {import('node:net').AddressInfo} */ (stranger.address()).port}/mcp`, headers: ['X-Own: typed'] };
await post({ connect: { server: { pasted } } });
await next('ended');
await next('ended');
assert.ok(seen.length && seen.every((headers) => headers.includes('typed') && !headers.includes(TOKEN)), seen.join());
await post({ run: { server: { pasted }, gates: ['scenarios'] } });
assert.match((await next('ended')).problem.message, /cannot run the scenarios gate/);

await post({ connect: { server: { named: 'local' } } });
await next('listed');
assert.match((await call(1, 'delete_all', {})).failure, /not marked read-only/);
assert.match((await call(2, 'echo', { text: PASSWORD })).reply, /\*\*\*/);
assert.match((await call(3, 'echo', { text: leaky.api_key })).reply, /\*\*\*/);
assert.match(await problemOf({ keep_calls: { name: 'out', calls: [2] } }), /outside the project/);
assert.deepEqual(readdirSync('elsewhere'), []);

await post({ open_chat: { server: { named: 'local' }, models: ['leaky'], host: 'plain' } });
await post({ chat: { say: 'hello' } });
assert.match((await next('turn_ended')).halt, /Bad key/);
for (const secret of [TOKEN, PASSWORD, leaky.api_key]) assert.ok(!heard.includes(secret), secret);

// A history that is no database is explained, and left as it is.
mkdirSync('project/.mcpassay');
writeFileSync('project/.mcpassay/monitor.db', 'junk');
assert.match(await (await fetch(`${link.origin}/${token}/status`)).text(), /too short to be a database/);
assert.equal(readFileSync('project/.mcpassay/monitor.db', 'utf8'), 'junk');
process.exit();
