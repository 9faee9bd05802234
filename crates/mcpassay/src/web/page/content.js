// What a server or a run says: results, findings, and why something could not be done.
import { badge, count, h, notice, toneOf } from './dom.js';
import { isObject, labelled, listOf, textOf } from './json.js';

/** @typedef {{origin: string, at_ms: number?, text: string, mark: [number, number]?}} Evidence */
/** @typedef {{rule: string, severity: string, subject: string, message: string, help: string, occurrences: number, evidence: Evidence[]}} Finding */

const MAX_BLOCKS = 200;

/** Only as data: nothing that a server names is ever fetched. @param {unknown} type @param {unknown} base64 @param {string} label */
function media(type, base64, label) {
  const kind = /^(image|audio)\/[\w.+-]+$/.exec(textOf(type))?.[1];
  const data = textOf(base64).replace(/\s/g, '');
  const isSound = /^[\w+/]+={0,2}$/.test(data) && data.length % 4 !== 1 && !data.includes('_');
  const size = isSound && ` · ${count(Math.floor((data.replace(/=+$/, '').length * 3) / 4), 'byte')}`;
  const caption = h('span', {}, `${label} · ${textOf(type) || 'no type'}`, size);
  const src = `data:${textOf(type)};base64,${data}`;
  const shown = kind && isSound && (kind === 'image' ? h('img', { src, alt: 'An image from the server' }) : h('audio', { src, controls: true }));
  return h('div', { class: 'bytes' }, caption, shown || h('pre', { class: 'quiet' }, isSound ? 'Binary data' : 'This is not base64'));
}

/** @param {any} contents */
const resource = (contents) =>
  contents?.blob === undefined ? labelled(textOf(contents?.uri), textOf(contents?.text)) : media(contents.mimeType, contents.blob, textOf(contents.uri));

/** @param {any} block @param {string} [role] */
function content(block, role) {
  const type = textOf(block?.type);
  if (type === 'text') return labelled(role ?? 'text', textOf(block.text));
  if (type === 'image' || type === 'audio') return media(block.mimeType, block.data, role ?? type);
  if (type === 'resource') return resource(block.resource);
  if (type === 'resource_link') return labelled(`link to ${textOf(block.name)}`, textOf(block.uri));
  return labelled(role ?? (type || 'unknown content'), textOf(block));
}

/** The result of a tool, a resource or a prompt. @param {any} result */
export function resultView(result) {
  if (!isObject(result)) return [labelled('result', JSON.stringify(result ?? null))];
  const parts = [
    ...listOf(result.content).map((block) => () => content(block)),
    ...listOf(result.contents).map((each) => () => resource(each)),
    ...listOf(result.messages).map((message) => () => content(message?.content, textOf(message?.role))),
  ];
  const shown = parts.slice(0, MAX_BLOCKS).map((part) => part());
  if ('structuredContent' in result) shown.unshift(labelled('structured', JSON.stringify(result.structuredContent)));
  if (parts.length > MAX_BLOCKS) shown.push(h('div', { class: 'quiet' }, `And ${parts.length - MAX_BLOCKS} more, in the whole reply.`));
  return shown.length ? shown : [labelled('result', JSON.stringify(result))];
}

/** A mark is a range of UTF-8 bytes. `context` is how many characters are kept on each side. @param {Evidence} evidence */
function evidenceView({ origin, text, mark }, context = Infinity) {
  const bytes = new TextEncoder().encode(text);
  const [start, end] = mark ?? [0, 0];
  const part = (/** @type {number} */ from, /** @type {number} */ to) => new TextDecoder().decode(bytes.subarray(from, to));
  const [before, after] = [part(0, start), part(end, bytes.length)];
  const shown = [before.length > context && '…', before.slice(-context), mark && h('mark', {}, part(start, end)), after.slice(0, context), after.length > context && '…'];
  return h('div', { class: 'bytes' }, h('span', {}, origin), h('pre', {}, shown));
}

/** A sentence of ours, in which backticks set off code. @param {string} text */
const prose = (text) => text.split(/`([^`]+)`/).map((part, index) => (index % 2 ? h('code', {}, part) : part));

/** @param {Omit<Finding, 'evidence' | 'help'>} finding */
export const findingHead = ({ severity, subject, rule, message }) => [
  h('p', {}, badge(severity, toneOf(severity)), ' ', h('b', {}, subject), ' ', h('code', { class: 'quiet' }, rule)),
  h('p', {}, message),
];

/** @param {Finding} finding */
export const findingView = (finding) =>
  h('div', { class: `found ${toneOf(finding.severity)}` }, findingHead(finding), finding.evidence.filter((each) => each.mark).map((each) => evidenceView(each, 32)), h('p', { class: 'quiet' }, prose(finding.help)));

/** @param {{message: string, help: string?, evidence: Evidence[]}} problem */
export const errorView = ({ message, help, evidence }) =>
  notice('bad', h('p', {}, h('b', {}, message.replace(/^[a-z]+ /, (word) => word[0].toUpperCase() + word.slice(1)))), help && h('p', {}, prose(help)), evidence.map((each) => evidenceView(each)));

/** @param {{path: string, command: string, notes: string[]}} saved */
export const savedView = ({ path, command, notes }) =>
  notice('good', h('p', {}, 'Saved ', h('b', {}, path)), h('code', { class: 'command' }, command), notes.map((note) => h('p', {}, `Note: ${note}.`)));
