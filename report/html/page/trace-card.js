// A trace's lanes for CPUs and threads, which zoom from the whole run to one event. The canvas is
// only as tall as its window, however many threads there are.
import { beginPainting } from './canvas.js';
import { byId, changeDetector, el, fill, hideTip, onResize, showTip } from './dom.js';
import { span, swatch } from './dom.js';
import { EventList, eventFacts } from './event-list.js';
import { capitalised, formatWeight, plural } from './format.js';
import { KIND_COLOURS, RULER_HEIGHT, describeSpan, paintTracks } from './track-paint.js';
import { OMITTED_HEIGHT, buildTracks, endOf, firstFrom, formatSpan, kindOf } from './tracks.js';
import { parseSpan, shownSpan, traceFilter, wholeSpan } from './tracks.js';
/** @import { Store } from './state.js' */
/** @import { Span, Trace, Track } from './tracks.js' */
/** @import { View } from './view.js' */

const SHORTEST_SPAN = 100;
const NEAR_PIXELS = 3;

/** @param {Trace} trace */
function traceNote({ gaps, omitted }) {
  const longest = formatWeight('nanoseconds', omitted.longest);
  return [
    gaps.length > 0 && `Events are missing in ${plural(gaps.length, 'hatched gap')}.`,
    omitted.count > 0 &&
      `To keep the page small, ${plural(omitted.count, 'event')} of up to ${longest} are only a ` +
        'grey line above each lane. Select less time to have them.',
  ].flatMap((text) => text || []);
}

export class TraceCard {
  /** @param {Store} store @param {View} view @param {Trace} trace */
  constructor(store, view, trace) {
    this.store = store;
    this.view = view;
    this.trace = trace;
    this.all = buildTracks(trace);
    /** @type {{track: Track, y: number}[]} Those that the filters leave. */
    this.tracks = [];
    this.filter = traceFilter(view, trace);
    this.filtersChanged = changeDetector();
    this.choiceChanged = changeDetector();
    this.chosen = -1;
    /** @type {MouseEvent | null} Where a drag began. */
    this.dragged = null;
    this.list = new EventList(trace, view.data.top, (event) => this.zoomToEvent(event));
    this.scroller = byId('tracks');
    this.labels = el('div', { className: 'gutter' });
    this.canvas = el('canvas');
    this.band = el('div', { className: 'selection', hidden: true });
    this.scroller.append(this.labels, el('div', { className: 'drawn' }, this.canvas, this.band));

    const height = this.all.reduce((sum, track) => sum + track.height, RULER_HEIGHT);
    this.scroller.style.height = `min(${height}px, max(240px, 36vh))`;

    const used = new Set([...new Set(trace.events.kind)].map((kind) => trace.kinds[kind]));
    const keys = Object.entries(KIND_COLOURS).filter(([kind]) => used.has(kind));
    const legend = keys.map(([kind, colour]) => span('key', swatch(colour), capitalised(kind)));
    fill(byId('trace-legend'), ...legend);
    fill(byId('trace-note'), traceNote(trace).join(' ')).hidden = traceNote(trace).length === 0;
    byId('trace-card').hidden = false;
    this.listen();
  }

  listen() {
    const { canvas, scroller, store } = this;
    canvas.onpointerdown = (pointer) => {
      if (pointer.button !== 0) return;
      canvas.setPointerCapture(pointer.pointerId);
      this.dragged = pointer;
    };
    canvas.onpointermove = (pointer) => (this.dragged ? this.drag(pointer) : this.hover(pointer));
    canvas.onpointerup = (pointer) => this.release(pointer);
    canvas.onpointercancel = () => ((this.dragged = null), (this.band.hidden = true));
    canvas.onpointerleave = hideTip;
    canvas.ondblclick = (pointer) => this.zoomToEvent(this.eventAt(pointer));
    canvas.onwheel = (wheel) => {
      const sideways = Math.abs(wheel.deltaX) > Math.abs(wheel.deltaY);
      if (!wheel.ctrlKey && !sideways) return;
      wheel.preventDefault();
      if (sideways) this.move(1, wheel.deltaX / canvas.clientWidth);
      else this.move(1.3 ** Math.sign(wheel.deltaY), 0, this.across(wheel));
    };
    scroller.onscroll = () => this.paint();
    scroller.onblur = () => store.endStep();
    scroller.onkeydown = (key) => this.press(key);
    byId('trace-in').onclick = () => this.move(1 / 3);
    byId('trace-out').onclick = () => this.move(3);
    byId('trace-reset').onclick = () => store.go({ span: '' });
    onResize(scroller, () => this.paint());
  }

