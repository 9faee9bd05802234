// An ordinary notes server on the TypeScript SDK.
// Usage: node typescript-sdk.js stdio | http PORT
import { createServer } from 'node:http';
import { localhostHostValidation, localhostOriginValidation, toNodeHandler } from '@modelcontextprotocol/node';
import { createMcpHandler, McpServer, ResourceNotFoundError, ResourceTemplate } from '@modelcontextprotocol/server';
import { serveStdio } from '@modelcontextprotocol/server/stdio';
import * as z from 'zod';

const notes = new Map([['welcome', 'Notes are kept until the server stops.']]);

/** @returns {McpServer} */
function notesServer() {
  const server = new McpServer({ name: 'typescript-sdk-notes', version: '1.0.0' });
  const readOnly = { readOnlyHint: true, openWorldHint: false };

  server.registerTool(
    'list_notes',
    { description: 'List the names of all saved notes, one on each line.', annotations: readOnly },
    () => ({ content: [{ type: 'text', text: [...notes.keys()].join('\n') }] }),
  );

  server.registerTool(
    'count_words',
    {
      description: 'Count the words and the characters in a text.',
      inputSchema: z.object({ text: z.string().describe('The text to measure.') }),
      outputSchema: z.object({ words: z.int(), characters: z.int() }),
      annotations: readOnly,
    },
    ({ text }) => {
      const counts = { words: text.split(/\s+/).filter(Boolean).length, characters: [...text].length };
      return { content: [{ type: 'text', text: JSON.stringify(counts) }], structuredContent: counts };
    },
  );

  server.registerTool(
    'save_note',
    {
      description: 'Save a note, replacing any note of the same name.',
      inputSchema: z.object({
        name: z.string().describe('The name to save the note under.'),
        text: z.string().describe('The text of the note.'),
      }),
      annotations: { readOnlyHint: false, destructiveHint: true, idempotentHint: true, openWorldHint: false },
    },
    ({ name, text }) => {
      notes.set(name, text);
      return { content: [{ type: 'text', text: `Saved ${name}.` }] };
    },
  );

  server.registerResource(
    'about',
    'notes://about',
    { description: 'What this server is for.', mimeType: 'text/plain' },
    (uri) => ({ contents: [{ uri: uri.href, mimeType: 'text/plain', text: 'A place for short notes.' }] }),
  );

  server.registerResource(
    'note',
    new ResourceTemplate('notes://note/{name}', { list: undefined }),
    { description: 'The text of one note.', mimeType: 'text/plain' },
    (uri, { name }) => {
      const text = notes.get(String(name));
      if (text === undefined) throw new ResourceNotFoundError(uri.href);
      return { contents: [{ uri: uri.href, mimeType: 'text/plain', text }] };
    },
  );

  server.registerPrompt(
    'draft_note',
    {
      description: 'Ask for a short note on a topic.',
      argsSchema: z.object({ topic: z.string().describe('What the note is about.') }),
    },
    ({ topic }) => ({
      messages: [{ role: 'user', content: { type: 'text', text: `Write a short note about ${topic}.` } }],
    }),
  );

  return server;
}

/** @param {number} port */
function serveHttp(port) {
  const handle = toNodeHandler(createMcpHandler(notesServer));
  const hostIsLocal = localhostHostValidation();
  const originIsLocal = localhostOriginValidation();
  createServer((request, response) => {
    if (!hostIsLocal(request, response) || !originIsLocal(request, response)) return;
    if (request.url?.split('?')[0] === '/mcp') void handle(request, response);
    else response.writeHead(404).end();
  }).listen(port, '127.0.0.1');
}

const [transport, port] = process.argv.slice(2);
if (transport === 'stdio') {
  serveStdio(notesServer);
} else if (transport === 'http' && port !== undefined) {
  serveHttp(Number(port));
} else {
  console.error('usage: typescript-sdk.js stdio | http PORT');
  process.exitCode = 2;
}
