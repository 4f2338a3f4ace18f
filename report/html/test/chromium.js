// Drives headless Chromium through its DevTools pipe: no port, and no package.
import { spawn } from 'node:child_process';
import { once } from 'node:events';
import { mkdtempSync, rmSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';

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
  '--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1',
  ...(process.getuid?.() === 0 ? ['--no-sandbox'] : []),
];

/** @import { Driver, Motion, Point } from './browser.js' */

/** @implements {Driver} */
export class Chromium {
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

  /** @param {string} program */
  static async start(program) {
    const browser = new Chromium(program);
    const { targetId } = await browser.send('Target.createTarget', { url: 'about:blank' });
    const attached = await browser.send('Target.attachToTarget', { targetId, flatten: true });
    browser.session = attached.sessionId;
    for (const domain of ['Page', 'Runtime', 'Log', 'Network']) {
      await browser.send(`${domain}.enable`);
    }
    await browser.send('Emulation.setFocusEmulationEnabled', { enabled: true });
    const features = [{ name: 'prefers-color-scheme', value: 'dark' }];
    await browser.send('Emulation.setEmulatedMedia', { features });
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
  resize(width, height) {
    const metrics = { width, height, deviceScaleFactor: 1, mobile: false };
    return this.send('Emulation.setDeviceMetricsOverride', metrics);
  }

  /** @param {string} expression */
  async evaluate(expression) {
    const options = { expression, awaitPromise: true, returnByValue: true };
    const { result, exceptionDetails } = await this.send('Runtime.evaluate', options);
    if (exceptionDetails) throw new Error(exceptionDetails.exception.description);
    return result.value;
  }

  /** @param {string} url */
  navigate(url) {
    return Promise.all([this.expect('Page.loadEventFired'), this.send('Page.navigate', { url })]);
  }

  /** @param {Motion} what @param {Point} point @param {boolean} held */
  mouse(what, point, held) {
    const event = { type: `mouse${what}`, button: held ? 'left' : 'none', clickCount: 1 };
    return this.send('Input.dispatchMouseEvent', { ...event, ...point });
  }

  /** @param {string} key */
  async press(key) {
    const text = key.length === 1 ? key : key === 'Enter' ? '\r' : undefined;
    await this.send('Input.dispatchKeyEvent', { type: 'keyDown', key, text });
    await this.send('Input.dispatchKeyEvent', { type: 'keyUp', key });
  }

  async screenshot() {
    return (await this.send('Page.captureScreenshot')).data;
  }

  async close() {
    this.session = undefined;
    await this.send('Browser.close').catch(() => this.child.kill());
    await this.closed;
    rmSync(this.home, { recursive: true, force: true, maxRetries: 10 });
  }
}
