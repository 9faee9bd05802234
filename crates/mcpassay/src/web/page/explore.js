// The Explore view: the server's lists, the workbench, the calls made so far, and the wire log.
import { act, on } from './api.js';
import { errorView, savedView } from './content.js';
import { badge, button, complaint, count, empty, fill, form, h, notice, switcher, waiting } from './dom.js';
import { isObject, parse, textOf } from './json.js';
import { wireLog } from './log.js';
import { rows } from './rows.js';
import { outcomeView, pendingView, standing, verdict, workbench } from './workbench.js';

/** @typedef {import('./workbench.js').Entry} Entry */
/** @typedef {import('./workbench.js').Request} Request */
/** @typedef {{entry: Entry, request: Request, pending: ReturnType<typeof pendingView>, row: HTMLElement, box: HTMLInputElement, findings: import('./content.js').Finding[], outcome?: import('./workbench.js').Outcome}} Call */

const LISTS = ['Tools', 'Resources', 'Prompts'];
const MAX_CALLS = 200;
/** Beside a result. The log has them all. */
const MAX_FINDINGS = 10;

/** @param {any} surface @param {string[]} denied @returns {Entry[][]} */
function entriesOf(surface, denied) {
  const writers = new Set(surface.tools.filter((/** @type {any} */ tool) => tool?.annotations?.readOnlyHint !== true).map((/** @type {any} */ tool) => tool?.name));
  const forbidden = new Set(denied);
  /** @param {Entry['kind']} kind @param {unknown[]} list @param {string} key */
  const of = (kind, list, key) =>
    list.filter(isObject).map((definition) => {
      const name = textOf(definition[key]);
      return { kind, name, definition, isReadOnly: !writers.has(name), isDenied: kind === 'tool' && forbidden.has(name) };
    });
  return [of('tool', surface.tools, 'name'), [...of('resource', surface.resources, 'uri'), ...of('template', surface.resource_templates, 'uriTemplate')], of('prompt', surface.prompts, 'name')];
}

/** @param {Entry} entry */
const keyOf = (entry) => `${entry.kind} ${entry.name}`;

/** @param {Entry} entry */
const draw = (entry) => [
  h('div', { class: 'bar-line' }, h('b', { class: 'clipped' }, entry.name.slice(0, 200)), entry.kind === 'tool' && (entry.isDenied || !entry.isReadOnly) && standing(entry)),
  h('div', { class: 'clipped quiet' }, textOf(entry.definition.description ?? (entry.definition.name === entry.name ? 'No description' : entry.definition.name)).slice(0, 200)),
];

