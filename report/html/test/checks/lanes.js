// A trace's lanes.
import assert from 'node:assert/strict';
import { join } from 'node:path';
import { browser, fragment, tableRows } from '../reader.js';
import { directory, jsonRows, writePage } from '../support.js';

/** Of 10 s. @param {string} lane @param {number} down In pixels. @param {number} time */
async function pointIn(lane, down, time) {
  const { y } = await browser.box('#tracks .gutter div', lane);
  const { x, width } = await browser.box('#tracks canvas');
  return { x: x + (width * time) / 10, y: y + down };
}

/** @param {string} lane @param {number} down @param {number} time */
async function tipIn(lane, down, time) {
  await browser.box('#tracks');
  await browser.mouse('Moved', await pointIn(lane, down, time));
  return browser.text('#tip:not([hidden])');
}

export const lanes = {
  async 'lanes show who ran on each CPU, what each thread did, and where events were dropped'() {
    await browser.open(writePage('traced', 'session:traced'));
    assert.deepEqual(await browser.texts('#tracks .gutter div'), [
      'CPU 0',
      'CPU 1',
      'demo 100',
      '<i>pool 101',
    ]);
    assert.match(await tipIn('CPU 0', 10, 1), /^running.*Threaddemo 100/);
    assert.equal(await tipIn('CPU 0', 10, 5), '');
    assert.match(await tipIn('demo 100', 6, 5), /^blocked.*Duration2 s/);
    assert.match(await tipIn('demo 100', 20, 5), /^handle.*Duration3 s/);
    assert.match(await tipIn('demo 100', 37, 5), /^fsync.*Result-5.*EIO/);
    assert.match(await tipIn('CPU 0', 28, 8.2), /77 events dropped/);
    assert.match(await browser.text('#trace-note'), /1 hatched gap/);
  },

  async 'lanes zoom from the whole run to one call and its stack, which a link keeps'() {
    const page = writePage('traced', 'session:traced');
    await browser.open(page);
    const calls = jsonRows('--events session:traced').filter(({ kind }) => kind === 'syscall');
    await browser.box('#tracks');
    await browser.drag(await pointIn('demo 100', 20, 0.5), await pointIn('demo 100', 20, 2.5));
    assert.match(await browser.text('#trace-span'), /^(2|2\.0\d|1\.9\d) s from 0\.(49|5)/);
    await browser.click('#events td', 'read');
    assert.equal(await browser.text('#trace-span'), '3 ms from 1.49950 s');
    const read = calls.find(({ name }) => name === 'read');
    const stack = () => browser.texts('#chosen-event li .abridged');
    assert.deepEqual(await stack(), read?.stack.split(';').reverse());

    await browser.open(page, await fragment());
    assert.deepEqual(await stack(), ['read', 'load', 'main']);
    assert.match(await browser.text('#chosen-event'), /2,000,000 ns/);
    await browser.click('#trace-reset');
    await browser.press('/', ...'getpid');
    assert.equal(
      (await tableRows('#events')).length,
      calls.filter(({ name }) => name === 'getpid').length,
    );
    await browser.choose('thread', 'demo');
    assert.equal(await browser.text('#tracks .gutter div'), 'CPU 0|CPU 1|demo 100');
  },

  async 'a trace needs no samples, and a page says which events it leaves out'() {
    await browser.open(writePage('unsampled', 'session:unsampled'));
    assert.equal((await tableRows('#events'))[0][2], 'handle');
    await browser.open(join(directory, 'longest.html'));
    assert.match(await browser.text('#trace-note'), /, 61 events of up to 30 µs/);
    assert.match(await tipIn('demo 100', 4, 0.003), /leaves out 40 short events/);
    await browser.open(writePage('known'));
    assert.deepEqual(await browser.texts('#trace-card:not([hidden])'), []);
  },
};
