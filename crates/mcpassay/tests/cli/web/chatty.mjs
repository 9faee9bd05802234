// A stdio server with 2,000 tools, each of which logs 10,000 messages before it answers.
import { createInterface } from 'node:readline';

const tools = Array.from({ length: 2000 }, (_, index) => ({
  name: `tool_${index}`,
  description: `Does the job numbered ${index}.`,
  annotations: { readOnlyHint: true },
  inputSchema: { type: 'object' },
}));
/** @type {Record<string, object>} */
const results = {
  initialize: { protocolVersion: '2025-11-25', capabilities: { tools: {}, logging: {} }, serverInfo: { name: 'chatty', version: '1.0.0' } },
  'tools/list': { tools },
  'tools/call': { content: [{ type: 'text', text: 'All said.' }] },
};
/** @param {object} message */
const send = (message) => console.log(JSON.stringify({ jsonrpc: '2.0', ...message }));

for await (const line of createInterface(process.stdin)) {
  const { id, method } = JSON.parse(line);
  for (let index = 0; method === 'tools/call' && index < 10_000; index++) send({ method: 'notifications/message', params: { level: 'info', data: `entry ${index}.` } });
  if (id !== undefined) send(results[method] ? { id, result: results[method] } : { id, error: { code: -32601, message: 'Method not found' } });
}
