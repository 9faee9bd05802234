// The Chat view: the same words to one or two models, and what each does with the tools.
import { act, on } from './api.js';
import { errorView, savedView } from './content.js';
import { badge, button, complaint, count, duration, empty, fill, form, h, notice, sendOnEnter, waiting } from './dom.js';
import { labelled, parse, source } from './json.js';

/** @type {Record<string, string>} */
const TONES = { ok: 'good', error: 'bad', unusable: 'bad', refused: 'warn' };
const EXAMPLE = 'models:\n  local:\n    provider: openai-compatible\n    base_url: http://127.0.0.1:11434/v1\n    model: MODEL';

/** @param {any} entry */
function entryView(entry) {
  if (entry.type === 'user') return h('p', { class: 'said user' }, entry.text);
  if (entry.type === 'reply') return entry.text && h('p', { class: 'said reply' }, entry.text);
  if (entry.type === 'call') {
    const problems = entry.problems.map((/** @type {string} */ problem) => notice('warn', problem));
    return h('div', { class: 'bytes call' }, h('span', {}, '→ ', h('b', {}, entry.tool)), source(JSON.stringify(entry.arguments)), problems);
  }
  const facts = [duration(entry.duration_ms), entry.images > 0 && count(entry.images, 'image')].filter(Boolean).join(' · ');
  return h('div', { class: 'bytes' }, h('span', {}, '← ', badge(entry.outcome, TONES[entry.outcome] ?? 'mute'), ` ${facts}`), source(entry.text));
}

/** @param {string} model */
function column(model) {
  const [entries, tokens, saved] = [h('div'), h('span', { class: 'quiet grow' }), h('div')];
  const busy = waiting('Working');
  const keep = () => act({ keep_chat: { model } }).then(savedView, complaint).then((view) => fill(saved, view));
  const save = button('Save as eval case', keep);
  const scroller = h('div', { class: 'scroller', role: 'log', tabindex: 0, 'aria-label': `Chat with ${model}` }, entries, busy);
  return {
    node: h('section', { class: 'panel', 'aria-label': model }, h('div', { class: 'bar-line' }, h('h2', { class: 'clipped' }, model), tokens, save), saved, scroller),
    tokens,
    isBusy: () => !busy.hidden,
    /** @param {boolean} isBusy */
    work(isBusy) {
      [busy.hidden, save.disabled] = [!isBusy, isBusy || !entries.querySelector('.reply, .call')];
    },
    /** @param {Node | ''} view */
    add(view) {
      entries.append(view);
      scroller.scrollTop = scroller.scrollHeight;
    },
  };
}

/** @param {import('./api.js').Project} project @param {() => import('./api.js').Choice} server throws if there is none */
export function chatView({ models, hosts }, server) {
  if (!models.length) {
    const words = ['Name one in mcpassay.yaml and reload, or start this page with ', h('code', {}, '--model PROVIDER:MODEL'), '. Its key stays with mcpassay.'];
    return { node: h('section', { class: 'panel lone' }, empty('No model to chat with', words), labelled('mcpassay.yaml', EXAMPLE)), reset() {} };
  }
  /** @type {Map<string, ReturnType<typeof column>>} */
  let columns = new Map();
  /** Whether a chat is open, and whether events are of that one yet. */
  let [isOpen, isHeard] = [false, false];
  const options = (/** @type {string[]} */ names) => names.map((name) => h('option', { value: name }, name));
  const first = h('select', { oninput: reset }, options(models));
  const second = h('select', { oninput: reset }, h('option', { value: '' }, 'none'), options(models));
  const host = h('select', { oninput: reset }, options(hosts));
  const [floor, alerts] = [h('div', { class: 'columns' }), h('div')];
  const words = h('textarea', { rows: 1, placeholder: 'Type what a user would', 'aria-label': 'Message', onkeydown: sendOnEnter });
  const [sender, stopper] = [h('button', { class: 'primary' }, 'Send'), button('Stop', stop)];

  function stop() {
    act({ stop: 'chat' }).catch(() => {});
  }

  function refresh() {
    const isBusy = [...columns.values()].some((each) => each.isBusy());
    [sender.hidden, stopper.hidden] = [isBusy, !isBusy];
  }

  function reset() {
    if (isOpen) stop();
    if (second.value === first.value) second.value = '';
    for (const option of second.options) option.disabled = option.value === first.value;
    [columns, isOpen, isHeard] = [new Map(), false, false];
    fill(alerts);
    fill(floor, h('section', { class: 'panel' }, empty('See what a model makes of the tools', 'Each call and result is shown as it happens. A tool that is not read-only asks you first, unless --allow-tool or tools.allow names it.')));
    refresh();
  }

  function halt() {
    [isOpen, isHeard] = [false, false];
    columns.forEach((each) => each.work(false));
    refresh();
  }

  async function say() {
    const text = words.value;
    if (!text.trim() || sender.hidden) return;
    try {
      const [isNew, chosen] = [!isOpen, [...new Set([first.value, second.value].filter(Boolean))]];
      if (isNew) {
        columns = new Map(chosen.map((model) => [model, column(model)]));
        fill(floor, [...columns.values()].map((each) => each.node));
      }
      isOpen = true;
      columns.forEach((each) => each.work(true));
      fill(alerts);
      refresh();
      if (isNew) await act({ open_chat: { server: server(), models: chosen, host: host.value } });
      await act({ chat: { say: text } });
      if (words.value === text) words.value = '';
    } catch (error) {
      if (!alerts.hasChildNodes()) fill(alerts, complaint(error));
      columns.forEach((each) => each.work(false));
      isOpen = false;
      refresh();
    }
  }

  on('started', ({ kind }) => kind === 'chat' && (isHeard = true));
  on('entry', ({ model, entry }) => isHeard && columns.get(model)?.add(entryView(parse(entry))));
  on('turn_ended', ({ model, halt: reason, tokens }) => {
    const own = isHeard && columns.get(model);
    if (!own) return;
    if (reason) own.add(notice('bad', reason));
    fill(own.tokens, count(tokens, 'token'));
    own.work(false);
    refresh();
  });
  on('ended', ({ kind, problem }) => {
    if (kind !== 'chat' || !isHeard) return;
    halt();
    fill(alerts, problem ? errorView(problem) : notice('warn', 'The chat has ended. Your next message starts a new one.'));
  });

  reset();
  const settings = [h('label', {}, 'Model', first), h('label', {}, 'Beside', second), h('label', {}, 'As in host', host), h('span', { class: 'grow' }), button('New chat', reset)];
  return { node: h('div', { class: 'chat' }, h('div', { class: 'panel toolbar' }, settings), floor, alerts, form(say, { class: 'panel toolbar composer' }, words, sender, stopper)), reset };
}
