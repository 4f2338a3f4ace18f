// opserve's page: it loads what the address names, and loads more detail as the reader zooms.
import { decodeData } from '../page/data.js';
import { byId, el, fill, hideTip } from '../page/dom.js';
import { explore } from '../page/explore.js';
import { parseSteps } from '../page/state.js';
import { shownSpan } from '../page/tracks.js';
import { Asker } from './ask.js';
import { Breakdown } from './breakdown.js';
import { Toolbar } from './toolbar.js';
import { Words, rangeWords } from './words.js';
/** @import { Data, Side } from '../page/data.js' */
/** @import { Store } from '../page/state.js' */
/** @import { View } from '../page/view.js' */
/** @import { Address } from './toolbar.js' */

const FINEST_STEP_MS = 100;
const FOLLOW_MS = 10e3;

/** Each side's selected time, if any, in ms from its start. @param {View} view */
function selections(view) {
  const { data, state } = view;
  return data.sides.map((side, at) => {
    let [from, to] = parseSteps(at < data.sides.length - 1 ? state.baseTime : state.time, side);
    if (state.span && data.trace?.omitted.count) {
      const steps = shownSpan(view, data.trace).map((ns) => ns / 1e6 / side.stepMs);
      [from, to] = [Math.floor(steps[0]), Math.ceil(steps[1])];
    }
    return to - from < side.steps ? [from * side.stepMs, to * side.stepMs] : null;
  });
}

/** Whether a shorter time would come with more detail. @param {Data} data */
function isCoarse({ sides, pruning, trace }) {
  if (pruning.length > 0 || trace?.omitted.count) return true;
  return sides.some(({ stepMs }) => stepMs > FINEST_STEP_MS);
}

export class LivePage {
  /** @param {string} usualBreakdown */
  constructor(usualBreakdown) {
    this.usualBreakdown = usualBreakdown || 'none';
    this.blank = byId('app').cloneNode(true);
    this.asker = new Asker('page');
    /** @type {{view: View, words: string} | null} */
    this.shown = null;
    /** @type {Store | null} */
    this.store = null;
    this.followTimer = 0;
    this.toolbar = new Toolbar({
      go: (change) => this.go(change),
      zoomIn: () => this.zoomIn(),
      zoomOut: () => this.zoomOut(),
      compare: () => this.compare(),
    });
    this.breakdown = new Breakdown((words) => this.go({ q: String(words) }));
    this.problem = el('p', { id: 'problem', className: 'banner', role: 'alert', hidden: true });
    document.body.prepend(this.toolbar.element, this.problem);

    addEventListener('popstate', () => this.show());
    this.zoomAfterPointing();
    // The token has become a cookie, and is to stay out of links and bookmarks.
    history.replaceState(null, '', this.format(this.address) + location.hash);
    this.show();
  }

  /** @returns {Address} */
  get address() {
    const given = new URLSearchParams(location.search);
    const by = given.get('by') || this.usualBreakdown;
    return { q: given.getAll('q').join(' '), by, follow: given.get('follow') === '1' };
  }

  /** @param {Address} address */
  format({ q, by, follow }) {
    const fields = { q, by: by === this.usualBreakdown ? '' : by, follow: follow ? '1' : '' };
    const query = String(new URLSearchParams(Object.entries(fields).filter(([, text]) => text)));
    return `${location.pathname}${query && '?'}${query.replaceAll('%3A', ':')}`;
  }

  /** @param {Partial<Address>} change */
  go(change, replace = false) {
    const fragment = new URLSearchParams(location.hash.slice(1));
    // These count from the start of what is loaded.
    if ('q' in change) for (const key of ['time', 'baseTime']) fragment.delete(key);
    const hash = String(fragment) && `#${fragment}`;
    const url = new URL(this.format({ ...this.address, ...change }) + hash, location.href);
    history[replace || url.href === location.href ? 'replaceState' : 'pushState'](null, '', url);
    this.show('q' in change);
  }

  show(reload = false) {
    const { address, shown } = this;
    this.toolbar.show(address);
    if (reload || address.q !== shown?.words) return void this.load();
    this.asker.cancel();
    this.settle();
    this.store?.restore();
  }

