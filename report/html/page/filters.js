// The bar of filters and the search, with what they leave.
import { mainSide } from './data.js';
import { byId, changeDetector, el, fill, span } from './dom.js';
import { describeAmount, formatClock, formatDuration } from './format.js';
import { formatMoment, formatShare } from './format.js';
import { NO_FILTERS, parseSteps } from './state.js';
import { forEachRow } from './tally.js';
/** @import { Side } from './data.js' */
/** @import { State, Store } from './state.js' */
/** @import { View } from './view.js' */

const MOST_OPTIONS = 200;

/**
 * @typedef {object} Axis
 * @property {'program' | 'process' | 'thread' | 'cpu'} key
 * @property {string} label
 * @property {Partial<State>} resets The narrower filters, which a new choice makes pointless.
 * @property {(side: Side, row: number) => number} valueOf -1 if the row has none.
 * @property {(view: View, value: number) => string} nameOf
 */

/** @type {Axis[]} */
const AXES = [
  {
    key: 'program',
    label: 'Program',
    resets: { process: -1, thread: -1 },
    valueOf: ({ tasks, rows }, row) => tasks.program[rows.task[row]],
    nameOf: ({ data }, program) => data.programs[program],
  },
  {
    key: 'process',
    label: 'Process',
    resets: { thread: -1 },
    valueOf: ({ tasks, rows }, row) => tasks.process[rows.task[row]],
    nameOf: ({ data }, process) => {
      const { name, pid } = mainSide(data).processes;
      return `${name[process]} ${pid[process]}`;
    },
  },
  {
    key: 'thread',
    label: 'Thread',
    resets: {},
    valueOf: ({ tasks, rows }, row) => tasks.tid[rows.task[row]],
    nameOf: ({ data }, tid) => {
      const { tasks } = mainSide(data);
      return `${tasks.name[tasks.tid.lastIndexOf(tid)] ?? 'thread'} ${tid}`;
    },
  },
  {
    key: 'cpu',
    label: 'CPU',
    resets: {},
    valueOf: ({ rows }, row) => rows.cpu[row],
    nameOf: (_, cpu) => String(cpu),
  },
];

/** The values that the other filters leave, hottest first. @param {View} view @param {Axis} axis */
function axisOptions(view, axis) {
  const { data, state } = view;
  /** @type {Map<number, number>} */
  const weights = new Map();
  for (const side of data.sides) {
    forEachRow(data, side, { ...state, ...axis.resets, [axis.key]: -1 }, (row, weight) => {
      const value = axis.valueOf(side, row);
      if (value >= 0) weights.set(value, (weights.get(value) ?? 0) + weight);
    });
  }
  const hottest = [...weights].sort((a, b) => b[1] - a[1]).map(([value]) => value);
  const values =
    axis.key === 'cpu' ? hottest.sort((a, b) => a - b) : hottest.slice(0, MOST_OPTIONS);
  if (state[axis.key] >= 0 && !values.includes(state[axis.key])) values.push(state[axis.key]);
  return values.map((value) => new Option(axis.nameOf(view, value), String(value)));
}

/** @param {string} id @param {string} label @param {(value: number) => void} choose */
function addMenu(id, label, choose) {
  const menu = document.createElement('select');
  menu.id = id;
  menu.onchange = () => choose(Number(menu.value));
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
    this.events = addMenu('event', 'Event', (event) => store.go({ event, zoom: '' }));
    view.data.events.forEach(({ name, description }, at) => {
      this.events.append(el('option', { value: String(at), title: description }, name));
    });
    // Two recordings share no process or thread.
    const axes = AXES.filter(({ key }) => !view.baseline || key === 'program' || key === 'cpu');
    this.menus = axes.map((axis) => {
      const choose = (/** @type {number} */ value) =>
        store.go({ ...axis.resets, [axis.key]: value });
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
        fill(menu, new Option('All', '-1'), ...axisOptions(view, axis));
        menu.value = String(state[axis.key]);
        menu.disabled = menu.length === 1;
        menu.parentElement?.classList.toggle('active', state[axis.key] >= 0);
      }
    }
    const times = fill(
      byId('times'),
      baseline && timeChip(data.sides[0], state.baseTime, 'Before: '),
      timeChip(mainSide(data), state.time, baseline ? 'After: ' : ''),
    );
    byId('clear').hidden = !times.firstChild && AXES.every(({ key }) => state[key] < 0);

    const isCpuTime = event.cpuTime && !baseline;
    fill(
      byId('total'),
      baseline && `${describeAmount(event, baseline.all)} → `,
      describeAmount(event, tally.all),
      isCpuTime && span('muted', ` · ${formatDuration(tally.all.weight)} of CPU`),
    );
    if (this.search.value !== state.search) this.search.value = state.search;
    const shares = [baseline, tally].flatMap((side) =>
      side && matches ? [formatShare(side.share(side.through(matches)))] : [],
    );
    fill(byId('matched'), matches && `${shares.join(' → ')} matched`);
  }
}
