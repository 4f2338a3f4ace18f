// Drives headless Firefox through Marionette, its own protocol, on a port of the loopback.
import { spawn } from 'node:child_process';
import { once } from 'node:events';
import { existsSync, mkdtempSync, readFileSync, rmSync, writeFileSync } from 'node:fs';
import { connect } from 'node:net';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { setTimeout as sleep } from 'node:timers/promises';
/** @import { Driver, Motion, Point } from './browser.js' */

const PREFERENCES = {
  'marionette.port': 0,
  'network.dns.disabled': true,
  'network.proxy.type': 0,
  'network.captive-portal-service.enabled': false,
  'network.connectivity-service.enabled': false,
  'browser.startup.page': 0,
  'browser.newtabpage.enabled': false,
  'dom.ipc.processPrelaunch.enabled': false,
  'fission.autostart': false,
  'layout.css.prefers-color-scheme.content-override': 0, // Dark.
};

/** WebDriver's characters for them. @type {Record<string, string>} */
const KEYS = {
  Tab: '\uE004',
  Enter: '\uE006',
  Escape: '\uE00C',
  ArrowLeft: '\uE012',
  ArrowUp: '\uE013',
  ArrowRight: '\uE014',
  ArrowDown: '\uE015',
};

/** @implements {Driver} */
export class Firefox {
  /** @param {string} program */
  constructor(program) {
    this.home = mkdtempSync(join(tmpdir(), 'oprof-browser-'));
    const lines = Object.entries(PREFERENCES).map(([key, to]) => `user_pref("${key}", ${to});\n`);
    writeFileSync(join(this.home, 'user.js'), lines.join(''));
    const flags = ['--headless', '--marionette', '--no-remote', '--profile', this.home];
    const env = { ...process.env, HOME: this.home };
    this.child = spawn(program, flags, { stdio: 'ignore', env });
    this.closed = once(this.child, 'close');
    process.once('exit', () => this.child.kill());
    this.lastId = 0;
    /** @type {import('node:net').Socket | undefined} */
    this.socket = undefined;
    /** @type {Map<number, (reply: any[]) => void>} By a call's id. */
    this.waiting = new Map();
    /** @type {string[]} Uncaught exceptions. */
    this.complaints = [];
  }

  /** @param {string} program */
  static async start(program) {
    const browser = new Firefox(program);
    const file = join(browser.home, 'MarionetteActivePort');
    while (!existsSync(file) || !readFileSync(file, 'utf8')) {
      if (browser.child.exitCode !== null) throw new Error('the browser has exited');
      await sleep(50);
    }
    browser.listen(connect(Number(readFileSync(file, 'utf8')), '127.0.0.1').setNoDelay());
    await browser.send('WebDriver:NewSession', { timeouts: { script: 240e3 } });
    return browser;
  }

  /** A message is its length, a colon, and JSON. @param {import('node:net').Socket} socket */
  listen(socket) {
    this.socket = socket;
    let unread = Buffer.alloc(0);
    socket.on('error', () => this.child.kill());
    socket.on('data', (bytes) => {
      unread = Buffer.concat([unread, bytes]);
      for (let colon; (colon = unread.indexOf(':')) > 0; ) {
        const end = colon + 1 + Number(unread.toString('utf8', 0, colon));
        if (end > unread.length) break;
        const message = JSON.parse(unread.toString('utf8', colon + 1, end));
        unread = unread.subarray(end);
        this.waiting.get(message[1])?.(message);
      }
    });
  }

  /** @param {string} command @param {object} parameters @returns {Promise<any>} */
  async send(command, parameters = {}) {
    const id = ++this.lastId;
    const text = JSON.stringify([0, id, command, parameters]);
    this.socket?.write(`${Buffer.byteLength(text)}:${text}`);
    const [, , error, result] = await Promise.race([
      new Promise((resolve) => this.waiting.set(id, resolve)),
      this.closed.then(() => [1, id, { message: 'the browser has exited' }]),
    ]);
    if (error) throw new Error(error.message);
    return result?.value;
  }

  /** @param {number} width @param {number} height */
  async resize(width, height) {
    const [x, y] = await this.evaluate('[outerWidth - innerWidth, outerHeight - innerHeight]');
    await this.send('WebDriver:SetWindowRect', { width: width + x, height: height + y });
  }

  /** @param {string} expression */
  evaluate(expression) {
    return this.send('WebDriver:ExecuteScript', { script: `return ${expression}`, args: [] });
  }

  /** @param {string} url */
  async navigate(url) {
    this.complaints.push(...(await this.evaluate('window.uncaught ?? []')));
    await this.send('WebDriver:Navigate', { url });
    await this.evaluate(`void (window.uncaught = [],
      addEventListener('error', ({ message }) => window.uncaught.push(message)))`);
  }

  /** @param {'pointer' | 'key'} type @param {object[]} actions */
  perform(type, actions) {
    return this.send('WebDriver:PerformActions', { actions: [{ type, id: type, actions }] });
  }

  /** @param {Motion} what @param {Point} point */
  mouse(what, { x, y }) {
    const move = { type: 'pointerMove', x: Math.round(x), y: Math.round(y), duration: 0 };
    const button = { type: what === 'Pressed' ? 'pointerDown' : 'pointerUp', button: 0 };
    const actions = { Moved: [move], Pressed: [move, button], Released: [button] };
    return this.perform('pointer', actions[what]);
  }

  /** @param {string} key */
  press(key) {
    const value = KEYS[key] ?? key;
    return this.perform('key', ['keyDown', 'keyUp'].map((type) => ({ type, value })));
  }

  screenshot() {
    return this.send('WebDriver:TakeScreenshot', { full: false, hash: false });
  }

  async close() {
    await this.send('Marionette:Quit', { flags: ['eForceQuit'] }).catch(() => this.child.kill());
    await this.closed;
    rmSync(this.home, { recursive: true, force: true, maxRetries: 10 });
  }
}