/** @param {(tone: string, words: string) => void} onState @param {() => void} reconnect */
export function exploreView(onState, reconnect) {
  /** @type {Entry[][]} */
  let lists = [[], [], []];
  /** By kind and name, so that a form keeps what was typed. @type {Map<string, ReturnType<typeof workbench> & {json: string}>} */
  const benches = new Map();
  /** @type {Map<number, Call>} */
  const calls = new Map();
  /** The call that each workbench shows. @type {WeakMap<HTMLElement, Call>} */
  const showing = new WeakMap();
  let [chosenList, lastId, isListed, isStale, isSameServer] = [0, 0, false, false, false];
  /** Each entry stays one object however often it is listed. @type {Map<string, Entry>} */
  const entries = new Map();
  /** @type {Entry | undefined} */
  let current;

  const log = wireLog();
  const [stage, alerts, saved, none] = [h('div'), h('div'), h('div'), h('p', { class: 'quiet none' })];
  const catalogue = rows({ label: 'Tools, resources and prompts', height: 54, draw, onPick: open });
  const search = h('input', { type: 'search', placeholder: 'Search', 'aria-label': 'Search the list', oninput: filter });
  const kinds = switcher('List', LISTS, (index) => ((chosenList = index), filter()));
  const made = h('ol', { class: 'made' });
  const name = h('input', { type: 'text', placeholder: 'Name (optional)', 'aria-label': 'Name of the scenario' });
  const save = h('button', { class: 'primary', disabled: true }, 'Save as scenario');

  function filter() {
    const words = search.value.toLowerCase().split(/\s+/);
    const fitting = lists[chosenList].filter((entry) => words.every((word) => `${entry.name} ${textOf(entry.definition.description)}`.toLowerCase().includes(word)));
    catalogue.show(fitting);
    kinds.buttons.forEach((each, index) => fill(each, LISTS[index], isListed && h('small', {}, ' ', lists[index].length.toLocaleString('en'))));
    fill(none, isListed && !fitting.length && (lists[chosenList].length ? 'Nothing matches.' : `The server lists no ${LISTS[chosenList].toLowerCase()}.`));
  }

  /** @param {Entry} fresh */
  function adopt(fresh) {
    const entry = Object.assign(entries.get(keyOf(fresh)) ?? fresh, fresh);
    entries.set(keyOf(entry), entry);
    catalogue.refresh(entry);
    return entry;
  }

  /** @param {Entry} entry */
  function open(entry) {
    current = entry;
    fill(stage, benchOf(entry).node);
  }

  /** @param {Entry} entry */
  function benchOf(entry) {
    const [key, json] = [keyOf(entry), JSON.stringify(entry)];
    const known = benches.get(key);
    const bench = known?.json === json ? known : { ...workbench(entry, (request) => send(entry, request), known?.typed()), json };
    benches.set(key, bench);
    const shown = known && known !== bench && showing.get(known.result);
    if (shown) present(shown);
    return bench;
  }

  /** @param {Call} call */
  function present(call) {
    const { node, result } = benchOf(call.entry);
    showing.set(result, call);
    fill(result, call.outcome ? outcomeView(call.request, call.outcome) : call.pending.node);
    if (node.isConnected) result.firstElementChild?.scrollIntoView({ block: 'nearest' });
  }

  /** @param {Entry} entry @param {Request} request */
  function send(entry, request) {
    const id = ++lastId;
    const box = h('input', { type: 'checkbox', disabled: true, 'aria-label': `Keep the call of ${request.name}`, oninput: allowSaving });
    const link = h('button', { type: 'button', class: 'plain clipped', onclick: () => (open(entry), present(call)) }, h('b', {}, request.name), ' ', request.arguments !== '{}' && request.arguments.slice(0, 200));
    const pending = pendingView(() => act({ explore: { cancel: id } }).catch(() => {}));
    const call = { entry, request, pending, box, findings: [], row: h('li', {}, box, link, badge('waiting', 'mute')) };
    calls.set(id, call);
    calls.get(id - MAX_CALLS)?.row.remove();
    calls.delete(id - MAX_CALLS);
    made.append(call.row);
    made.scrollTop = made.scrollHeight;
    fill(saved);
    present(call);
    act({ explore: { send: { id, ...request } } }).catch((error) => settle({ id, failure: error.message }));
  }

  /** @param {{id: number} & import('./workbench.js').Outcome} outcome */
  function settle(outcome) {
    const call = calls.get(outcome.id);
    if (!call || call.outcome) return;
    call.outcome = { ...outcome, findings: call.findings };
    Object.assign(call.box, { checked: 'reply' in outcome, disabled: !('reply' in outcome) });
    call.row.lastChild?.replaceWith(badge(...verdict(call.outcome)));
    allowSaving();
    if (showing.get(benchOf(call.entry).result) === call) present(call);
  }

  const kept = () => [...calls].filter(([, call]) => call.box.checked);

  function allowSaving() {
    save.disabled = !kept().length;
  }

  async function keep() {
    const chosen = kept();
    const names = [...new Set(chosen.map(([, call]) => call.request.name))].slice(0, 3).join(', ');
    try {
      fill(saved, savedView(await act({ keep_calls: { name: name.value.trim() || names, calls: chosen.map(([id]) => id) } })));
      chosen.forEach(([, call]) => (call.box.checked = false));
      name.value = '';
      name.focus();
      allowSaving();
    } catch (error) {
      fill(saved, complaint(error));
    }
  }

  const relist = () => act({ explore: 'list' }).catch((error) => fill(alerts, complaint(error)));

  on('started', ({ kind }) => {
    if (kind !== 'explore') return;
    [lists, isListed, isStale] = [[[], [], []], false, false];
    if (!isSameServer) {
      [benches, calls, entries].forEach((each) => each.clear());
      [made, saved].forEach((each) => fill(each));
      [current, chosenList, search.value] = [undefined, 0, ''];
      kinds.press(0);
    }
    log.clear();
    fill(alerts);
    fill(stage, h('div', { class: 'empty' }, waiting('Connecting')));
    onState('mute', 'connecting');
    allowSaving();
    filter();
  });

  on('listed', ({ surface: json, is_whole, denied, transport }) => {
    const surface = parse(json);
    const server = [surface.server?.name ?? 'The server', surface.server?.version].map(textOf).join(' ').slice(0, 100);
    lists = entriesOf(surface, denied).map((list) => [...new Set(list.map(adopt))]);
    // What was found meanwhile is about the lists.
    calls.forEach((call) => call.outcome || (call.findings.length = 0));
    fill(alerts, !is_whole && notice('warn', 'A list did not arrive whole. The wire log shows why.'));
    if (current && lists.flat().includes(current)) {
      if (!benchOf(current).node.isConnected) open(current);
    } else if (!isListed) {
      const counts = lists.map((list, index) => count(list.length, LISTS[index].slice(0, -1).toLowerCase())).join(', ');
      fill(stage, empty(server, `${counts}. Pick one to try it.`), surface.instructions && h('div', { class: 'bytes' }, h('span', {}, 'Its instructions for a model'), h('pre', {}, surface.instructions.slice(0, 20_000))));
    }
    if (isStale) relist();
    [isListed, isStale] = [true, false];
    onState('good', `${server} · ${surface.revisions[0]} · ${transport}`);
    filter();
  });

  // A server may announce changes without end, so only one during the first listing is followed unasked.
  on('list_changed', () => {
    if (!isListed) isStale = true;
    else if (!alerts.hasChildNodes()) fill(alerts, notice('accent', 'The server says that a list has changed. ', button('List again', relist)));
  });
  on('progress', (progress) => calls.get(progress.id)?.pending.advance(progress));
  on('outcome', settle);
  on('exited', () => isListed && onState('warn', 'the server exited; the next request starts it again'));
  on('finding', ({ finding }) => {
    const [call, other] = [...calls.values()].filter((each) => !each.outcome);
    if (call && !other && call.findings.length < MAX_FINDINGS) call.findings.push(finding);
  });

  on('ended', ({ kind, problem }) => {
    if (kind !== 'explore') return;
    calls.forEach((_, id) => settle({ id, failure: 'The connection ended.' }));
    const again = button('Connect again', reconnect);
    if (!isListed) fill(stage);
    fill(alerts, problem ? [errorView(problem), again] : notice('warn', 'The connection is closed. A run or a chat may have needed the port of this server or its mocks. ', again));
    onState(problem ? 'bad' : 'mute', 'not connected');
  });

  fill(stage, empty('No server yet', 'Paste the URL of one above. For a stdio server, start this page with ', h('code', {}, 'mcpassay ui -- COMMAND'), '.'));
  const node = h(
    'div',
    { class: 'explore' },
    h('section', { class: 'panel catalogue', 'aria-label': 'Lists' }, kinds.node, search, none, catalogue.node),
    h('section', { class: 'panel stage', 'aria-label': 'Workbench' }, alerts, stage),
    h('div', { class: 'side' }, h('section', { class: 'panel calls', 'aria-label': 'Calls made' }, h('h2', {}, 'Calls made'), made, form(keep, { class: 'bar-line' }, name, save), saved), log.node),
  );
  return {
    node,
    /** @param {unknown} error */
    complain: (error) => fill(alerts, complaint(error)),
    hasUnsaved: () => kept().length > 0,
    /** Calls and forms outlast a new connection to the same server. @param {boolean} isSame */
    expect: (isSame) => (isSameServer = isSame),
  };
}
