// Uses the page of the opserve at $OPSERVE, and holds it to opreport's numbers.
import assert from 'node:assert/strict';
import { browser, count, expectTable, fragment, tableRows } from './reader.js';
import { START, jsonRows, runChecks } from './support.js';

const printed = new URL(process.env.OPSERVE ?? '');
const BURST = START + 20 * 86400 + 30;

async function loaded() {
  await browser.run(async () => {
    const deadline = Date.now() + 60e3;
    while (document.querySelector('#loading, [aria-busy="true"]:not([hidden])')) {
      if (Date.now() > deadline) throw new Error('the page is still loading');
      await new Promise((resolve) => setTimeout(resolve, 10));
    }
  });
  await browser.settle();
}

/** @param {string} words */
async function load(words) {
  await browser.run((text) => {
    /** @type {HTMLInputElement} */ (document.getElementById('words')).value = text;
  }, words);
  await browser.click('#load');
  await loaded();
}

const words = () => browser.run(() => new URLSearchParams(location.search).get('q') ?? '');

/** @param {number} from @param {number} to Both from 0 to 1. */
async function dragOver(from, to, timeline = 1) {
  const { x, y, width } = await browser.box(`.timeline:nth-child(${timeline}) .load canvas`);
  await browser.drag({ x: x + width * from, y: y + 40 }, { x: x + width * to, y: y + 40 });
  await loaded();
}

/** The time that the words select, in seconds since the epoch. */
async function loadedTime() {
  const [, since, until] = /since:(\S+) until:(\S+)/.exec(await words()) ?? [];
  if (!since) return [START, START + 30 * 86400];
  return [since, until].map((time) => Date.parse(time) / 1000);
}

/** Each function's change is opreport's. */
async function expectComparison() {
  const rows = jsonRows(`-l ${await words()}`).filter((row) => row.change_percent !== null);
  const shown = await tableRows();
  assert.ok(rows.length > 0);
  for (const { symbol, change_percent: percent } of rows) {
    const cell = shown.find((cells) => cells.at(-2) === symbol)?.[1] ?? '';
    const change = parseFloat(cell.replace(/[~,]/g, '').replace('−', '-'));
    assert.ok(Math.abs(change - percent) < 0.51, `${symbol}: ${cell}, not ${percent}`);
  }
}

await runChecks({
  async 'the printed address opens the page, and the token leaves it'() {
    await browser.driver.navigate(String(printed));
    await loaded();
    await expectTable('event:TIMER');
    assert.equal(await browser.run(() => location.href), `${printed.origin}/`);
  },

  async 'wrong words are explained as text, with no numbers under them'() {
    await load("'since:<img src=x>'");
    assert.match(await browser.text('#problem:not([hidden])'), /"<img src=x>" after since:/);
    assert.deepEqual(await browser.texts('#app:not([hidden]), img'), []);
    await browser.back();
    await loaded();
    await expectTable('event:TIMER');
  },

  async 'a month leads to one host, and to one spike'() {
    await load('session:month');
    await expectTable('session:month');
    await browser.choose('by', 'host');
    await loaded();
    assert.deepEqual(
      await tableRows('#breakdown'),
      jsonRows('--group-by=host session:month').map(({ group, percent, samples }) => {
        return [`${percent.toFixed(2)}%`, count(samples), '', group];
      }),
    );
    await browser.click('#breakdown td', 'web-2');
    await loaded();
    assert.equal(await words(), 'session:month host:web-2');

    for (let [from, to] = await loadedTime(); to - from > 150; [from, to] = await loadedTime()) {
      const [before, across] = [await words(), (BURST - from) / (to - from)];
      await dragOver(across - 0.02, across + 0.02);
      assert.notEqual(await words(), before);
      await expectTable(await words());
    }
    await load(`session:month host:web-2 since:@${BURST - 30} until:@${BURST + 30}`);
    await browser.click('#list td', 'compact');
    await browser.click('#zoom-in');
    await loaded();
    assert.deepEqual(await loadedTime(), [BURST, BURST + 2]);
    await expectTable(await words());
    assert.equal(await browser.text('#detail-name'), 'compact');
  },

  async 'the address holds the view, and Back undoes a zoom'() {
    await browser.press('i');
    const [address, spike] = [await browser.run(() => location.href), await words()];
    await browser.driver.navigate('about:blank');
    await browser.driver.navigate(address);
    await loaded();
    await expectTable(spike);
    assert.equal(await browser.text('#flame-choices [aria-pressed="true"]'), 'Inverted');

    await browser.click('#zoom-out');
    await loaded();
    assert.deepEqual(await loadedTime(), [BURST - 4, BURST + 6]);
    assert.match(await fragment(), /inverted=1/);
    await expectTable(await words());
    await browser.back();
    await loaded();
    await expectTable(spike);
  },

  async 'two ranges are compared, and two hosts'() {
    await load(`session:month since:@${BURST - 28} until:@${BURST + 12}`);
    await browser.click('#compare');
    await loaded();
    await dragOver(0.1, 0.4, 1);
    await dragOver(0.6, 0.9, 2);
    await browser.click('#zoom-in');
    await loaded();
    assert.match(await words(), /^session:month { since:\S+ until:\S+ } { since:\S+ until:\S+ }$/);
    await expectComparison();

    await browser.click('#compare');
    await loaded();
    await browser.click('#breakdown [aria-label="Compare web-1"]');
    await browser.click('#breakdown [aria-label="Compare web-2"]');
    await loaded();
    assert.match(await words(), /^session:month \S+ until:\S+ { host:web-1 } { host:web-2 }$/);
    await expectComparison();
  },

  async 'only opserve was asked, and no script failed'() {
    const { complaints, requests = [] } = browser.driver;
    assert.deepEqual(complaints.filter((text) => !text.includes('status of 400')), []);
    assert.deepEqual(
      requests.filter((url) => !url.startsWith(printed.origin) && !url.startsWith('data:')),
      [],
    );
  },
});
await browser.close();
