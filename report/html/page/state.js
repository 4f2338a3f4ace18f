// What the reader chose. It lives in the URL's fragment, so links and Back restore the view.

const DEFAULT_STATE = {
  event: 0,
  program: '',
  process: -1,
  thread: -1,
  cpu: -1,
  /** "FROM-TO", in seconds from the start. */
  time: '',
  /** The same for the baseline of a comparison. */
  baseTime: '',
  search: '',
  /** The functions from the flame graph's root down to the zoomed frame, joined by dots. */
  zoom: '',
  inverted: false,
  /** In a comparison, whether the baseline gives the frames their widths. */
  baseWidths: false,
  processes: false,
  fn: -1,
  tab: '',
  sort: '',
  reversed: false,
  theme: '',
};

/** @typedef {typeof DEFAULT_STATE} State */

export const NO_FILTERS = { program: '', process: -1, thread: -1, cpu: -1, time: '', baseTime: '' };

/** @param {string} fragment @returns {State} */
function parseFragment(fragment) {
  const given = new URLSearchParams(fragment.replace(/^#/, ''));
  const entries = Object.entries(DEFAULT_STATE).map(([key, fallback]) => {
    const text = given.get(key);
    if (text === null) return [key, fallback];
    if (typeof fallback === 'number') return [key, /^\d+$/.test(text) ? Number(text) : fallback];
    return [key, typeof fallback === 'boolean' ? text === '1' : text];
  });
  return Object.fromEntries(entries);
}

/** @param {State} state */
function formatFragment(state) {
  const changed = Object.entries(state)
    .filter(([key, value]) => value !== DEFAULT_STATE[/** @type {keyof State} */ (key)])
    .map(([key, value]) => [key, value === true ? '1' : String(value)]);
  return `#${new URLSearchParams(changed)}`;
}

export class Store {
  /** @param {(state: State) => void} show */
  constructor(show) {
    this.show = show;
    this.state = parseFragment(location.hash);
    addEventListener('popstate', () => this.preview(parseFragment(location.hash)));
  }

  /** Shows a change without recording it, as during a drag. @param {Partial<State>} change */
  preview(change) {
    this.state = { ...this.state, ...change };
    this.show(this.state);
  }

  /** A step that Back undoes. @param {Partial<State>} change */
  go(change) {
    this.preview(change);
    const fragment = formatFragment(this.state);
    if (fragment !== (location.hash || '#')) history.pushState(null, '', fragment);
  }

  /** A step too small for the history, such as a letter typed. @param {Partial<State>} change */
  adjust(change) {
    this.preview(change);
    history.replaceState(null, '', formatFragment(this.state));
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
