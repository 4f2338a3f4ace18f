// The live heap over time, stacked by who allocated it.
import { beginPainting } from './canvas.js';
import { imageOf, isCode, mainSide } from './data.js';
import { changeDetector, el, fill, hideTip, keyed, onResize } from './dom.js';
import { showTip, span, swatch, tipRow } from './dom.js';
import { formatMoment, formatWeight } from './format.js';
import { paintLoad } from './load-chart.js';
import { parseSteps } from './state.js';
import { loadBy, sumBy } from './tally.js';
/** @import { Store } from './state.js' */
/** @import { View } from './view.js' */

const COLOURED_CALLERS = 7;
const CONTAINER_CODE = /^(\S+ )?<?(std|__gnu_cxx|alloc|core)::/;

export class LiveMemory {
  /** @param {Store} store @param {View} view */
  constructor(store, view) {
    this.store = store;
    this.view = view;
    this.side = mainSide(view.data);
    this.event = view.data.events.findIndex(({ name }) => name === 'HEAP_LIVE');
    /** @type {{key: string, program: string, colour: string, load: Float64Array}[]} */
    this.series = [];
    /** @type {Map<number, string>} By node. */
    this.callers = new Map();
    this.chartChanged = changeDetector();
    this.legendChanged = changeDetector();
    this.canvas = el('canvas', { role: 'img', ariaLabel: 'Live memory over time, by caller' });
    this.legend = el('div', { className: 'gutter programs keeps-focus' });
    const hint = span('hint muted push', 'Choose a caller to see its stacks');
    const title = [el('h2', {}, 'Live memory'), span('muted', 'by caller')];
    const chart = el('div', { className: 'load' }, this.legend, this.canvas);
    this.element = el(
      'section',
      { id: 'live-memory', className: 'card wide', hidden: this.event < 0 },
      el('div', { className: 'bar' }, ...title, hint),
      el('div', { className: 'timeline' }, chart),
    );
    this.canvas.onpointermove = (pointer) => this.hover(pointer);
    this.canvas.onpointerleave = hideTip;
    onResize(this.canvas, () => this.render(this.view));
  }

  get filters() {
    return { ...this.view.state, event: this.event, cpu: -1, label: '' };
  }

  /**
   * The innermost of the program's own functions, and the one that called it, since the first is
   * often an xmalloc. Their numbers are joined by a space.
   * @param {number} row
   */
  callerOf(row) {
    const leaf = this.side.rows.node[row];
    const known = this.callers.get(leaf);
    if (known) return known;
    const { data } = this.view;
    const { fn, parent } = data.tree;
    const isOwn = (/** @type {number} */ one) =>
      ['program', 'jit'].includes(imageOf(data, one).kind) &&
      !CONTAINER_CODE.test(data.functions.name[one]);
    let own = leaf;
    while (own > 0 && !isOwn(fn[own])) own = parent[own];
    const node = own > 0 ? own : leaf;
    const key = isCode(data, fn[parent[node]]) ? `${fn[node]} ${fn[parent[node]]}` : `${fn[node]}`;
    this.callers.set(leaf, key);
    return key;
  }

  /** @param {View} view */
  render(view) {
    this.view = view;
    if (this.canvas.clientWidth === 0) return;
    const { program, process, thread, time } = view.state;
    if (this.chartChanged(program, process, thread, view.theme, this.canvas.clientWidth)) {
      this.series = this.largestCallers();
      paintLoad(beginPainting(this.canvas), this.side, this.series, view.data, this.event);
    }
    if (this.legendChanged(this.series, time)) this.renderLegend();
  }

  /** Those who held most at any time. The others are one series, whose key is empty. */
  largestCallers() {
    const { data } = this.view;
    const byCaller = loadBy(data, this.side, this.filters, (_, row) => this.callerOf(row));
    const ranked = [...byCaller]
      .map(([key, load]) => ({ key, load, most: Math.max(...load) }))
      .sort((a, b) => b.most - a.most);
    const series = ranked.slice(0, COLOURED_CALLERS).map(({ key, load }, rank) => {
      const names = key.split(' ').map((fn) => data.functions.name[+fn]);
      return { key, load, program: names.join(' < '), colour: `series-${rank}` };
    });
    if (ranked.length === series.length) return series;
    const load = new Float64Array(this.side.steps);
    for (const other of ranked.slice(COLOURED_CALLERS)) {
      other.load.forEach((bytes, step) => (load[step] += bytes));
    }
    return [...series, { key: '', load, program: 'others', colour: 'series-rest' }];
  }

  /** With what each held at the end of the selected time. */
  renderLegend() {
    const { data, state } = this.view;
    const named = new Set(this.series.map(({ key }) => key));
    /** @type {(task: number, row: number) => string} */
    const seriesOf = (_, row) => (named.has(this.callerOf(row)) ? this.callerOf(row) : '');
    const steps = parseSteps(state.time, this.side);
    const { amounts } = sumBy(data, this.side, this.filters, seriesOf, steps);
    const buttons = this.series.map(({ key, program: name, colour }) => {
      const onclick = () => this.store.go({ event: this.event, fn: parseInt(key), zoom: '' });
      const button = el(
        'button',
        { className: 'lane', disabled: !key, title: name, onclick },
        swatch(colour),
        span('name', name),
        span('number muted', formatWeight('bytes', amounts.get(key)?.weight ?? 0)),
      );
      return keyed(key, button);
    });
    fill(this.legend, ...buttons);
  }

  /** @param {MouseEvent} pointer */
  hover(pointer) {
    const { left, width } = this.canvas.getBoundingClientRect();
    const step = Math.floor(((pointer.clientX - left) / width) * this.side.steps);
    showTip(
      pointer,
      el('strong', {}, formatMoment(this.side, step * this.side.stepMs)),
      ...this.series
        .filter(({ load }) => load[step] > 0)
        .map(({ program: name, colour, load }) =>
          tipRow(span('key', swatch(colour), name), formatWeight('bytes', load[step])),
        ),
    );
  }
}
