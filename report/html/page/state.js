// What the reader chose. It lives in the URL's fragment, so links and Back restore the view.
/** @import { Links } from './links.js' */

export const NO_FILTERS = {
  program: '',
  process: -1,
  thread: -1,
  cpu: -1,
  /** "KEY=VALUE". */
  label: '',
  /** "FROM-TO", in seconds from the start. */
  time: '',
  /** The same for the baseline of a comparison. */
  baseTime: '',
  /** What a trace's lanes are zoomed to: see tracks.js. */
  span: '',
};

export const DEFAULT_STATE = {
  event: 0,
  ...NO_FILTERS,
  search: '',
  /** The functions from the flame graph's root down to the zoomed frame, joined by dots. */
  zoom: '',
  inverted: false,
  /** In a comparison, whether the baseline gives the frames their widths. */
  baseWidths: false,
  /** Whether a comparison goes by shares. */
  shares: false,
  processes: false,
  /** Which of lists.js is shown. */
  list: '',
  listSort: '',
  listReversed: false,
  fn: -1,
  /** The chosen event of a trace. */
  traced: '',
  tab: '',
  sort: '',
  reversed: false,
  theme: '',
};

/** @typedef {typeof DEFAULT_STATE} State */

export class Store {
  /** @param {Links} links @param {() => void} show */
  constructor(links, show) {
    this.links = links;
    this.show = show;
    /** The keys that adjust() last changed, while its step is still open. */
    this.adjusting = '';
    const { state, missing } = links.parse(location.hash);
    this.state = state;
    /** What the address names, and this profile lacks. */
    this.missing = missing;
  }

  /** After Back or Forward. */
  restore() {
    Object.assign(this, this.links.parse(location.hash));
    this.endStep();
    this.show();
  }

  /** Shows a change without recording it, as during a drag. @param {Partial<State>} change */
  preview(change) {
    this.state = { ...this.state, ...change };
    this.missing = [];
    this.show();
  }

  /** A step that Back undoes. Says whether it changed anything. @param {Partial<State>} change */
  go(change) {
    this.endStep();
    this.preview(change);
    const fragment = this.links.format(this.state);
    if (fragment === (location.hash || '#')) return false;
    history.pushState(null, '', fragment);
    return true;
  }

  /**
   * A small change, such as a letter typed. Those of one kind in a row are one step.
   * @param {Partial<State>} change
   */
  adjust(change) {
    const keys = Object.keys(change).join();
    if (keys === this.adjusting) {
      this.preview(change);
      history.replaceState(null, '', this.links.format(this.state));
    } else if (this.go(change)) {
      this.adjusting = keys;
    }
  }

  endStep() {
    this.adjusting = '';
  }
}

/**
 * The steps [from, to) that a time selection covers; all of them if it is empty or makes no sense.
 * @param {string} text @param {{stepMs: number, steps: number}} side @returns {[number, number]}
 */
export function parseSteps(text, { stepMs, steps }) {
  const [from, to] = text.split('-').map((seconds) => Math.round((+seconds * 1000) / stepMs));
  return from < to && from < steps ? [from, Math.min(to, steps)] : [0, steps];
}

/** @param {number} from @param {number} to @param {{stepMs: number}} side */
export function formatSteps(from, to, { stepMs }) {
  return `${(from * stepMs) / 1000}-${(to * stepMs) / 1000}`;
}
