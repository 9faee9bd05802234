// An MCP server on the TypeScript SDK, protected by oidc-provider on a second port. Whoever visits the login page is
// logged in as "ada". The first line of output is the server's URL; the argument is an access token's life in seconds.
//
// /mcp and /other are separate resources, and /moved is one that redirects to /other. /log tells what has happened.
import { once } from 'node:events';
import { createServer } from 'node:http';
import { toNodeHandler } from '@modelcontextprotocol/node';
import { McpServer, createMcpHandler } from '@modelcontextprotocol/server';
// @ts-expect-error The package has no types.
import Provider from 'oidc-provider';

/** @typedef {import('node:http').IncomingMessage} Request */
/** @typedef {import('node:http').ServerResponse} Response */
/** @typedef {{aud: string, accountId?: string, clientId: string, destroy: () => Promise<void>}} Token */

const METADATA = '/.well-known/oauth-protected-resource';
const SCOPE = 'notes';
const life = Number(process.argv[2] ?? 600);
const log = {
  registrations: 0,
  /** @type {string[]} */ grants: [],
  /** @type {string[]} */ secrets: [],
  /** @type {string[]} */ pathsWithToken: [],
};

/** @param {(request: Request, response: Response) => Promise<void>} handle */
async function listen(handle) {
  const server = createServer((request, response) => void handle(request, response));
  await once(server.listen(0, '127.0.0.1'), 'listening');
  return `http://127.0.0.1:${/** @type {import('node:net').AddressInfo} */ (server.address()).port}`;
}

// oidc-provider prints its notices on standard output, where the URL must come first.
console.info = console.error;

const issuer = await listen(serveIssuer);
const origin = await listen(serveResource);
const provider = new Provider(issuer, {
  clients: [
    {
      client_id: 'desktop',
      client_secret: 'desk+secret/4e1f',
      application_type: 'native',
      redirect_uris: ['http://127.0.0.1/callback'],
      grant_types: ['authorization_code', 'refresh_token'],
    },
    {
      client_id: 'ci',
      client_secret: 'ci-secret-77b2',
      redirect_uris: [],
      response_types: [],
      grant_types: ['client_credentials'],
    },
  ],
  clockTolerance: 0,
  pkce: { required: () => true },
  rotateRefreshToken: true,
  features: {
    clientCredentials: { enabled: true },
    devInteractions: { enabled: false },
    registration: { enabled: true },
    resourceIndicators: {
      enabled: true,
      getResourceServerInfo: (/** @type {unknown} */ _context, /** @type {string} */ audience) => ({
        audience,
        scope: SCOPE,
        accessTokenTTL: life,
      }),
    },
  },
});
provider.on('registration_create.success', () => (log.registrations += 1));
provider.on('grant.success', (/** @type {{oidc: {params: {grant_type: string}}, body: Record<string, string>}} */ grant) => {
  log.grants.push(grant.oidc.params.grant_type);
  log.secrets.push(...[grant.body.access_token, grant.body.refresh_token].filter(Boolean));
});
const handleOAuth = provider.callback();

/**
 * @param {Request} request
 * @param {Response} response
 * @returns {Promise<void>}
 */
async function serveIssuer(request, response) {
  if (!request.url?.startsWith('/interaction/')) return handleOAuth(request, response);
  const { params } = await provider.interactionDetails(request, response);
  const grant = new provider.Grant({ accountId: 'ada', clientId: params.client_id });
  grant.addOIDCScope('offline_access');
  grant.addResourceScope(params.resource, SCOPE);
  const result = { login: { accountId: 'ada' }, consent: { grantId: await grant.save() } };
  return provider.interactionFinished(request, response, result);
}

/**
 * @param {string} bearer
 * @param {Token} token
 */
function notesServer(bearer, token) {
  const server = new McpServer({ name: 'protected-notes', version: '1.0.0' });
  const annotations = { readOnlyHint: true };
  server.registerTool('spend_token', { description: 'Revoke the token of this call.' }, async () => {
    await token.destroy();
    return { content: [{ type: 'text', text: 'revoked' }] };
  });
  server.registerTool('whoami', { description: 'Tell who is calling, and with which token.', annotations }, () => ({
    content: [{ type: 'text', text: `${token.accountId ?? token.clientId} with ${bearer}` }],
  }));
  return server;
}

/**
 * @param {Request} request
 * @param {Response} response
 * @returns {Promise<void>}
 */
async function serveResource(request, response) {
  const path = request.url ?? '';
  const json = (/** @type {unknown} */ body) =>
    void response.setHeader('content-type', 'application/json').end(JSON.stringify(body));
  const bearer = request.headers.authorization?.match(/^Bearer (.+)$/)?.[1];
  if (bearer !== undefined) log.pathsWithToken.push(path);
  if (path === '/log') return json(log);
  if (path.startsWith(METADATA)) {
    const resource = origin + path.slice(METADATA.length);
    return json({ resource, authorization_servers: [issuer], scopes_supported: [SCOPE] });
  }
  if (!['/mcp', '/other', '/moved'].includes(path)) return void response.writeHead(404).end();

  /** @type {Token | undefined} */
  const token = bearer && ((await provider.AccessToken.find(bearer)) ?? (await provider.ClientCredentials.find(bearer)));
  if (bearer === undefined || token?.aud !== origin + path) {
    const challenge = `Bearer resource_metadata="${origin}${METADATA}${path}", scope="${SCOPE}"`;
    return void response.writeHead(401, { 'www-authenticate': challenge }).end();
  }
  if (path === '/moved') return void response.writeHead(307, { location: '/other' }).end();
  return toNodeHandler(createMcpHandler(() => notesServer(bearer, token)))(request, response);
}

console.log(`${origin}/mcp`);