  get span() {
    return shownSpan(this.view, this.trace);
  }

  /** @param {View} view */
  render(view) {
    this.view = view;
    const { state } = view;
    if (this.filtersChanged(view.filters, state.search)) this.layOut();
    if (this.choiceChanged(state.traced)) this.findChosen();
    byId('trace-span').textContent = describeSpan(this.span);
    byId('trace-reset').hidden = String(this.span) === String(wholeSpan(view, this.trace));
    this.list.render(this.span, this.filter.passes, view.pattern !== null, this.chosen);
    this.paint();
  }

  layOut() {
    this.filter = traceFilter(this.view, this.trace);
    let bottom = RULER_HEIGHT;
    this.tracks = this.all
      .filter(this.filter.hasTrack)
      .map((track) => ({ track, y: (bottom += track.height) - track.height }));
    const labels = document.createDocumentFragment();
    for (const { track } of this.tracks) {
      const label = labels.appendChild(el('div', { className: 'name' }, track.name));
      label.style.height = `${track.height}px`;
    }
    fill(this.labels, labels);
  }

  /** What the address says of it. @param {number} event */
  keyOf(event) {
    const { trace } = this;
    const time = formatSpan(this.view.data, [trace.events.begin[event], endOf(trace, event)]);
    return `${time}_${trace.tasks.tid[trace.events.task[event]]}_${kindOf(trace, event)}`;
  }

  findChosen() {
    const { data, state } = this.view;
    const [begin, end] = parseSpan(data, state.traced);
    const key = [formatSpan(data, [begin, end]), ...state.traced.split('_').slice(3)].join('_');
    this.chosen = this.trace.events.begin.findIndex(
      (time, event) => time === begin && this.keyOf(event) === key,
    );
  }

  paint() {
    const { scroller, canvas, trace, chosen } = this;
    canvas.style.height = `${scroller.clientHeight}px`;
    if (canvas.clientWidth === 0) return;
    const tracks = this.tracks
      .map(({ track, y }) => ({ track, y: y - scroller.scrollTop }))
      .filter(({ track, y }) => y + track.height > 0 && y < scroller.clientHeight);
    const { passes } = this.filter;
    const { data } = this.view;
    paintTracks(beginPainting(canvas), { data, trace, span: this.span, tracks, passes, chosen });
  }

  /** From 0 to 1. @param {MouseEvent} pointer */
  across({ clientX }) {
    const { left, width } = this.canvas.getBoundingClientRect();
    return Math.max(0, Math.min(1, (clientX - left) / width));
  }

  /** The time under the pointer, and what is as good as there. @param {MouseEvent} pointer */
  placeOf(pointer) {
    const [from, to] = this.span;
    const y = pointer.clientY - this.canvas.getBoundingClientRect().top;
    const down = y < RULER_HEIGHT ? 0 : y + this.scroller.scrollTop;
    const found = this.tracks.find((one) => one.y <= down && down < one.y + one.track.height);
    return {
      time: from + this.across(pointer) * (to - from),
      near: (NEAR_PIXELS * (to - from)) / this.canvas.clientWidth,
      track: found?.track,
      y: down - (found?.y ?? 0),
    };
  }

  /** -1 for none. @param {MouseEvent} pointer */
  eventAt(pointer) {
    const { trace } = this;
    const { time, near, track, y } = this.placeOf(pointer);
    const row = track?.rows.find(({ top, height }) => top <= y && y < top + height)?.events ?? [];
    const next = firstFrom(trace, row, time);
    const distance = (/** @type {number} */ event) =>
      Math.max(0, trace.events.begin[event] - time, time - endOf(trace, event));
    const close = row.slice(Math.max(0, next - 1), next + 1).filter((one) => distance(one) <= near);
    return close.sort((a, b) => distance(a) - distance(b))[0] ?? -1;
  }

