// One side's load chart and process tree, and the choice of a stretch of time on them.
import { beginPainting } from './canvas.js';
import { changeDetector, el, fill, hideTip, keyed, onResize } from './dom.js';
import { showTip, span, swatch, tipRow } from './dom.js';
import { formatClock, formatLoad, formatMoment, formatPart } from './format.js';
import { paintLoad, programColour } from './load-chart.js';
import { ProcessTree } from './process-tree.js';
import { formatSteps, parseSteps } from './state.js';
import { loadBy, sumBy } from './tally.js';
/** @import { Side } from './data.js' */
/** @import { Series } from './load-chart.js' */
/** @import { Store } from './state.js' */
/** @import { View } from './view.js' */

export class Timeline {
  /** @param {Store} store @param {View} view @param {Side} side */
  constructor(store, view, side) {
    this.store = store;
    this.view = view;
    this.side = side;
    this.isBaseline = Boolean(view.baseline) && side === view.data.sides[0];
    /** @type {Series[]} */
    this.series = [];
    /** @type {{step: number, x: number, moved: boolean} | null} */
    this.drag = null;
    this.chartChanged = changeDetector();
    this.sharesChanged = changeDetector();
    this.processes = new ProcessTree(store, view, side);

    const ariaLabel = 'Timeline. Arrows move the selected time, with Shift they resize it.';
    this.canvas = el('canvas', { tabIndex: 0, role: 'application', ariaLabel });
    this.legend = el('div', { className: 'gutter programs keeps-focus' });
    this.selection = el('div', { className: 'selection' });
    this.element = el(
      'div',
      { className: 'timeline' },
      view.baseline &&
        el('h3', {}, this.isBaseline ? 'Before ' : 'After ', span('muted', side.label)),
      el('div', { className: 'load' }, this.legend, this.canvas),
      this.processes.element,
      el('div', { className: 'overlay' }, el('div', {}, this.selection)),
    );
    this.listen(this.canvas);
    this.listen(this.processes.canvas);
    this.canvas.onkeydown = (key) => this.press(key);
    this.canvas.onblur = () => store.endStep();
    onResize(this.canvas, () => this.render(this.view));
  }

  /** @param {HTMLCanvasElement} canvas */
  listen(canvas) {
    canvas.onpointerdown = (pointer) => {
      if (pointer.button !== 0) return;
      canvas.setPointerCapture(pointer.pointerId);
      this.drag = { step: this.stepAt(pointer), x: pointer.clientX, moved: false };
    };
    canvas.onpointermove = (pointer) => {
      if (this.drag) this.dragTo(this.drag, pointer);
      else if (canvas === this.canvas) this.hover(pointer);
      else this.processes.describe(this.processes.processAt(pointer), pointer);
    };
    canvas.onpointerup = (pointer) => {
      if (this.drag?.moved) this.store.go({});
      else if (this.drag && canvas === this.canvas) this.store.go(this.timeChange(''));
      else if (this.drag) this.processes.choose(this.processes.processAt(pointer));
      this.drag = null;
    };
    canvas.onpointercancel = () => (this.drag = null);
    canvas.onpointerleave = hideTip;
  }

  get time() {
    return this.isBaseline ? this.view.state.baseTime : this.view.state.time;
  }

  /** @param {string} time */
  timeChange(time) {
    return this.isBaseline ? { baseTime: time } : { time };
  }

  /** @param {View} view */
  render(view) {
    this.view = view;
    const { side, canvas } = this;
    const [from, to] = parseSteps(this.time, side);
    this.selection.hidden = to - from === side.steps;
    this.selection.style.left = `${(100 * from) / side.steps}%`;
    this.selection.style.width = `${(100 * (to - from)) / side.steps}%`;

    const showTree = view.state.processes && !view.baseline;
    this.processes.element.hidden = !showTree;
    if (canvas.clientWidth === 0) return;
    if (this.chartChanged(view.filters, view.theme, canvas.clientWidth, showTree)) {
      this.series = this.loadSeries();
      paintLoad(beginPainting(canvas), side, this.series, view.data, view.state.event);
      if (showTree) this.processes.render(view);
    }
    if (!this.sharesChanged(this.series, from, to)) return;
    this.renderLegend([from, to]);
    if (showTree) this.processes.renderLabels([from, to]);
  }