  async load() {
    const words = this.address.q;
    clearTimeout(this.followTimer);
    document.body.ariaBusy = 'true';
    byId('app').inert = words !== this.shown?.words;
    try {
      const data = await this.asker.ask(words, decodeData);
      if (!data) return;
      const { scrollX, scrollY } = window;
      hideTip();
      byId('app').replaceWith(this.blank.cloneNode(true));
      this.problem.hidden = true;
      this.toolbar.offer(data.hostLabels.map((key) => `label:${key}`));
      this.store = explore(data, (view) => this.update(view, words));
      scrollTo(scrollX, scrollY);
    } catch (error) {
      // Numbers must not stay under words that they do not answer.
      this.shown = null;
      byId('app').hidden = true;
      fill(this.problem, /** @type {Error} */ (error).message).hidden = false;
      this.toolbar.zoomIn.disabled = this.toolbar.zoomOut.disabled = true;
    }
    byId('loading')?.remove();
    this.settle();
  }

  settle() {
    document.body.ariaBusy = 'false';
    byId('app').inert = false;
    clearTimeout(this.followTimer);
    if (!this.address.follow) return;
    this.followTimer = window.setTimeout(() => {
      const selected = this.shown && selections(this.shown.view).some(Boolean);
      const inUse = document.querySelector('#app :is(input, select):focus, #app :active, [open]');
      if (document.hidden || selected || inUse) this.settle();
      else this.load();
    }, FOLLOW_MS);
  }

  /** @param {View} view @param {string} words */
  update(view, words) {
    if (byId('app').hidden) return;
    const { by } = this.address;
    this.shown = { view, words };
    this.toolbar.zoomIn.disabled = !selections(view).some(Boolean);
    this.toolbar.zoomOut.disabled = false;
    this.breakdown.render(view, words, by === 'none' ? '' : by);
  }

  /** A time that was dragged over or chosen from a list is loaded, in place of that step. */
  zoomAfterPointing() {
    const selected = () => String(this.shown && selections(this.shown.view));
    /** @type {string | null} */
    let before = null;
    addEventListener('pointerdown', () => (before = selected()), { capture: true });
    const zoom = () => {
      if (before === null || before === selected() || !this.shown) return;
      before = null;
      if (isCoarse(this.shown.view.data)) this.zoomIn(true);
    };
    addEventListener('pointerup', zoom);
    addEventListener('click', () => (zoom(), (before = null)));
  }

  /** @param {(side: Side, at: number, words: Words) => number[] | null} rangeOf From its start. */
  loadRanges(rangeOf, replace = false) {
    if (!this.shown) return;
    const words = new Words(this.shown.words);
    const { sides } = this.shown.view.data;
    const ranges = sides.map((side, at) => rangeOf(side, at, words));
    ranges.forEach((range, at) => {
      if (range) words.setTime(rangeWords(sides[at], range[0], range[1]), at);
    });
    if (ranges.some(Boolean)) this.go({ q: String(words) }, replace);
  }

  zoomIn(replace = false) {
    const selected = this.shown ? selections(this.shown.view) : [];
    this.loadRanges((_, at) => selected[at], replace);
  }

  zoomOut() {
    this.loadRanges(({ startMs, steps, stepMs }, at, words) => {
      // What was asked for may reach beyond what was recorded.
      const [since, until] = words.range(at).map((time) => time - startMs);
      const [from, to] = [since || 0, until || steps * stepMs];
      return [Math.max(-startMs, from - 2 * (to - from)), to + 2 * (to - from)];
    });
  }

  /** Both sides start as all that is shown, or the baseline as the selected time. */
  compare() {
    const words = new Words(this.address.q);
    if (words.sides.length > 0) return this.go({ q: String(words.endComparison()) });
    if (!this.shown) return;
    const [side] = this.shown.view.data.sides;
    const all = [0, side.steps * side.stepMs];
    words.setTime([]).sides = [selections(this.shown.view)[0] ?? all, all].map(([from, to]) =>
      rangeWords(side, from, to),
    );
    this.go({ q: String(words) });
  }
}
