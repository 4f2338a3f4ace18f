// The browser that the checks share, and ways to read the page in it.
import assert from 'node:assert/strict';
import { Browser } from './browser.js';
import { jsonRows, known, opreport, writePage } from './support.js';

const FRAME_HEIGHT = 20;
export const browser = await Browser.start();
export const page = writePage('known');

/** Where the rate varied, text reports scale the samples that JSON gives. @param {string} words */
export function reportRows(words, session = known) {
  const rows = jsonRows(`-l --merge=all ${words}`, session);
  const total = rows.reduce((sum, row) => sum + row.samples, 0);
  return rows.map(({ symbol, percent }) => {
    return { symbol, percent, samples: Math.round((percent * total) / 100) };
  });
}

export const count = (/** @type {number} */ samples) => samples.toLocaleString('en-US');

/** The share and the samples of the stacks that match, by opreport. @param {RegExp} pattern */
export function foldedShare(pattern) {
  const lines = opreport('--format=folded event:TIMER').trim().split('\n');
  const sum = (/** @type {string[]} */ some) =>
    some.reduce((total, line) => total + Number(line.split(' ').pop()), 0);
  const samples = sum(lines.filter((line) => pattern.test(line)));
  return [`${((100 * samples) / sum(lines)).toFixed(2)}%`, count(samples)];
}

export const tableRows = (table = '#functions') =>
  browser.run(
    (id) =>
      [...document.querySelectorAll(`${id} tbody tr`)].map((row) =>
        [...row.children].map((cell) => cell.textContent ?? ''),
      ),
    table,
  );

/** Every function has opreport's share and samples. @param {string} words */
export async function expectTable(words, session = known) {
  const shown = (await tableRows()).filter((row) => row[1] !== '0');
  const expected = reportRows(words, session);
  assert.deepEqual(
    shown.map(([share, samples]) => `${share} ${samples}`),
    expected.map((row) => `${row.percent.toFixed(2)}% ${count(row.samples)}`),
  );
  assert.equal(shown[0].at(-2), expected[0].symbol);
}

/** @param {number} depth @param {number} across From 0 to 1. */
export async function framePoint(depth, across) {
  const { x, y, width } = await browser.box('#flame canvas');
  return { x: x + width * across, y: y + (depth + 0.5) * FRAME_HEIGHT };
}

/** @param {number} depth @param {number} across */
export async function frameTip(depth, across) {
  await browser.mouse('Moved', await framePoint(depth, across));
  return browser.text('#tip:not([hidden])');
}

/** @param {number} depth @param {number} across */
export function frameColour(depth, across) {
  return browser.run(
    (y, fraction) => {
      const canvas = /** @type {HTMLCanvasElement} */ (document.querySelector('#flame canvas'));
      const copy = new OffscreenCanvas(1, 1).getContext('2d');
      copy?.drawImage(canvas, -Math.round(canvas.width * fraction), -y);
      return [...(copy?.getImageData(0, 0, 1, 1).data ?? [])];
    },
    depth * FRAME_HEIGHT + 2,
    across,
  );
}

export const fragment = () => browser.run(() => location.hash.slice(1));

/** The text of the control that has the focus, after its id or its class. */
export const focused = () =>
  browser.run(() => {
    const { id, className, tagName, textContent } = document.activeElement ?? document.body;
    return `${id || className || tagName}: ${textContent}`;
  });

/** @param {string} selector */
export async function tabTo(selector) {
  for (let tabs = 0; !(await browser.texts(`${selector}:focus`)).length; tabs++) {
    assert.ok(tabs < 40, `Tab never reaches ${selector}`);
    await browser.press('Tab');
  }
}
