// A host on the TypeScript SDK, for server-everything. Usage: node host.js URL | COMMAND [ARG...]
import { Client } from '@modelcontextprotocol/sdk/client/index.js';
import { StdioClientTransport } from '@modelcontextprotocol/sdk/client/stdio.js';
import { StreamableHTTPClientTransport } from '@modelcontextprotocol/sdk/client/streamableHttp.js';
import { CreateMessageRequestSchema, ElicitRequestSchema } from '@modelcontextprotocol/sdk/types.js';

const [command = '', ...args] = process.argv.slice(2);
const client = new Client({ name: 'host', version: '1.0.0' }, { capabilities: { elicitation: {}, sampling: {} } });
client.setRequestHandler(ElicitRequestSchema, () => ({ action: 'accept', content: { name: 'no' } }));
client.setRequestHandler(CreateMessageRequestSchema, () => ({
  role: 'assistant',
  model: 'fixed',
  content: { type: 'text', text: 'A fixed reply.' },
}));
await client.connect(
  command.startsWith('http')
    ? new StreamableHTTPClientTransport(new URL(command))
    : new StdioClientTransport({ command, args }),
);

await client.listTools();
await client.ping();
await client.callTool({ name: 'echo', arguments: { message: 'costs ${price}: "007"' } });
await client.callTool({ name: 'get-sum', arguments: { a: 2, b: 'three' } });
await client.callTool({ name: 'get-structured-content', arguments: { location: 'Chicago' } });
await client.callTool({ name: 'trigger-elicitation-request', arguments: {} });
await client.callTool({ name: 'trigger-sampling-request', arguments: { prompt: 'Say something.' } });
await client.readResource({ uri: 'demo://resource/dynamic/text/1' });
await client.getPrompt({ name: 'args-prompt', arguments: { city: 'Oslo' } });
await client.close();
