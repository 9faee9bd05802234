// Questions for the person: leave to call a tool, and a server's forms.
import { act, on } from './api.js';
import { button, complaint, fill, form, h } from './dom.js';
import { schemaForm } from './form.js';
import { labelled, listOf, parse, textOf } from './json.js';

/** @type {Map<number, HTMLDialogElement>} */
const open = new Map();

/** @param {string} title @param {import('./dom.js').Child} body */
function show(title, body) {
  const dialog = h('dialog', { 'aria-label': title }, h('h2', {}, title), body);
  dialog.addEventListener('close', () => dialog.remove());
  document.body.append(dialog);
  dialog.showModal();
  return dialog;
}

/** @param {string} caller @param {string} tool @param {string} json @param {(isAllowed: boolean) => void} onAnswer */
export function askLeave(caller, tool, json, onAnswer) {
  const refuse = h('button', { type: 'button', autofocus: true, onclick: () => dialog.close() }, 'Do not call');
  const dialog = show('This tool may change something', [
    h('p', {}, caller, ' ', h('code', {}, tool), ', which is not marked read-only.'),
    labelled('arguments', json),
    h('div', { class: 'actions' }, refuse, button('Call it', () => dialog.close('yes'), 'primary')),
  ]);
  dialog.addEventListener('close', () => onAnswer(dialog.returnValue === 'yes'));
  return dialog;
}

/** @param {any} params @param {(json: string) => void} onAnswer */
function elicit(params, onAnswer) {
  const isUrl = params?.mode === 'url';
  const fields = schemaForm(params?.requestedSchema, true);
  const problem = h('div');
  const accept = () => {
    try {
      const content = fields.read();
      const missing = listOf(params?.requestedSchema?.required).filter((name) => !Object.hasOwn(JSON.parse(content), textOf(name)));
      if (missing.length) throw new Error(`The server requires ${missing.map(textOf).join(', ')}.`);
      dialog.close(isUrl ? '{"action":"accept"}' : `{"action":"accept","content":${content}}`);
    } catch (error) {
      fill(problem, complaint(error)).scrollIntoView({ block: 'center' });
    }
  };
  const actions = [button('Cancel', () => dialog.close(), 'plain'), button('Decline', () => dialog.close('{"action":"decline"}')), h('button', { class: 'primary' }, 'Accept')];
  const dialog = show(
    'The server asks',
    form(accept, {}, h('p', { class: 'said' }, textOf(params?.message)), isUrl ? labelled('It wants you to open', textOf(params.url)) : fields.node, problem, h('div', { class: 'actions' }, actions)),
  );
  dialog.addEventListener('close', () => onAnswer(dialog.returnValue || '{"action":"cancel"}'));
  return dialog;
}

on('question', ({ id, kind, about }) => {
  const asked = parse(about);
  // If mcpassay is gone, the page says so already.
  const answer = (/** @type {string | boolean} */ json) => open.delete(id) && act({ answer: { question: id, answer: String(json) } }).catch(() => {});
  open.set(id, kind === 'permission' ? askLeave(`The model ${asked.model} wants to call`, asked.tool, JSON.stringify(asked.arguments), answer) : elicit(asked, answer));
});

on('withdrawn', ({ id }) => {
  const dialog = open.get(id);
  open.delete(id);
  dialog?.close();
});
