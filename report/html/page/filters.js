// The bar of filters and the search, with what they leave.
import { mainSide } from './data.js';
import { byId, changeDetector, el, fill, span } from './dom.js';
import { describeAmount, formatClock, formatMoment, formatShare, formatWeight } from './format.js';
import { NO_FILTERS, parseSteps } from './state.js';
import { weighBy } from './tally.js';
/** @import { Side } from './data.js' */
/** @import { State, Store } from './state.js' */
/** @import { View } from './view.js' */

const MOST_OPTIONS = 200;

/**
 * @typedef {object} Axis
 * @property {'program' | 'process' | 'thread' | 'cpu'} key
 * @property {string} label
 * @property {Partial<State>} resets The narrower filters, which a new choice makes pointless.
 * @property {(side: Side, task: number, row: number) => Value} valueOf
 * @property {(side: Side, value: number) => string} [nameOf]
 *
 * @typedef {number | string} Value As in NO_FILTERS if the row has none.
 */

/** @type {Axis[]} */
const AXES = [
  {
    key: 'program',
    label: 'Program',
    resets: { process: -1, thread: -1 },
    valueOf: ({ tasks }, task) => tasks.program[task],
  },
  {
    key: 'process',
    label: 'Process',
    resets: { thread: -1 },
    valueOf: ({ tasks }, task) => tasks.process[task],
    nameOf: ({ processes }, process) => `${processes.name[process]} ${processes.pid[process]}`,
  },
  {
    key: 'thread',
    label: 'Thread',
    resets: {},
    valueOf: ({ tasks }, task) => tasks.tid[task],
    nameOf: ({ tasks }, tid) => `${tasks.name[tasks.tid.lastIndexOf(tid)] ?? 'thread'} ${tid}`,
  },
  { key: 'cpu', label: 'CPU', resets: {}, valueOf: ({ rows }, _, row) => rows.cpu[row] },
];

/** The values that the other filters leave, hottest first. @param {View} view @param {Axis} axis */
function axisOptions({ data, state }, { key, resets, valueOf, nameOf }) {
  const filters = { ...state, ...resets, [key]: NO_FILTERS[key] };
  const hottest = [...data.sides].reverse().flatMap((side) => {
    const { weights } = weighBy(data, side, filters, (task, row) => valueOf(side, task, row));
    return key === 'cpu' ? [...weights.keys()] : [...weights.keys()].slice(0, MOST_OPTIONS);
  });
  if (key === 'cpu') hottest.sort((a, b) => +a - +b);
  return [...new Set([NO_FILTERS[key], ...hottest, state[key]])].map((value, at) => {
    const name = at === 0 ? 'All' : (nameOf?.(mainSide(data), +value) ?? value);
    return new Option(String(name), String(value));
  });
}

/** @param {string} id @param {string} label @param {(value: string) => void} choose */
function addMenu(id, label, choose) {
  const menu = document.createElement('select');
  menu.id = id;
  menu.onchange = () => choose(menu.value);
  byId('menus').append(el('label', { className: 'menu' }, span('muted', label), menu));
  return menu;
}

/** @param {Side} side @param {string} time @param {string} prefix */
function timeChip(side, time, prefix) {
  const [from, to] = parseSteps(time, side).map((step) => step * side.stepMs);
  if (to - from === side.steps * side.stepMs) return null;
  const title = `since:${formatClock(side, from)} until:${formatClock(side, to)}`;
  const text = `${prefix}${formatMoment(side, from)} – ${formatMoment(side, to)}`;
  return el('span', { className: 'chip', title }, text);
}

export class FilterBar {
  /** @param {Store} store @param {View} view */
  constructor(store, view) {
    this.filtersChanged = changeDetector();
    this.events = addMenu('event', 'Event', (event) => store.go({ event: +event, zoom: '' }));
    view.data.events.forEach(({ name, description }, at) => {
      this.events.append(el('option', { value: String(at), title: description }, name));
    });
    // Two recordings share no process or thread.
    const axes = AXES.filter(({ key }) => !view.baseline || key === 'program' || key === 'cpu');
    this.menus = axes.map((axis) => {
      const choose = (/** @type {string} */ value) =>
        store.go({ ...axis.resets, [axis.key]: axis.key === 'program' ? value : +value });
      return { axis, menu: addMenu(axis.key, axis.label, choose) };
    });

    this.search = /** @type {HTMLInputElement} */ (byId('search'));
    this.search.oninput = () => store.adjust({ search: this.search.value });
    byId('clear').onclick = () => {
      store.go(NO_FILTERS);
      this.events.focus();
    };
  }

  /** @param {View} view */
  render(view) {
    const { data, state, event, tally, baseline, matches } = view;
    if (this.filtersChanged(view.filters)) {
      this.events.value = String(state.event);
      for (const { axis, menu } of this.menus) {
        fill(menu, ...axisOptions(view, axis));
        menu.value = String(state[axis.key]);
        menu.disabled = menu.length === 1;
        menu.parentElement?.classList.toggle('active', menu.selectedIndex > 0);
      }
    }
    const times = fill(
      byId('times'),
      baseline && timeChip(data.sides[0], state.baseTime, 'Before: '),
      timeChip(mainSide(data), state.time, baseline ? 'After: ' : ''),
    );
    byId('clear').hidden = !times.firstChild && this.menus.every(({ menu }) => !menu.selectedIndex);

    const isCpuTime = event.shown === 'samples' && event.unit === 'nanoseconds' && !baseline;
    fill(
      byId('total'),
      baseline && `${describeAmount(event, baseline.all)} → `,
      describeAmount(event, tally.all),
      isCpuTime && span('muted', ` · ${formatWeight(event.unit, tally.all.weight)} of CPU`),
    );
    if (this.search.value !== state.search) this.search.value = state.search;
    const shares = [baseline, tally].flatMap((side) =>
      side && matches ? [formatShare(side.share(side.through(matches)))] : [],
    );
    fill(byId('matched'), matches && `${shares.join(' → ')} matched`);
  }
}
