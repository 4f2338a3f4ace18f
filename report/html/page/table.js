// The function table.
import { changeColumns, functionLabel, originOf } from './captions.js';
import { isCode } from './data.js';
import { byId, changeDetector, el, meter } from './dom.js';
import { formatAmount, formatCount, formatPart } from './format.js';
import { Grid } from './grid.js';
/** @import { Comparison } from './compare.js' */
/** @import { Store } from './state.js' */
/** @import { View } from './view.js' */
/** @typedef {import('./grid.js').Column<number>} FunctionColumn */

const PARTS = {
  self: { title: 'Self', help: 'In the function itself' },
  total: { title: 'Total', help: 'With all that it calls' },
  placed: { title: 'Own', help: 'With the libraries and the kernel that it calls directly' },
};

/** @param {View} view @returns {FunctionColumn[]} */
function shareColumns({ event, tally }) {
  const whole = tally.all.weight;
  /** @type {(keyof typeof PARTS)[]} */
  const parts = event.placed ? ['placed', 'self', 'total'] : ['self', 'total'];
  const [first, ...others] = (event.stacks ? parts : parts.slice(0, 1)).map((key) => {
    const amounts = tally[key];
    const most = amounts.weight.reduce((a, b) => Math.max(a, b), 1);
    return /** @type {FunctionColumn} */ ({
      key,
      ...PARTS[key],
      order: (fn) => amounts.weight[fn],
      cell: (fn) => [meter(formatPart(amounts.at(fn), whole), amounts.weight[fn] / most)],
    });
  });
  /** @type {FunctionColumn} */
  const amount = {
    key: 'amount',
    title: event.title,
    order: (fn) => tally[parts[0]][event.shown][fn],
    cell: (fn) => [formatAmount(event, tally[parts[0]].at(fn))],
  };
  return [first, amount, ...others];
}

/** @param {View} view @param {Comparison} comparison @returns {FunctionColumn[]} */
function comparedColumns({ event }, comparison) {
  /** @type {(part: 'self' | 'total') => FunctionColumn[]} */
  const columns = (part) =>
    changeColumns(event, comparison, `${PARTS[part].title} ±`, (tally, fn) => tally[part].at(fn));
  const total = { ...columns('total')[0], key: 'total' };
  return event.stacks ? [...columns('self'), total] : columns('self');
}

/** @param {View} view @returns {FunctionColumn[]} */
function tableColumns(view) {
  return [
    ...(view.comparison ? comparedColumns(view, view.comparison) : shareColumns(view)),
    {
      key: 'name',
      title: 'Function',
      order: (fn) => view.data.functions.name[fn],
      cell: (fn) => functionLabel(view, fn),
    },
    {
      key: 'image',
      title: 'Image',
      order: (fn) => originOf(view, fn).name,
      cell: (fn) => [el('span', { title: originOf(view, fn).path }, originOf(view, fn).name)],
    },
  ];
}

/** Those that were sampled and match, the greatest total first. @param {View} view */
function listedFunctions({ data, tally, baseline, matches }) {
  return [...data.functions.name.keys()]
    .filter((fn) => tally.total.weight[fn] > 0 || baseline?.total.weight[fn])
    .filter((fn) => isCode(data, fn) && (!matches || matches[fn]))
    .sort((a, b) => tally.total.weight[b] - tally.total.weight[a]);
}

export class FunctionTable {
  /** @param {Store} store @param {View} view */
  constructor(store, view) {
    this.selected = -1;
    this.contentChanged = changeDetector();
    /** @type {Grid<number>} */
    this.grid = new Grid(byId('functions'), 'Functions', view.data.top, {
      choose: (fn) => store.go({ fn }),
      pass: (fn) => store.adjust({ fn }),
      sort: (sort, reversed) => store.go({ sort, reversed }),
    });
    byId('functions').classList.toggle('compared', Boolean(view.comparison));
  }

  /** @param {View} view */
  render(view) {
    const { tally, matches } = view;
    const { fn, sort, reversed } = view.state;
    // A function that was chosen elsewhere is listed even if the search would hide it.
    const guest = matches && fn >= 0 && !matches[fn] ? fn : -1;
    if (this.contentChanged(tally, matches, guest, sort, reversed)) {
      const functions = listedFunctions(view);
      const count = formatCount(functions.length);
      byId('function-count').textContent = matches ? `${count} found` : count;
      if (guest >= 0) functions.push(guest);
      this.grid.show(tableColumns(view), functions, sort, reversed);
    }
    this.selected = fn >= 0 ? fn : (this.grid.items[0] ?? -1);
    this.grid.choose(this.selected);
  }
}
