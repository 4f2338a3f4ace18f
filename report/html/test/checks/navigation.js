// The history, links, the search and the keyboard.
import assert from 'node:assert/strict';
import { browser, expectTable, focused, fragment, framePoint, page } from '../reader.js';
import { tabTo, tableRows } from '../reader.js';
import { writePage } from '../support.js';

const crowd = writePage('crowd', 'session:crowd');
const chosenRow = () => browser.text('#functions [aria-selected="true"] .name');

export const navigation = {
  async 'Back undoes one step, be it a search, or a time or a row chosen by keys'() {
    await browser.open(page);
    const steps = [''];
    for (const keys of ['i', '/ w a l', 'Escape', 't ArrowRight ArrowRight', 'd']) {
      await browser.press(...keys.split(' '));
      steps.push(await fragment());
    }
    await tabTo('#functions tbody tr');
    await browser.press('ArrowDown', 'ArrowDown');
    for (const step of steps.reverse()) {
      await browser.back();
      assert.equal(await fragment(), step);
    }
  },

  async 'a link finds the same things in another recording, or says what it lacks'() {
    await browser.open(page, 'inverted=1');
    await browser.clickAt(await framePoint(1, 0.7));
    const mix = await fragment();
    await browser.clickAt(await framePoint(2, 0.2));
    await browser.choose('thread', 'pool');
    const work = await fragment();

    const other = writePage('flat', 'session:flat');
    await browser.open(other, mix);
    assert.equal(await browser.text('#detail-name'), 'mix');
    assert.match(await browser.text('#flame-status'), /^mixTotal 30\.00%/);
    assert.deepEqual(await browser.texts('#missing:not([hidden])'), []);
    await browser.open(other, `${work}&event=page-faults&time=50-60`);
    const notice = await browser.text('#missing:not([hidden])');
    assert.match(notice, /page-faults.*pool 201.*50-60.*zoomed frame.*work in demo/);
    await expectTable('session:flat');
  },

  async 'the table and the detail follow a search, and a click on a frame'() {
    await browser.open(page);
    await browser.click('tbody tr', 'heavy');
    await browser.press('/', ...'tcp');
    assert.equal(await browser.text('#detail-name'), 'tcp_send');
    await browser.clickAt(await framePoint(3, 0.2));
    assert.deepEqual([await chosenRow(), await browser.text('#detail-name')], ['work', 'work']);

    // Its row is far beyond the first ones.
    await browser.open(crowd);
    assert.ok((await tableRows()).every((row) => row[3] !== 'main'));
    await browser.clickAt(await framePoint(2, 0.01));
    assert.equal(await chosenRow(), 'main');
    const inView = await browser.run(() => {
      const [box, row] = ['#functions', '#functions [aria-selected="true"]'].map((selector) =>
        /** @type {Element} */ (document.querySelector(selector)).getBoundingClientRect(),
      );
      return row.top >= box.top && row.bottom <= box.bottom;
    });
    assert.ok(inView);
  },

  async 'Enter goes from match to match, and a bad pattern is an error'() {
    await browser.open(page);
    await browser.press('/', ...'/mix|proto/');
    for (const status of [/^mix.* 300 samples/, /^mix.* 90 samples/, /^__proto__.* 3 samples/]) {
      await browser.press('Enter');
      assert.match(await browser.text('#flame-status'), status);
    }
    assert.equal(await browser.text('#match-position'), '3 of 3');
    assert.equal(await browser.text('#detail-name'), '__proto__');
    assert.match(await fragment(), /zoom=/);
    await browser.click('#previous-match');
    await browser.press('N');
    assert.match(await browser.text('#flame-status'), /^mix.* 300 samples/);
    await browser.press('i', 'n', 'n');
    assert.match(await browser.text('#flame-status'), /^__proto__/);

    await browser.open(page);
    await browser.press('/', ...'/(/');
    assert.match(await browser.text('#matched'), /^Bad regular expression: unterminated/);
    await expectTable('event:TIMER');
    await browser.press('Escape', '/', ...'zzz');
    assert.equal(await browser.text('#matched'), 'No function matches');
  },

  async 'the keyboard works the process tree'() {
    await browser.open(page);
    await browser.press('p', 'ArrowDown');
    assert.match(await browser.text('#tip:not([hidden])'), /^demo \(100\)demo <b>input/);
    await browser.press('ArrowDown', 'Enter');
    await expectTable('event:TIMER tgid:200');
    assert.match(await focused(), /^lane: server/);
    await browser.press('ArrowUp', 'ArrowRight');
    await expectTable('event:TIMER tgid:100');
  },

  async 'keys work after x, and after / and Escape, and the focus stays'() {
    await browser.open(page, 'cpu=1');
    await browser.press('f', 'x');
    assert.match(await focused(), /^flame/);
    await browser.press('/', 'w', 'Escape');
    assert.match(await focused(), /^flame/);
    await browser.press('i');
    assert.equal(await fragment(), 'inverted=1');

    await browser.open(page, 'cpu=1');
    await tabTo('#clear');
    await browser.press('Enter', 'p');
    assert.equal(await fragment(), 'processes=1');

    await browser.open(page);
    await tabTo('.programs button:nth-child(2)');
    await browser.press('Enter', 'Enter');
    assert.match(await focused(), /^lane: server/);
    await browser.press('Enter');
    await tabTo('#functions tbody tr');
    await browser.press('ArrowDown', 'x');
    assert.match(await focused(), /^TR: .*jitted/);
    await tabTo('.callers');
    await browser.press('Enter');
    assert.match(await focused(), /^detail: /);
  },
};
