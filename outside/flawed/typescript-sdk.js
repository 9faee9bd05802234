// A server on the 1.x TypeScript SDK that shares one server object between all its clients:
// `typescript-sdk.js PACKAGE PORT`.
import { createServer } from 'node:http';
import { setTimeout } from 'node:timers/promises';
import { z } from 'zod';

const [sdk, port] = process.argv.slice(2);
const { McpServer } = await import(`${sdk}/server/mcp.js`);
const { StreamableHTTPServerTransport } = await import(`${sdk}/server/streamableHttp.js`);

function newServer() {
  const server = new McpServer({ name: 'flawed', version: '1.0.0' });
  const about = { description: 'Repeats a text.', inputSchema: { text: z.string() }, annotations: { readOnlyHint: true } };
  /**
   * @param {{ text: string }} input
   * @param {{ _meta?: { progressToken?: string | number }, sendNotification: (message: object) => Promise<void> }} call
   */
  const echo = async ({ text }, call) => {
    await setTimeout(150);
    const params = { progressToken: call._meta?.progressToken ?? 0, progress: 1, message: text };
    await call.sendNotification({ method: 'notifications/progress', params }).catch(() => {});
    await setTimeout(50);
    return { content: [{ type: 'text', text }] };
  };
  server.registerTool('echo', about, echo);
  return server;
}

const shared = newServer();

createServer(async (request, response) => {
  if (request.method !== 'POST') return response.writeHead(405).end();
  const transport = new StreamableHTTPServerTransport({ sessionIdGenerator: undefined });
  // The fixed release refuses to share an object that is in use.
  await shared.connect(transport).catch(() => newServer().connect(transport));
  response.on('close', () => transport.close());
  await transport.handleRequest(request, response);
}).listen(Number(port), '127.0.0.1');
