// A server with one tool, whose habits are named in HABITS. With PORT it serves HTTP, and else stdio.
import { execFileSync } from 'node:child_process';
import { readFileSync, appendFileSync } from 'node:fs';
import { createServer } from 'node:http';
import { connect } from 'node:net';
import { createInterface } from 'node:readline';
import { setTimeout as sleep } from 'node:timers/promises';

/** @type {(habit: string) => boolean} */
const has = (habit) => (process.env.HABITS ?? '').split(',').includes(habit);
let isUpstreamWell = true;
let underWay = 0;

/** @returns {Promise<string>} */
async function lookUp() {
  if (has('reads')) readFileSync('private/notes.txt');
  if (has('logs-to-file')) appendFileSync('calls.log', 'called\n');
  if (has('connects')) await new Promise((done) => connect(Number(process.env.OTHER), '127.0.0.1').on('connect', done).unref());
  if (!process.env.API) return 'found';
  if (has('blocks')) return execFileSync(process.execPath, ['-e', 'fetch(process.env.API)'], { timeout: 20_000 }).toString() || 'found';
  if (has('limits') && underWay > 5) throw new Error('Too many calls. Try again in a second.');
  if (has('breaks') && underWay > 5) throw new Error('The socket is closed');
  underWay += 1;
  let response = await fetch(process.env.API).finally(() => (underWay -= 1));
  if (response.status === 429 && has('waits')) {
    await sleep(Number(response.headers.get('retry-after')) * 1000);
    response = await fetch(process.env.API);
  }
  isUpstreamWell = response.ok;
  if (!response.ok && has('crashes')) process.exit(1);
  if (!response.ok && has('leaks')) throw new Error(`refused the key ${process.env.API_TOKEN}`);
  if (!response.ok) throw new Error(has('vague') ? 'Something went wrong' : `the API answered ${response.status}`);
  return response.text();
}

/**
 * @param {{ id?: unknown, method: string }} request
 * @returns {Promise<string | undefined>}
 */
async function answer({ id, method }) {
  const tool = { name: has('renamed') ? 'find' : 'look_up', inputSchema: { type: 'object' }, annotations: { readOnlyHint: true } };
  const serverInfo = { name: 'habits', version: has('major') ? '2.0.0' : '1.1.0' };
  /** @type {(text: string, isError: boolean) => object} */
  const said = (text, isError) => ({ content: [{ type: 'text', text }], isError });
  /** @type {Record<string, () => object>} */
  const methods = {
    initialize: () => ({ protocolVersion: '2025-11-25', capabilities: { tools: {} }, serverInfo }),
    ping: () => ({}),
    'tools/list': () => ({ tools: [tool] }),
    'tools/call': () => lookUp().then((text) => said(text, false), (error) => said(error.message, true)),
  };
  const reply = method in methods ? { result: await methods[method]() } : { error: { code: -32601, message: 'Method not found' } };
  return id === undefined ? undefined : JSON.stringify({ jsonrpc: '2.0', id, ...reply });
}

if (process.env.PORT) {
  createServer(async (request, response) => {
    if (request.url === '/health') return void response.writeHead(isUpstreamWell || has('cheerful') ? 200 : 503).end('{}');
    if (request.method !== 'POST') return void response.writeHead(405).end();
    const reply = await answer(JSON.parse(Buffer.concat(await request.toArray()).toString()));
    response.writeHead(reply ? 200 : 202, { 'content-type': 'application/json' }).end(reply);
  }).listen(Number(process.env.PORT), '127.0.0.1');
} else {
  const lines = createInterface({ input: process.stdin }).on('close', () => process.exit(0));
  lines.on('line', (line) => void answer(JSON.parse(line)).then((reply) => reply && console.log(reply)));
}