  /** @param {MouseEvent} pointer */
  hover(pointer) {
    const { trace } = this;
    const { time, near, track, y } = this.placeOf(pointer);
    const event = this.eventAt(pointer);
    const step = Math.floor((time - trace.range[0]) / trace.omitted.step);
    const omitted = (y < OMITTED_HEIGHT + 3 && track?.omitted.get(step)) || 0;
    const gap = trace.gaps.find(({ begin, end }) => begin - near <= time && time <= end + near);
    if (event < 0 && !gap && !omitted) return hideTip();
    showTip(
      pointer,
      event >= 0 && el('strong', {}, trace.names[trace.events.name[event]]),
      ...(event < 0 ? [] : eventFacts(trace, event)),
      omitted > 0 && el('div', {}, `The page leaves out ${plural(omitted, 'short event')} here.`),
      gap ? el('div', {}, gap.text) : null,
    );
  }

  /** @param {MouseEvent} pointer */
  drag(pointer) {
    if (!this.dragged) return;
    const ends = [this.across(this.dragged), this.across(pointer)];
    this.band.hidden &&= Math.abs(pointer.clientX - this.dragged.clientX) <= NEAR_PIXELS;
    this.band.style.left = `${100 * Math.min(...ends)}%`;
    this.band.style.width = `${100 * Math.abs(ends[0] - ends[1])}%`;
    hideTip();
  }

  /** @param {MouseEvent} pointer */
  release(pointer) {
    const [began, moved] = [this.dragged, !this.band.hidden];
    this.dragged = null;
    this.band.hidden = true;
    if (began && moved) {
      const times = [began, pointer].map((end) => this.placeOf(end).time);
      this.store.go(this.zoomedTo([Math.min(...times), Math.max(...times)]));
    } else if (began) {
      const event = this.eventAt(pointer);
      this.store.go({ traced: event < 0 ? '' : this.keyOf(event) });
    }
  }

  /** The change that shows this time, moved to lie within the selected one. @param {Span} wanted */
  zoomedTo([from, to]) {
    const whole = wholeSpan(this.view, this.trace);
    const length = Math.max(SHORTEST_SPAN, to - from);
    if (length >= whole[1] - whole[0]) return { span: '' };
    const start = Math.max(whole[0], Math.min(whole[1] - length, (from + to - length) / 2));
    return { span: formatSpan(this.view.data, [start, start + length]) };
  }

  /** @param {number} event */
  zoomToEvent(event) {
    if (event < 0) return;
    const { trace, scroller } = this;
    const [begin, end] = [trace.events.begin[event], endOf(trace, event)];
    const margin = end > begin ? (end - begin) / 4 : (this.span[1] - this.span[0]) / 20;
    this.store.go({ ...this.zoomedTo([begin - margin, end + margin]), traced: this.keyOf(event) });
    // A thread's track comes after a CPU's.
    for (const { track, y } of [...this.tracks].reverse()) {
      const row = track.rows.find(({ events }) => events.includes(event));
      if (!row) continue;
      scroller.scrollTop = y + row.top - scroller.clientHeight / 2;
      return;
    }
  }

  /** @param {number} factor @param {number} shift @param {number} pivot The last two in widths. */
  move(factor, shift = 0, pivot = 0.5) {
    const [from, to] = this.span;
    const start = from + (to - from) * (shift + pivot * (1 - factor));
    hideTip();
    this.store.adjust(this.zoomedTo([start, start + (to - from) * factor]));
  }

  /** @param {KeyboardEvent} event */
  press(event) {
    /** @type {Record<string, () => void>} */
    const actions = {
      '+': () => this.move(1 / 2),
      '=': () => this.move(1 / 2),
      '-': () => this.move(2),
      ArrowLeft: () => this.move(1, -0.2),
      ArrowRight: () => this.move(1, 0.2),
      Enter: () => this.zoomToEvent(this.chosen),
      Escape: () => this.store.go({ span: '' }),
    };
    if (!(event.key in actions) || event.altKey || event.ctrlKey || event.metaKey) return;
    event.preventDefault();
    actions[event.key]();
  }
}
