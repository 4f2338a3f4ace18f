// The flame graph, root at the top. The canvas is only as tall as its window, whatever the depth.
import { beginPainting } from './canvas.js';
import { imageOf, isCode } from './data.js';
import { Choice, byId, changeDetector, el, fill, hideTip } from './dom.js';
import { showTip, span, swatch, tipRow } from './dom.js';
import { FRAME_HEIGHT, paintFrames } from './flame-paint.js';
import { describeShare, formatPoints } from './format.js';
import { layOutFrames, rootFrame } from './frames.js';
import { compareShares } from './view.js';
/** @import { Data } from './data.js' */
/** @import { Box, Frame } from './frames.js' */
/** @import { Store } from './state.js' */
/** @import { View } from './view.js' */

/** @param {Data} data */
function flameLegend(data) {
  const kinds = new Set(data.images.map((image) => String(image.kind)));
  const names = { program: 'Program', library: 'Library', kernel: 'Kernel', jit: 'JIT' };
  const entries =
    data.sides.length > 1
      ? Object.entries({ grew: 'Grew', shrank: 'Shrank', group: 'Within noise' })
      : Object.entries(names).filter(([kind]) => kinds.has(kind));
  return entries.map(([colour, name]) => span('key', swatch(colour), name));
}

/** @param {Frame} frame @returns {[string, string][]} */
function frameFigures({ view, amount, before, nodes, leaves }) {
  const { event, tally, baseline } = view;
  const figure = describeShare.bind(null, event);
  if (baseline && before) {
    const { change, noise } = compareShares(baseline, before, tally, amount);
    return [
      ['Before', figure(baseline, before)],
      ['After', figure(tally, amount)],
      ['Change', `${formatPoints(change)} points${noise ? ', within noise' : ''}`],
    ];
  }
  const self = tally.nodeSelf.sum(leaves ? [] : nodes);
  if (self.weight === 0) return [['Total', figure(tally, amount)]];
  return [['Total', figure(tally, amount)], ['Self', figure(tally, self)]];
}

export class FlameGraph {
  /** @param {Store} store @param {View} view */
  constructor(store, view) {
    this.store = store;
    this.view = view;
    this.root = this.zoomed = this.cursor = rootFrame(view);
    /** @type {Box[][]} */
    this.rows = [];
    this.treeChanged = changeDetector();
    this.layoutChanged = changeDetector();
    this.zoomChanged = changeDetector();
    this.scroller = byId('flame');
    this.canvas = el('canvas');
    this.extent = el('div', {}, this.canvas);
    this.scroller.append(this.extent);

    this.direction = new Choice('Direction', ['Top down', 'Inverted'], (at) =>
      store.go({ inverted: at === 1, zoom: '' }),
    );
    this.widths = new Choice('Widths', ['Before', 'After'], (at) =>
      store.go({ baseWidths: at === 0 }),
    );
    const widths = view.baseline ? [span('muted', 'Widths'), this.widths.element] : [];
    fill(byId('flame-choices'), this.direction.element, ...widths);
    fill(byId('flame-legend'), ...flameLegend(view.data));
    this.listen();
  }

  listen() {
    const { canvas, scroller } = this;
    canvas.onclick = (pointer) => this.zoomTo(this.frameAt(pointer));
    canvas.onmousemove = (pointer) => this.hover(pointer);
    canvas.onmouseleave = hideTip;
    scroller.onkeydown = (key) => this.press(key);
    scroller.onscroll = scroller.onfocus = scroller.onblur = () => this.paint();
    byId('reset-zoom').onclick = () => {
      this.zoomTo(this.root);
      scroller.focus({ preventScroll: true });
    };
    new ResizeObserver(() => this.render(this.view)).observe(scroller);
  }

  /** @param {View} view */
  render(view) {
    this.view = view;
    const { state } = view;
    this.direction.show(Number(state.inverted));
    this.widths.show(Number(!state.baseWidths));
    if (this.treeChanged(view.tally, view.baseline, state.inverted, state.baseWidths)) {
      this.root = rootFrame(view);
    }
    this.scroller.classList.toggle('shallow', !view.event.stacks);
    this.canvas.style.height = `${this.scroller.clientHeight}px`;
    if (this.layoutChanged(this.root, state.zoom, this.scroller.clientWidth)) this.layOut();
    byId('reset-zoom').hidden = this.zoomed === this.root;
    byId('flame-note').textContent = this.note();
    this.paint();
  }

