// The flame graph, root at the top. The canvas is only as tall as its window, whatever the depth.
import { beginPainting } from './canvas.js';
import { describe, originOf } from './captions.js';
import { isCode } from './data.js';
import { Choice, byId, changeDetector, el, fill, hideTip } from './dom.js';
import { onResize, showTip, span, swatch, tipRow } from './dom.js';
import { FRAME_HEIGHT, paintFrames } from './flame-paint.js';
import { frameOfNode, layOutFrames, rootFrame } from './frames.js';
import { abridge, nameElement } from './names.js';
/** @import { Data } from './data.js' */
/** @import { Box, Frame } from './frames.js' */
/** @import { Store } from './state.js' */
/** @import { View } from './view.js' */

/** A frame that is narrower than this part of the graph has no room for its name. */
const READABLE = 0.05;
const LONGEST_TIP_NAME = 300;

/** @param {Data} data */
function flameLegend(data) {
  const kinds = new Set(data.images.map((image) => String(image.kind)));
  const names = { program: 'Program', library: 'Library', kernel: 'Kernel', jit: 'JIT or script' };
  const entries =
    data.sides.length > 1
      ? Object.entries({ grew: 'Grew', shrank: 'Shrank', group: 'Within noise' })
      : Object.entries(names).filter(([kind]) => kinds.has(kind));
  return entries.map(([colour, name]) => span('key', swatch(colour), name));
}

/** @param {Frame} frame @returns {[string, string][]} */
function frameFigures(frame) {
  const { view, nodes, leaves } = frame;
  const total = describe(view, (tally) => frame.measure(tally));
  const hasSelf = !leaves && !view.comparison && view.tally.nodeSelf.sum(nodes).weight > 0;
  if (!hasSelf) return [['Total', total]];
  return [['Total', total], ['Self', describe(view, (tally) => tally.nodeSelf.sum(nodes))]];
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
    this.choiceChanged = changeDetector();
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
    byId('reset-zoom').onclick = () => this.zoomTo(this.root);
    onResize(scroller, () => this.render(this.view));
  }

  /** @param {View} view */
  render(view) {
    this.view = view;
    const { state } = view;
    this.direction.show(Number(state.inverted));
    this.widths.show(Number(!state.baseWidths));
    if (this.treeChanged(view.tally, state.inverted, state.baseWidths)) {
      this.root = rootFrame(view);
    }
    this.scroller.classList.toggle('shallow', !view.event.stacks);
    this.canvas.style.height = `${this.scroller.clientHeight}px`;
    if (this.layoutChanged(this.root, state.zoom, this.scroller.clientWidth)) this.layOut();
    if (this.choiceChanged(state.fn) && this.cursor.fn !== state.fn) this.pointAtFunction(state.fn);
    byId('reset-zoom').hidden = this.zoomed === this.root;
    byId('flame-note').textContent = this.note();
    this.paint();
  }

  note() {
    const { event, state } = this.view;
    if (this.root.width === 0) return 'No samples pass the filters.';
    if (this.zoomed.path !== state.zoom) return 'The zoomed frame has no samples here.';
    if (!event.stacks) return 'Recorded without stacks: grouped by image. Add them with operf -g.';
    return state.inverted ? 'Where samples fell, then their callers.' : '';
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
      cursor: this.view.matches || this.scroller.matches(':focus-visible') ? this.cursor : null,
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
    showTip(
      pointer,
      el('strong', {}, abridge(this.view.data.functions.name[frame.fn], LONGEST_TIP_NAME)),
      el('div', { className: 'muted' }, originOf(this.view, frame.fn).path),
      ...frameFigures(frame).map(([label, value]) => tipRow(label, value)),
    );
  }

  /** @param {Frame | undefined} frame */
  zoomTo(frame) {
    if (!frame) return;
    hideTip();
    this.store.go({ zoom: frame.path, fn: this.functionOf(frame) });
  }

  /** @param {Frame} frame */
  functionOf({ fn }) {
    return isCode(this.view.data, fn) ? fn : -1;
  }

  /** Chooses a node of the call tree, and zooms in until it can be read. @param {number} node */
  reveal(node) {
    const { state, baseline, tally } = this.view;
    const target = frameOfNode(this.root, (state.baseWidths && baseline) || tally, node);
    let zoomed = target;
    while (zoomed.parent && target.width >= READABLE * zoomed.parent.width) zoomed = zoomed.parent;
    this.store.adjust({ zoom: zoomed.path, fn: this.functionOf(target) });
    this.moveTo(target);
    this.scroller.scrollIntoView({ block: 'nearest' });
  }

  /** At its widest frame in the graph, if it has one. @param {number} fn */
  pointAtFunction(fn) {
    const boxes = this.rows.flat().filter(({ frame }) => frame.fn === fn);
    if (boxes.length > 0) this.moveTo(boxes.reduce((a, b) => (b.width > a.width ? b : a)).frame);
  }

  /** @param {Frame} frame */
  moveTo(frame) {
    const { scroller } = this;
    this.pointAt(frame);
    const y = frame.depth * FRAME_HEIGHT;
    const least = y + FRAME_HEIGHT - scroller.clientHeight;
    scroller.scrollTop = Math.max(least, Math.min(y, scroller.scrollTop));
    this.paint();
  }

  /** Moves the keyboard's cursor, and says what is under it. @param {Frame} frame */
  pointAt(frame) {
    this.cursor = frame;
    fill(
      byId('flame-status'),
      nameElement(this.view.data.functions.name[frame.fn]),
      ...frameFigures(frame).map(([label, value]) => span('number', `${label} ${value}`)),
    );
  }

  /** @param {KeyboardEvent} event */
  press(event) {
    const { cursor, rows } = this;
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
    else if (event.key in moves) this.moveTo(moves[event.key] ?? cursor);
    else return;
    event.preventDefault();
  }
}
