// The Gates view: choosing gates, watching them run, and reading the report.
import { act, on, reportAddress } from './api.js';
import { findingHead, errorView } from './content.js';
import { button, complaint, count, empty, fill, form, h, toneOf, waiting } from './dom.js';

const MAX_LIVE_FINDINGS = 200;

/** @param {import('./api.js').Project} project @param {() => import('./api.js').Choice} server throws if there is none */
export function gatesView({ gates }, server) {
  const boxes = gates.map((gate) => h('input', { type: 'checkbox', value: gate.name, checked: gate.is_chosen }));
  const [starter, stopper] = [h('button', { class: 'primary' }, 'Run'), button('Stop', stop)];
  const [floor, downloads] = [h('section', { class: 'panel floor', 'aria-label': 'Report' }), h('span', { class: 'downloads' })];
  const [step, tally, live] = [waiting(), h('span', { class: 'quiet time' }), h('div')];
  const found = new Set();
  let began = 0;

  /** @param {boolean} isRunning */
  function run(isRunning) {
    const hadFocus = document.activeElement === starter || document.activeElement === stopper;
    [starter.hidden, stopper.hidden, stopper.ariaDisabled] = [isRunning, !isRunning, null];
    if (hadFocus) (isRunning ? stopper : starter).focus();
  }

  function stop() {
    if (stopper.ariaDisabled) return;
    stopper.ariaDisabled = 'true';
    act({ stop: 'run' }).catch(() => {});
  }

  async function start() {
    try {
      run(true);
      await act({ run: { server: server(), gates: boxes.filter((box) => box.checked && !box.disabled).map((box) => box.value) } });
    } catch (error) {
      fill(floor, complaint(error));
      run(false);
    }
  }

  on('started', ({ kind }) => {
    if (kind !== 'run') return;
    began = Date.now();
    found.clear();
    fill(downloads);
    fill(floor, h('div', { class: 'bar-line' }, fill(step, 'Starting'), fill(tally)), h('progress', { 'aria-label': 'The run is under way' }), fill(live));
    run(true);
  });

  on('step', ({ step: words, findings }) => {
    for (const finding of findings.filter((/** @type {any} */ each) => !found.has(each.fingerprint))) {
      found.add(finding.fingerprint);
      if (found.size <= MAX_LIVE_FINDINGS) live.append(h('div', { class: `found ${toneOf(finding.severity)}` }, findingHead(finding)));
    }
    fill(step, h('span', { class: 'clipped' }, words || 'Starting'));
    fill(tally, `${count(found.size, 'finding')} so far · ${Math.round((Date.now() - began) / 1000)} s`);
  });

  on('report', ({ job }) => {
    fill(floor, h('iframe', { title: 'Report', sandbox: 'allow-scripts allow-popups allow-popups-to-escape-sandbox', src: reportAddress(job, 'html') }));
    fill(downloads, ['html', 'json'].map((format) => h('a', { href: reportAddress(job, format), download: `mcpassay-report.${format}` }, `Save ${format.toUpperCase()}`)));
  });

  on('ended', ({ kind, problem }) => {
    if (kind !== 'run') return;
    if (problem) fill(floor, errorView(problem));
    run(false);
  });

  run(false);
  fill(floor, empty('No run yet', 'Pick gates and run them. They do what ', h('code', {}, 'mcpassay check'), ' does, and the report appears here.'));
  const chips = boxes.map((box, index) => h('label', { class: 'chip', title: gates[index]?.purpose }, box, box.value));
  return {
    node: h('div', { class: 'gates' }, form(start, { class: 'panel toolbar' }, h('div', { class: 'chips grow', role: 'group', 'aria-label': 'Gates' }, chips), downloads, starter, stopper), floor),
    /** A pasted URL gets nothing of the project's. @param {boolean} isPasted */
    restrict: (isPasted) => boxes.forEach((box, index) => (box.disabled = isPasted && gates[index].needs_project)),
  };
}
