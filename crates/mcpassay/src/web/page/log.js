// The wire log, with each finding beside the message that shows it.
import { on } from './api.js';
import { findingView } from './content.js';
import { badge, button, count, eachFrame, fill, h, toneOf } from './dom.js';
import { isJson, isObject, labelled, parse, textOf } from './json.js';
import { rows } from './rows.js';

/** @typedef {import('./content.js').Finding} Finding */
/** @typedef {{number: number, at_ms: number, way: string, title: string, head: string?, text: string, whole_size: string?, findings?: Finding[]}} Line */

const MAX_LINES = 50_000;
const MAX_CHARACTERS = 100e6;
const MAX_PARSED_LENGTH = 40_000;
/** About the most characters that a finding has. */
const FINDING_WEIGHT = 4000;
/** How far back a finding's message is looked for. */
const REACH = 2000;
/** @type {Record<string, string>} */
const ARROWS = { sent: '→', received: '←', stderr: '!', observed: '·' };

/** A message's id and payload. The title has its method, and `_meta` is much the same in all. @param {string} text */
function gist(text) {
  const message = text.length < MAX_PARSED_LENGTH && isJson(text) && parse(text);
  const payload = message?.jsonrpc && (message.params ?? message.result ?? message.error ?? {});
  if (!isObject(payload)) return text.slice(0, 200);
  const members = Object.entries(payload).filter(([name, value]) => name !== '_meta' && !(name === 'resultType' && value === 'complete'));
  return `${message.id == null ? '' : `#${textOf(message.id)} `}${members.length ? JSON.stringify(Object.fromEntries(members)) : ''}`.slice(0, 200);
}

/** @param {Line} line */
function draw({ at_ms, way, title, text, findings = [] }) {
  const worst = ['error', 'warning', 'note'].find((severity) => findings.some((each) => each.severity === severity));
  return [
    h('span', { class: 'at' }, (at_ms / 1000).toFixed(3)),
    h('span', { class: `way ${way}`, role: 'img', 'aria-label': way }, ARROWS[way]),
    h('span', { class: 'clipped' }, title && h('b', {}, title, ' '), h('span', { class: 'quiet' }, gist(text))),
    worst && badge(findings.length > 1 ? count(findings.length, 'finding') : worst, toneOf(worst)),
  ];
}

/** @param {Line} line */
const weight = ({ text, head, findings = [] }) => text.length + (head?.length ?? 0) + findings.length * FINDING_WEIGHT;

export function wireLog() {
  /** @type {Line[]} */
  let lines = [];
  /** @type {Line[]} */
  let shown = [];
  let [characters, found, words] = [0, 0, ''];
  const detail = h('div', { class: 'detail', hidden: true, tabindex: 0, role: 'region', 'aria-label': 'The chosen message' });
  const tally = h('span', { class: 'quiet grow' });
  const search = h('input', { type: 'search', placeholder: 'Filter messages', 'aria-label': 'Filter messages', oninput: refilter });
  const onlyFindings = h('input', { type: 'checkbox', oninput: refilter });
  const list = rows({ label: 'Messages', height: 26, draw, onPick: open, follows: true });
  const update = eachFrame(() => {
    list.show(shown);
    fill(tally, count(lines.length, 'message'), found > 0 && ` · ${count(found, 'finding')}`);
  });

  /** @param {Line} line */
  function fits(line) {
    return (!onlyFindings.checked || line.findings) && (!words || line.title.toLowerCase().includes(words) || line.text.toLowerCase().includes(words));
  }

  function refilter() {
    words = search.value.toLowerCase();
    shown = lines.filter(fits);
    list.resume();
    update();
  }

  /** @param {Line} line */
  function open({ way, title, head, text, whole_size, findings = [] }) {
    const close = () => ((detail.hidden = true), list.resume(), list.node.focus());
    const label = whole_size ? `${way}: the start of ${whole_size}` : way;
    fill(detail, h('div', { class: 'bar-line' }, h('b', { class: 'clipped' }, title), button('Close', close, 'plain')), findings.map(findingView), text && labelled(label, text), head && labelled('HTTP', head));
    detail.hidden = false;
    detail.scrollTop = 0;
  }

  function clear() {
    [lines, characters, found, detail.hidden] = [[], 0, 0, true];
    refilter();
  }

  /** @param {Line} line */
  function add(line) {
    lines.push(line);
    characters += weight(line);
    if (fits(line)) shown.push(line);
    if (lines.length > MAX_LINES || characters > MAX_CHARACTERS) {
      for (const old of lines.splice(0, Math.min(lines.length - 1, Math.ceil(lines.length / 10)))) characters -= weight(old);
      shown = shown.filter((each) => each.number >= lines[0].number);
    }
    update();
  }

  on('line', (/** @type {Line} */ line) => {
    const lost = line.number - (lines.at(-1)?.number ?? line.number) - 1;
    if (lost > 0) add({ ...line, way: 'observed', title: '', head: null, whole_size: null, text: `${count(lost, 'message')} came too fast to be shown` });
    add(line);
  });

  on('finding', (/** @type {{finding: Finding}} */ { finding }) => {
    const recent = lines.slice(-REACH);
    // The evidence is from the first time. A repeat is about what has just happened.
    const proofs = finding.occurrences === 1 ? [...finding.evidence.filter((each) => each.mark), ...finding.evidence.toReversed()] : [];
    const places = proofs.map((proof) => recent.findLast((each) => each.at_ms === proof.at_ms && each.way === proof.origin));
    const line = places.find(Boolean) ?? recent.findLast((each) => each.way !== 'stderr') ?? recent.at(-1);
    if (!line) return;
    characters -= weight(line);
    (line.findings ??= []).push(finding);
    characters += weight(line);
    found += Number(finding.occurrences === 1);
    if (onlyFindings.checked && fits(line) && shown.at(-1) !== line) shown = lines.filter(fits);
    list.refresh(line);
    update();
  });

  const node = h(
    'section',
    { class: 'panel log', 'aria-label': 'Wire log' },
    h('div', { class: 'bar-line' }, h('h2', {}, 'Wire log'), tally, button('Clear', clear, 'plain')),
    h('div', { class: 'bar-line' }, search, h('label', {}, onlyFindings, 'With findings')),
    list.node,
    detail,
  );
  clear();
  return { node, clear };
}
