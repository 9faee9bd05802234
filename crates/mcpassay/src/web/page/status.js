// The read-only page of `monitor --listen`.
import { brand, fill, h } from './dom.js';
import { monitorView } from './monitor.js';

document.title = 'Monitor · mcpassay';
fill(document.body, h('header', {}, brand(), h('span', { class: 'quiet' }, 'Monitor')), h('main', {}, monitorView('status')));