  /** By task: its program, or '' for those without a colour, which are one series. */
  seriesOfTasks() {
    const { data, state } = this.view;
    const programs = this.side.tasks.program.map((name) =>
      state.program || programColour(data, name) !== 'series-rest' ? name : '',
    );
    return (/** @type {number} */ task) => programs[task];
  }

  loadSeries() {
    const { data, state } = this.view;
    const loads = loadBy(data, this.side, state, this.seriesOfTasks());
    return [...data.programs, ''].flatMap((program) => {
      const load = loads.get(program);
      return load ? [{ program, colour: programColour(data, program), load }] : [];
    });
  }

  /** @param {[number, number]} steps */
  renderLegend(steps) {
    const { data, state } = this.view;
    const { amounts, all } = sumBy(data, this.side, state, this.seriesOfTasks(), steps);
    const buttons = this.series.map(({ program, colour }) => {
      const chosen = program !== '' && program === state.program;
      const onclick = () =>
        this.store.go({ program: chosen ? '' : program, process: -1, thread: -1 });
      const button = el(
        'button',
        { className: 'lane', disabled: !program, ariaPressed: String(chosen), onclick },
        swatch(colour),
        span('name', program || 'others'),
        span('number muted', formatPart(amounts.get(program), all)),
      );
      return keyed(program, button);
    });
    fill(this.legend, ...buttons);
  }

  /** @param {MouseEvent} pointer */
  stepAt(pointer) {
    const { left, width } = this.canvas.getBoundingClientRect();
    const step = Math.floor(((pointer.clientX - left) / width) * this.side.steps);
    return Math.max(0, Math.min(this.side.steps - 1, step));
  }

  /** @param {NonNullable<Timeline['drag']>} drag @param {MouseEvent} pointer */
  dragTo(drag, pointer) {
    drag.moved ||= Math.abs(pointer.clientX - drag.x) > 3;
    if (!drag.moved) return;
    hideTip();
    const ends = [drag.step, this.stepAt(pointer)];
    const time = formatSteps(Math.min(...ends), Math.max(...ends) + 1, this.side);
    this.store.preview(this.timeChange(time));
  }

  /** @param {MouseEvent} pointer */
  hover(pointer) {
    const { event } = this.view;
    const step = this.stepAt(pointer);
    const ms = step * this.side.stepMs;
    const active = this.series.filter(({ load }) => load[step] > 0);
    const clock = formatClock(this.side, ms).replace('T', ' ');
    const lossy = this.side.lossy[step];
    showTip(
      pointer,
      el('strong', {}, formatMoment(this.side, ms)),
      el('div', { className: 'muted' }, clock),
      ...active.map(({ program, colour, load }) =>
        tipRow(span('key', swatch(colour), program || 'others'), formatLoad(event, load[step])),
      ),
      lossy && el('div', {}, 'Samples were lost here: the true load is unknown, and no lower.'),
    );
  }

  /** @param {KeyboardEvent} event */
  press(event) {
    const { steps } = this.side;
    const stride = Math.ceil(steps / 50);
    const move = { ArrowLeft: -stride, ArrowRight: stride }[event.key];
    if (event.key === 'Escape') this.store.go(this.timeChange(''));
    if (!move || event.altKey) return;
    event.preventDefault();
    let [from, to] = parseSteps(this.time, this.side);
    if (event.shiftKey) {
      to = Math.max(from + 1, Math.min(steps, to + move));
    } else if (to - from === steps) {
      to = Math.ceil(steps / 10);
    } else {
      const shift = Math.max(-from, Math.min(steps - to, move));
      [from, to] = [from + shift, to + shift];
    }
    this.store.adjust(this.timeChange(formatSteps(from, to, this.side)));
  }
}
