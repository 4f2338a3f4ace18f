// What can be seen and read, in a small window too.
import assert from 'node:assert/strict';
import { abridge } from '../../page/names.js';
import { browser, page } from '../reader.js';
import { real, writePage } from '../support.js';

/** The characters of each such element that are in view. @param {string} selector */
function visibleTexts(selector) {
  return browser.run((wanted) => {
    const range = new Range();
    const shown = (/** @type {Element} */ part, /** @type {Element} */ whole) => {
      const right = Math.min(...[part, whole].map((box) => box.getBoundingClientRect().right));
      const text = part.firstChild;
      return [...(text?.textContent ?? '')].filter((_, at) => {
        range.setStart(/** @type {Node} */ (text), at);
        range.setEnd(/** @type {Node} */ (text), at + 1);
        return range.getBoundingClientRect().right <= right + 0.5;
      });
    };
    return [...document.querySelectorAll(wanted)].map((name) =>
      [...name.children].flatMap((part) => shown(part, name)).join(''),
    );
  }, selector);
}

/** The least of any text in the document, as WCAG measures it, and that text. */
function worstContrast() {
  return browser.run(() => {
    const pen = /** @type {OffscreenCanvasRenderingContext2D} */ (
      new OffscreenCanvas(1, 1).getContext('2d', { willReadFrequently: true })
    );
    const paint = (/** @type {string} */ colour) => {
      pen.fillStyle = colour;
      pen.fillRect(0, 0, 1, 1);
    };
    const luminance = () => {
      const [r, g, b] = [...pen.getImageData(0, 0, 1, 1).data].map((byte) =>
        byte <= 10 ? byte / 3294 : ((byte / 255 + 0.055) / 1.055) ** 2.4,
      );
      return 0.2126 * r + 0.7152 * g + 0.0722 * b + 0.05;
    };
    const paintBehind = (/** @type {Element} */ element) => {
      if (element.parentElement) paintBehind(element.parentElement);
      paint(getComputedStyle(element).backgroundColor);
    };
    const texts = [...document.querySelectorAll('#app *')].filter(
      (one) => one.firstChild instanceof Text && one.getClientRects().length > 0,
    );
    const ratios = texts.map((element) => {
      paintBehind(element);
      const behind = luminance();
      paint(getComputedStyle(element).color);
      const ratio = behind / luminance();
      return { ratio: Math.max(ratio, 1 / ratio), text: element.textContent };
    });
    return ratios.sort((a, b) => a.ratio - b.ratio)[0];
  });
}

export const layout = {
  async 'at 1024 by 700 names can be told apart, and the readout is on screen'() {
    await browser.driver.resize(1024, 700);
    try {
      for (const words of ['session:crowd', '{ session:crowd } { session:crowd }']) {
        await browser.open(writePage('small', words), 'processes=1&search=Handler');
        const names = await visibleTexts('#functions .abridged');
        assert.equal(new Set(names).size, 60);
        assert.ok(names.every((name) => name.length > 45), names[0]);
        await browser.press('f', 'ArrowDown', 'ArrowDown', 'ArrowDown');
        const [readout] = await visibleTexts('#flame-status .abridged');
        assert.match(readout, /RequestHandler.*handle_\d+/);
        const fits = await browser.run(() =>
          [...document.querySelectorAll('#flame-status .number, #matched, #next-match')]
            .map((figure) => figure.getBoundingClientRect())
            .every((box) => box.top >= 0 && box.bottom <= innerHeight && box.right <= innerWidth),
        );
        assert.ok(fits);
      }
    } finally {
      await browser.driver.resize(1360, 1100);
    }
  },

  async 'a frame that is too narrow for its name keeps the function'() {
    const scope = 'acme::storage::Engine<std::string>';
    const flush = `${scope}::flush(int) const`;
    assert.equal(abridge(flush, 42), 'acme::storage::Engine<…>::flush(…) const');
    assert.equal(abridge(flush, 30), 'acme::storage::Engine::flush');
    assert.equal(abridge(flush, 16), 'acme…ngine::flush');
    assert.equal(abridge(`${scope}::put<std::pair<int, int> >(int)`, 8), 'ac…e::put');
    assert.equal(abridge(`${scope}::operator<(int)`, 16), 'acme…erator<(int)');
    assert.equal(abridge('net/http.(*conn).serve', 12), 'net…nn).serve');
  },

  async 'all text has a contrast of 4.5 to 1, in both themes'() {
    const files = [page, writePage('compared', '{ session:before } { }')];
    for (const file of real ? [...files, writePage('real', '', real)] : files) {
      await browser.open(file, 'tab=source&processes=1&time=0-0.2');
      for (const theme of ['dark', 'light']) {
        const { ratio, text } = await worstContrast();
        assert.ok(ratio >= 4.5, `${ratio} for "${text}" in ${theme}`);
        await browser.press('d');
      }
    }
  },

  async 'a process tree of 20 programs scrolls, says so, and lines up with the load'() {
    await browser.open(writePage('crowd', 'session:crowd'), 'processes=1');
    assert.match(await browser.text('.timeline .note:not([hidden])'), /^20 lanes/);
    const [load, lanes] = [await browser.box('.load canvas'), await browser.box('.lanes canvas')];
    assert.deepEqual([lanes.x, lanes.width], [load.x, load.width]);
    const style = await browser.run(() => {
      const [box] = document.querySelectorAll('.lanes');
      return [getComputedStyle(box).overflowY, getComputedStyle(box).scrollbarWidth];
    });
    assert.deepEqual(style, ['auto', 'thin']);
    await browser.click('.lanes .lane:last-child');
    assert.equal(await browser.text('#process :checked'), 'tool0 1000');
  },
};
