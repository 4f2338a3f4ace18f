// The bar that says what to load: opreport's words, and buttons that edit them.
import { Choice, el, span } from '../page/dom.js';
import { Words } from './words.js';

const RECENT = ['15m', '1h', '1d', '7d', '30d'];
const BREAKDOWNS = ['host', 'cgroup', 'comm', 'label:container', 'label:pod'];

/**
 * @typedef {object} Address What the URL's query holds. Its fragment is state.js's.
 * @property {string} q opreport's words.
 * @property {string} by The breakdown's key; "none" for none.
 * @property {boolean} follow
 *
 * @typedef {object} Commands
 * @property {(change: Partial<Address>) => void} go
 * @property {() => void} zoomIn
 * @property {() => void} zoomOut
 * @property {() => void} compare
 */

export class Toolbar {
  /** @param {Commands} commands */
  constructor({ go, zoomIn, zoomOut, compare }) {
    this.words = Object.assign(document.createElement('input'), {
      id: 'words',
      ariaLabel: 'What to load',
      placeholder: 'What to load, as for opreport: since:1h host:web-1, or { A } { B }',
      spellcheck: false,
      autocomplete: 'off',
    });
    this.recent = new Choice('Time', [...RECENT, 'All'], (at) => {
      const time = at < RECENT.length ? [`since:${RECENT[at]}`] : [];
      go({ q: String(new Words(this.words.value).setTime(time)) });
    });
    /** @type {(id: string, text: string, title: string, run: () => void) => HTMLButtonElement} */
    const button = (id, text, title, onclick) => el('button', { id, title, onclick }, text);
    this.zoomIn = button('zoom-in', 'Zoom in', 'Load the selected time', zoomIn);
    this.zoomOut = button('zoom-out', 'Zoom out', 'Load five times as long', zoomOut);
    this.compare = button('compare', 'Compare', 'Choose a time on each of two timelines', compare);
    this.follow = button('follow', 'Follow', 'Keep loading what is new', () =>
      go({ follow: this.follow.ariaPressed !== 'true' }),
    );
    this.by = Object.assign(document.createElement('select'), { id: 'by' });
    this.by.onchange = () => go({ by: this.by.value });
    this.offer(['none', ...BREAKDOWNS]);

    const form = el('form', {}, this.words, el('button', { id: 'load' }, 'Load'));
    form.onsubmit = (submit) => (submit.preventDefault(), go({ q: this.words.value.trim() }));
    this.element = el(
      'div',
      { id: 'toolbar', className: 'row', role: 'search' },
      form,
      this.recent.element,
      el('div', { className: 'choice' }, this.zoomIn, this.zoomOut),
      this.compare,
      el('label', { className: 'menu' }, span('muted', 'By'), this.by),
      this.follow,
    );
  }

  /** Adds to the breakdowns. @param {string[]} keys */
  offer(keys) {
    const known = new Set([...this.by.options].map(({ value }) => value));
    for (const key of new Set(keys)) if (!known.has(key)) this.by.append(new Option(key, key));
  }

  /** @param {Address} address */
  show({ q, by, follow }) {
    const { common, sides } = new Words(q);
    this.words.value = q;
    this.recent.show(RECENT.findIndex((time) => common.includes(`since:${time}`)));
    this.compare.ariaPressed = String(sides.length > 0);
    this.follow.ariaPressed = String(follow);
    this.offer([by]);
    this.by.value = by;
  }
}
