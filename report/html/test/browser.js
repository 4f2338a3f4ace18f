// Uses a page in the Firefox that $FIREFOX names, or else in $CHROMIUM or chromium.
import { pathToFileURL } from 'node:url';
import { Chromium } from './chromium.js';
import { Firefox } from './firefox.js';

/**
 * @typedef {{x: number, y: number}} Point
 * @typedef {'Moved' | 'Pressed' | 'Released'} Motion
 *
 * @typedef {object} Driver Its system prefers dark colours.
 * @property {(width: number, height: number) => Promise<unknown>} resize
 * @property {(expression: string) => Promise<any>} evaluate
 * @property {(url: string) => Promise<unknown>} navigate
 * @property {(what: Motion, point: Point, held: boolean) => Promise<unknown>} mouse
 * @property {(key: string) => Promise<unknown>} press
 * @property {() => Promise<string>} screenshot A PNG in base 64.
 * @property {() => Promise<void>} close
 * @property {string[]} complaints
 * @property {string[]} [requests] If it can tell.
 */

export class Browser {
  /** @param {Driver} driver */
  constructor(driver) {
    this.driver = driver;
  }

  static async start() {
    const { FIREFOX, CHROMIUM = 'chromium' } = process.env;
    const driver = await (FIREFOX ? Firefox.start(FIREFOX) : Chromium.start(CHROMIUM));
    await driver.resize(1360, 1100);
    return new Browser(driver);
  }

  /**
   * Runs a function in the page.
   * @template {any[]} Arguments @template Result
   * @param {(...values: Arguments) => Result} body @param {Arguments} values
   * @returns {Promise<Awaited<Result>>}
   */
  run(body, ...values) {
    return this.driver.evaluate(`(${body})(...${JSON.stringify(values)})`);
  }

  /** Loads a report afresh, and waits until it is drawn. @param {string} file */
  async open(file, fragment = '') {
    await this.driver.navigate('about:blank');
    await this.driver.navigate(`${pathToFileURL(file)}#${fragment}`);
    await this.run(async () => {
      for (let note; (note = document.getElementById('loading')); ) {
        if (note.innerText.includes('cannot')) throw new Error(note.innerText);
        await new Promise((resolve) => setTimeout(resolve, 5));
      }
    });
    await this.settle();
  }

  async settle() {
    await this.run(() => new Promise((drawn) => requestAnimationFrame(() => setTimeout(drawn))));
  }

  /** Of each element that matches. @param {string} selector */
  texts(selector) {
    return this.run(
      (wanted) => [...document.querySelectorAll(wanted)].map((found) => found.textContent ?? ''),
      selector,
    );
  }

  /** @param {string} selector */
  async text(selector) {
    return (await this.texts(selector)).join('|');
  }

  /** The first element that matches and holds the text. @param {string} selector */
  box(selector, text = '') {
    return this.run(
      (wanted, content) => {
        const all = [...document.querySelectorAll(wanted)];
        const element = all.find((found) => found.textContent?.includes(content));
        if (!element) throw new Error(`no ${wanted} holds "${content}"`);
        element.scrollIntoView({ block: 'nearest' });
        const { x, y, width, height } = element.getBoundingClientRect();
        return { x, y, width, height };
      },
      selector,
      text,
    );
  }

  /** @param {Motion} what @param {Point} point */
  mouse(what, point, held = what !== 'Moved') {
    return this.driver.mouse(what, point, held);
  }

  /** @param {Point} from @param {Point} to */
  async drag(from, to) {
    await this.mouse('Pressed', from);
    if (from !== to) await this.mouse('Moved', to, true);
    await this.mouse('Released', to);
  }

  /** @param {Point} point */
  clickAt(point) {
    return this.drag(point, point);
  }

  /** @param {string} selector */
  async click(selector, text = '') {
    const { x, y, width, height } = await this.box(selector, text);
    await this.clickAt({ x: x + width / 2, y: y + height / 2 });
  }

  /** @param {...string} keys Characters, or names such as "ArrowDown". */
  async press(...keys) {
    for (const key of keys) await this.driver.press(key);
  }

  async back() {
    await this.run(
      () => new Promise((done) => (addEventListener('popstate', () => done(0)), history.back())),
    );
  }

  /** Picks the option that starts with the text. @param {string} id @param {string} text */
  choose(id, text) {
    return this.run(
      (menuId, start) => {
        const menu = /** @type {HTMLSelectElement} */ (document.getElementById(menuId));
        menu.selectedIndex = [...menu.options].findIndex((option) => option.text.startsWith(start));
        if (menu.selectedIndex < 0) throw new Error(`#${menuId} does not offer ${start}`);
        menu.dispatchEvent(new Event('change'));
      },
      id,
      text,
    );
  }

  async screenshot() {
    await this.settle();
    return Buffer.from(await this.driver.screenshot(), 'base64');
  }

  close() {
    return this.driver.close();
  }
}
