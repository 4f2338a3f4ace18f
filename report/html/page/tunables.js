// The kernel's settings, as a tree of the parts of their names.
import { el, span } from './dom.js';
import { plural } from './format.js';
/** @import { Data } from './data.js' */

/**
 * @typedef {[name: string, value: string]} Setting
 *
 * @typedef {object} Tunables
 * @property {Setting[]} settings As they were at the end, by name.
 * @property {string[]} changes A sentence for each change, and each difference from the baseline.
 */

/** It is filled when it is first opened. @param {Node[]} title @param {() => Node[]} below */
function tunableBranch(title, below) {
  const branch = el('details', {}, el('summary', {}, ...title));
  branch.addEventListener('toggle', () => branch.append(...below()), { once: true });
  return branch;
}

/** @param {Setting[]} settings @param {number} depth Of the shared parts. @returns {Node[]} */
function tunableNodes(settings, depth) {
  /** @type {Map<string, Setting[]>} */
  const branches = new Map();
  const leaves = [];
  for (const setting of settings) {
    const [part, ...rest] = setting[0].split('.').slice(depth);
    if (rest.length === 0) {
      const row = { className: 'setting', title: setting[0] };
      leaves.push(el('div', row, span('', part), el('code', {}, setting[1])));
    } else if (!branches.get(part)?.push(setting)) {
      branches.set(part, [setting]);
    }
  }
  const nodes = [...branches].map(([part, below]) =>
    tunableBranch([span('', part), span('muted', ` ${below.length}`)], () =>
      tunableNodes(below, depth + 1),
    ),
  );
  return [...nodes, ...leaves];
}

/** @param {Data} data */
export function tunablesCard({ tunables: { settings, changes } }) {
  const changed = changes.length ? `, ${plural(changes.length, 'change')}` : '';
  const summary = span('muted', plural(settings.length, 'setting') + changed);
  return el(
    'section',
    { id: 'tunables', className: 'card wide', hidden: settings.length === 0 },
    el('div', { className: 'bar' }, el('h2', {}, 'Tunables'), summary),
    el(
      'div',
      { className: 'settings' },
      ...changes.map((sentence) => el('p', {}, sentence)),
      ...tunableNodes(settings, 0),
    ),
  );
}
