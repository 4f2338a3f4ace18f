// What was profiled, and how far to trust it.
import { mainSide } from './data.js';
import { byId, el, fill, span, swatch } from './dom.js';
import { plural } from './format.js';
/** @import { Data, Side } from './data.js' */

/** @param {Side} side @param {boolean} titled */
function qualitySection({ label, facts, quality }, titled) {
  const measures = quality.measures.map(({ label: name, value }) =>
    el('div', {}, el('dt', { className: 'muted' }, name), el('dd', {}, value)),
  );
  const findings = quality.findings.map(({ text, remedy }) =>
    el('li', {}, text, remedy && el('div', { className: 'muted' }, `Remedy: ${remedy}`)),
  );
  return el(
    'section',
    {},
    titled && el('h3', {}, label),
    el('p', { className: 'muted' }, facts.join(' · ')),
    el('dl', { className: 'measures' }, ...measures),
    el('ul', {}, ...findings),
  );
}

/** @param {string} name The id of a button; its dialog's is NAME-dialog. */
function connectDialog(name) {
  const dialog = /** @type {HTMLDialogElement} */ (byId(`${name}-dialog`));
  byId(name).onclick = () => dialog.showModal();
  dialog.onclick = (event) => event.target === dialog && dialog.close();
}

/** @param {Data} data */
export function renderHeader(data) {
  document.title = `${data.title} · oprof`;
  byId('title').textContent = byId('title').title = data.title;
  byId('facts').textContent = mainSide(data).facts.join(' · ');
  byId('version').textContent = `Written by oprof ${data.version}.`;

  const good = data.sides.every(({ quality }) => quality.good);
  const notes = data.sides.flatMap(({ quality }) => quality.findings).length;
  fill(
    byId('quality'),
    swatch(good ? 'good' : 'warning'),
    good ? 'Good quality' : 'Check quality',
    notes > 0 && span('muted', plural(notes, 'note')),
  );
  const sections = data.sides.map((side) => qualitySection(side, data.sides.length > 1));
  fill(byId('quality-body'), ...sections);
  connectDialog('quality');
  connectDialog('help');

  byId('sources').hidden = data.sources.length === 0;
  fill(
    byId('sources'),
    el('summary', {}, `This page holds lines of ${plural(data.sources.length, 'source file')}`),
    el('ul', {}, ...data.sources.map((path) => el('li', {}, path))),
  );

  const damage = [...new Set(data.sides.flatMap((side) => side.damage))];
  byId('damage').hidden = damage.length === 0;
  const files = damage.map((text) => el('div', {}, text));
  fill(byId('damage'), el('strong', {}, 'This profile is incomplete.'), ...files);

  const failures = data.sides.flatMap((side) =>
    side.failures.map((text) => el('div', {}, data.sides.length > 1 && `${side.label}: `, text)),
  );
  byId('failures').hidden = failures.length === 0;
  fill(byId('failures'), el('strong', {}, 'Not everything ended well.'), ...failures);

  byId('pruning').hidden = data.pruning.length === 0;
  fill(byId('pruning'), el('strong', {}, 'Pruned to stay small. '), data.pruning.join(' '));
}
