// Drives headless Chromium through its DevTools pipe: no port, and no package.
import { spawn } from 'node:child_process';
import { once } from 'node:events';
import { mkdtempSync, rmSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { pathToFileURL } from 'node:url';

const FLAGS = [
  '--headless',
  '--remote-debugging-pipe',
  '--no-first-run',
  '--disable-gpu',
  '--disable-quic',
  '--disable-sync',
  '--disable-background-networking',
  '--disable-component-update',
  '--disable-dev-shm-usage',
  '--host-resolver-rules=MAP * ~NOTFOUND',
  ...(process.getuid?.() === 0 ? ['--no-sandbox'] : []),
];

/** @typedef {{x: number, y: number}} Point */

export class Browser {
  /** @param {string} program */
  constructor(program) {
    this.home = mkdtempSync(join(tmpdir(), 'oprof-browser-'));
    this.child = spawn(program, [...FLAGS, `--user-data-dir=${this.home}`, 'about:blank'], {
      stdio: ['ignore', 'ignore', 'ignore', 'pipe', 'pipe'],
      env: { ...process.env, HOME: this.home },
    });
    this.closed = once(this.child, 'close');
    this.lastId = 0;
    /** @type {string | undefined} */
    this.session = undefined;
    /** @type {Map<number | string, (message: any) => void>} By a call's id or an event's name. */
    this.waiting = new Map();
    /** @type {string[]} Whatever reached the console, and uncaught exceptions. */
    this.complaints = [];
    /** @type {string[]} */
    this.requests = [];

    let unread = '';
    const replies = /** @type {import('node:stream').Readable} */ (this.child.stdio[4]);
    replies.setEncoding('utf8').on('data', (text) => {
      const messages = (unread + text).split('\0');
      unread = messages.pop() ?? '';
      for (const message of messages) this.receive(JSON.parse(message));
    });
  }

  /** @param {string} [program] */
  static async start(program = process.env.CHROMIUM ?? 'chromium') {
    const browser = new Browser(program);
    const { targetId } = await browser.send('Target.createTarget', { url: 'about:blank' });
    const attached = await browser.send('Target.attachToTarget', { targetId, flatten: true });
    browser.session = attached.sessionId;
    for (const domain of ['Page', 'Runtime', 'Log', 'Network']) {
      await browser.send(`${domain}.enable`);
    }
    await browser.send('Emulation.setFocusEmulationEnabled', { enabled: true });
    await browser.resize(1360, 1100);
    return browser;
  }

  /** @param {any} message */
  receive(message) {
    const { id, method, params } = message;
    this.waiting.get(id ?? method)?.(message);
    this.waiting.delete(id ?? method);
    if (method === 'Network.requestWillBeSent') this.requests.push(params.request.url);
    if (/^(Log.entryAdded|Runtime.(consoleAPICalled|exceptionThrown))$/.test(method)) {
      this.complaints.push(JSON.stringify(params));
    }
  }

  /** @param {number | string} key @returns {Promise<any>} */
  async expect(key) {
    const message = await Promise.race([
      new Promise((resolve) => this.waiting.set(key, resolve)),
      this.closed.then(() => ({ error: { message: 'the browser has exited' } })),
    ]);
    if (message.error) throw new Error(message.error.message);
    return message.result;
  }

  /** @param {string} method @param {object} [params] */
  send(method, params = {}) {
    const call = { id: ++this.lastId, method, params, sessionId: this.session };
    const calls = /** @type {import('node:stream').Writable} */ (this.child.stdio[3]);
    calls.write(`${JSON.stringify(call)}\0`);
    return this.expect(call.id);
  }

  /** @param {number} width @param {number} height */
  resize(width, height, deviceScaleFactor = 1) {
    const metrics = { width, height, deviceScaleFactor, mobile: false };
    return this.send('Emulation.setDeviceMetricsOverride', metrics);
  }

  /**
   * Runs a function in the page.
   * @template {any[]} Arguments @template Result
   * @param {(...values: Arguments) => Result} body @param {Arguments} values
   * @returns {Promise<Awaited<Result>>}
   */
  async run(body, ...values) {
    const expression = `(${body})(...${JSON.stringify(values)})`;
    const options = { expression, awaitPromise: true, returnByValue: true };
    const { result, exceptionDetails } = await this.send('Runtime.evaluate', options);
    if (exceptionDetails) throw new Error(result.description);
    return result.value;
  }

  /** Loads a report afresh, and waits until it is drawn. @param {string} file */
  async open(file, fragment = '') {
    for (const url of ['about:blank', `${pathToFileURL(file)}#${fragment}`]) {
      await Promise.all([this.expect('Page.loadEventFired'), this.send('Page.navigate', { url })]);
    }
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

  /** @param {'Moved' | 'Pressed' | 'Released'} what @param {Point} point */
  mouse(what, point, held = what !== 'Moved') {
    const event = { type: `mouse${what}`, button: held ? 'left' : 'none', clickCount: 1 };
    return this.send('Input.dispatchMouseEvent', { ...event, ...point });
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
    for (const key of keys) {
      const text = key.length === 1 ? key : undefined;
      await this.send('Input.dispatchKeyEvent', { type: 'keyDown', key, text });
      await this.send('Input.dispatchKeyEvent', { type: 'keyUp', key });
    }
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
    return Buffer.from((await this.send('Page.captureScreenshot')).data, 'base64');
  }

  async close() {
    this.session = undefined;
    await this.send('Browser.close').catch(() => this.child.kill());
    await this.closed;
    rmSync(this.home, { recursive: true, force: true, maxRetries: 10 });
  }
}