  note() {
    const { event, state } = this.view;
    if (this.root.width === 0) return 'No samples pass the filters.';
    if (!event.stacks) return 'Recorded without stacks: grouped by image. Add them with operf -g.';
    return state.inverted ? 'Where time is spent, then who called it.' : '';
  }

  layOut() {
    const { scroller, view } = this;
    this.zoomed = this.root.descend(view.state.zoom);
    this.rows = this.root.width > 0 ? layOutFrames(this.zoomed, scroller.clientWidth) : [];
    this.extent.style.height = `${this.rows.length * FRAME_HEIGHT}px`;
    const y = this.zoomed.depth * FRAME_HEIGHT;
    const inView = y >= scroller.scrollTop && y < scroller.scrollTop + scroller.clientHeight / 2;
    if (this.zoomChanged(view.state.zoom) && !inView) scroller.scrollTop = y - 2 * FRAME_HEIGHT;
    this.pointAt(this.zoomed);
  }

  paint() {
    paintFrames(beginPainting(this.canvas), this.view, this.rows, {
      top: this.scroller.scrollTop,
      zoomed: this.zoomed,
      cursor: this.scroller.matches(':focus-visible') ? this.cursor : null,
    });
  }

  /** @param {MouseEvent} pointer */
  frameAt({ offsetX, offsetY }) {
    const row = this.rows[Math.floor((offsetY + this.scroller.scrollTop) / FRAME_HEIGHT)];
    return row?.find(({ x, width }) => x <= offsetX && offsetX < x + width)?.frame;
  }

  /** @param {MouseEvent} pointer */
  hover(pointer) {
    const frame = this.frameAt(pointer);
    this.canvas.style.cursor = frame ? 'pointer' : '';
    if (!frame) return hideTip();
    const { data } = this.view;
    showTip(
      pointer,
      el('strong', {}, data.functions.name[frame.fn]),
      el('div', { className: 'muted' }, imageOf(data, frame.fn).path),
      ...frameFigures(frame).map(([label, value]) => tipRow(label, value)),
    );
  }

  /** @param {Frame | undefined} frame */
  zoomTo(frame) {
    if (!frame) return;
    hideTip();
    this.store.go({ zoom: frame.path, fn: isCode(this.view.data, frame.fn) ? frame.fn : -1 });
  }

  /** Moves the keyboard's cursor, and says what is under it. @param {Frame} frame */
  pointAt(frame) {
    this.cursor = frame;
    fill(
      byId('flame-status'),
      span('name', this.view.data.functions.name[frame.fn]),
      ...frameFigures(frame).map(([label, value]) => span('number', `${label} ${value}`)),
    );
  }

  /** @param {KeyboardEvent} event */
  press(event) {
    const { cursor, rows, scroller } = this;
    const row = rows[cursor.depth] ?? [];
    const at = row.findIndex((box) => box.frame === cursor);
    /** @type {Record<string, Frame | null | undefined>} */
    const moves = {
      ArrowLeft: row[at - 1]?.frame,
      ArrowRight: row[at + 1]?.frame,
      ArrowUp: cursor.parent,
      ArrowDown: rows[cursor.depth + 1]?.find((box) => box.frame.parent === cursor)?.frame,
    };
    if (event.altKey) return;
    if (event.key === 'Enter') this.zoomTo(cursor);
    else if (event.key === 'Escape') this.zoomTo(this.root);
    else if (event.key in moves) this.pointAt(moves[event.key] ?? cursor);
    else return;
    event.preventDefault();
    const y = this.cursor.depth * FRAME_HEIGHT;
    const least = y + FRAME_HEIGHT - scroller.clientHeight;
    scroller.scrollTop = Math.max(least, Math.min(y, scroller.scrollTop));
    this.paint();
  }
}
