// One tool, resource or prompt: its form, and what came of sending it.
import { findingHead, resultView } from './content.js';
import { askLeave } from './dialogs.js';
import { badge, button, complaint, duration, fill, folded, form, h, notice, switcher, toneOf, waiting } from './dom.js';
import { holds, schemaForm } from './form.js';
import { isJson, labelled, listOf, parse, pretty, source, textOf } from './json.js';

/** @typedef {{kind: 'tool' | 'resource' | 'template' | 'prompt', name: string, definition: any, isReadOnly: boolean, isDenied: boolean}} Entry */
/** @typedef {{method: string, name: string, arguments: string, is_confirmed: boolean}} Request */
/** @typedef {{reply?: string, ms?: number, failure?: string, findings?: import('./content.js').Finding[]}} Outcome */

/** RFC 6570, for variables that are strings. @param {string} template @param {Record<string, string>} values */
const expand = (template, values) =>
  template.replace(/\{([+#./;?&]?)([^}]*)\}/g, (_, /** @type {string} */ sign, /** @type {string} */ names) => {
    const given = variables(names).filter((name) => Object.hasOwn(values, name));
    const encode = sign === '+' || sign === '#' ? encodeURI : encodeURIComponent;
    const parts = given.map((name) => (sign && ';?&'.includes(sign) ? `${name}=` : '') + encode(values[name]));
    const glue = sign === '?' ? '&' : sign && './;&'.includes(sign) ? sign : ',';
    return parts.length ? sign.replace('+', '') + parts.join(glue) : '';
  });

/** @param {string} names */
const variables = (names) => names.split(',').map((name) => name.replace(/\*$|:\d+$/, ''));

/** @param {Entry} entry */
function schemaOf({ kind, name, definition }) {
  if (kind === 'tool') return definition.inputSchema;
  const named = [...name.matchAll(/\{[+#./;?&]?([^}]*)\}/g)].flatMap((match) => variables(match[1]).map((each) => ({ name: each })));
  const taken = kind === 'template' ? named : listOf(definition.arguments);
  const properties = Object.fromEntries(taken.map((each) => [textOf(each?.name), { type: 'string', description: each?.description }]));
  return { properties, required: taken.filter((each) => each?.required).map((each) => each.name) };
}

/** @param {Entry} entry @param {(request: Request) => void} onSend @param {string} [earlier] arguments to start with */
export function workbench(entry, onSend, earlier) {
  const { kind, name, definition } = entry;
  const isRead = kind === 'resource' || kind === 'template';
  const fields = schemaForm(schemaOf(entry));
  const raw = h('textarea', { class: 'code', rows: 6, spellcheck: 'false', 'aria-label': 'Arguments as JSON', hidden: true });
  const [preview, problem, result] = [h('code', { class: 'clipped quiet' }), h('div'), h('div', { class: 'result', 'aria-live': 'polite' })];
  const body = h('div', {}, fields.isBare ? !isRead && h('p', { class: 'quiet' }, 'It names no arguments.') : fields.node);
  /** What was typed as JSON stays, until the form has something new to say. */
  let isFormNewer = true;
  body.addEventListener('input', () => (isFormNewer = true));
  const mode = switcher('Arguments', ['Form', 'JSON'], (index) => turn(index === 1));

  /** It stays where it is if what was typed there cannot be read. @param {boolean} toJson */
  function turn(toJson) {
    attempt(() => {
      if (toJson && isFormNewer) raw.value = pretty(fields.read());
      if (!toJson && !raw.hidden) carry(raw.value);
      [body.hidden, raw.hidden, isFormNewer] = [toJson, !toJson, isFormNewer && !toJson];
    });
    mode.press(raw.hidden ? 0 : 1);
    foresee();
  }

  /** @param {string} json */
  function carry(json) {
    const value = parse(json.trim() || '{}');
    fields.write(value);
    [raw.value, isFormNewer] = [json, false];
    if (!holds(fields, value)) fill(problem, notice('warn', 'The form cannot show all that is under JSON. It sends what it shows.'));
  }

  /** What is typed here, for the same tool with a new definition. */
  function typed() {
    try {
      return raw.hidden ? pretty(fields.read()) : raw.value;
    } catch {
      return '';
    }
  }

  /** @param {() => unknown} work */
  function attempt(work) {
    try {
      fill(problem);
      work();
    } catch (error) {
      fill(problem, complaint(error));
    }
  }

  /** @returns {Request} */
  function request() {
    const json = raw.hidden ? fields.read() : raw.value.trim();
    if (!json.startsWith('{')) throw new Error('The arguments must be a JSON object.');
    const values = JSON.parse(json);
    if (isRead) return { method: 'read', name: kind === 'template' ? expand(name, values) : name, arguments: '{}', is_confirmed: false };
    return { method: kind === 'tool' ? 'call' : 'prompt', name, arguments: json, is_confirmed: false };
  }

  function foresee() {
    try {
      fill(preview, raw.hidden && kind !== 'resource' && request()[isRead ? 'name' : 'arguments'].slice(0, 400));
    } catch {
      fill(preview);
    }
  }

  function send() {
    const ready = request();
    if (kind !== 'tool' || entry.isReadOnly) onSend(ready);
    else askLeave('You are about to call', name, ready.arguments, (isAllowed) => isAllowed && onSend({ ...ready, is_confirmed: true }));
  }

  const title = textOf(definition.title ?? definition.annotations?.title ?? (isRead ? definition.name : ''));
  const node = h(
    'div',
    { class: 'bench' },
    h('div', { class: 'heading' }, h('h2', {}, name), kind === 'tool' ? standing(entry) : badge(textOf(definition.mimeType) || kind, 'mute')),
    title && title !== name && h('p', {}, h('b', {}, title)),
    h('p', { class: 'said' }, textOf(definition.description)),
    folded('Definition', () => labelled(kind, JSON.stringify(definition))),
    form(
      () => attempt(send),
      { oninput: foresee },
      !isRead && h('div', { class: 'bar-line' }, h('h3', { class: 'grow' }, 'Arguments'), mode.node),
      body,
      raw,
      problem,
      entry.isDenied && notice('warn', '--deny-tool, --no-calls or tools.deny forbids calling this tool.'),
      h('div', { class: 'send' }, h('button', { class: 'primary', disabled: entry.isDenied }, isRead ? 'Read' : kind === 'tool' ? 'Call' : 'Get'), preview),
    ),
    result,
  );
  if (earlier) attempt(() => carry(earlier));
  foresee();
  return { node, result, typed };
}

/** @param {Entry} tool */
export const standing = (tool) => (tool.isDenied ? badge('denied', 'bad') : tool.isReadOnly ? badge('read-only', 'good') : badge('may write', 'warn'));

/** @param {() => void} onCancel */
export function pendingView(onCancel) {
  const [bar, words] = [h('progress', { 'aria-label': 'Progress' }), waiting('Waiting for the server')];
  const cancel = button('Cancel', () => {
    /** @type {HTMLElement?} */ (cancel.closest('.bench')?.querySelector('.send button') ?? null)?.focus();
    onCancel();
  });
  /** @param {{done: number?, total: number?, message: string?}} progress */
  const advance = ({ done, total, message }) => {
    if (done !== null && total !== null && total > 0) Object.assign(bar, { max: total, value: done });
    fill(words, [total ? `${done} of ${total}` : done, message].filter((each) => each !== null).join(' · '));
  };
  return { node: h('div', {}, h('div', { class: 'bar-line' }, words, cancel), bar), advance };
}

/** @param {Outcome} outcome @returns {[word: string, tone: string]} */
export function verdict({ reply, findings = [] }) {
  if (reply === undefined) return ['no reply', 'mute'];
  if (findings.some((each) => each.severity === 'error')) return ['faulty', 'bad'];
  const { error, result } = isJson(reply) ? JSON.parse(reply) : { error: null, result: null };
  return error && !result ? ['protocol error', 'bad'] : result?.isError === true ? ['tool error', 'bad'] : ['ok', 'good'];
}

/** @param {Request} request @param {Outcome} outcome */
export function outcomeView(request, outcome) {
  const { reply, ms = 0, failure, findings = [] } = outcome;
  if (reply === undefined) return [notice('bad', failure)];
  const message = isJson(reply) ? parse(reply) : { result: reply };
  return [
    h('div', { class: 'bar-line' }, h('h3', {}, 'Result'), badge(...verdict(outcome)), h('span', { class: 'quiet' }, duration(ms))),
    ...findings.map((finding) => h('div', { class: `found ${toneOf(finding.severity)}` }, findingHead(finding))),
    ...(message.error && !message.result ? [labelled('error', JSON.stringify(message.error))] : resultView(message.result)),
    folded('Sent and received', () => [labelled('sent', request.method === 'read' ? request.name : request.arguments), h('div', { class: 'bytes' }, h('span', {}, 'received'), source(reply))]),
  ];
}
