// Uses the page in a browser as a reader would, and holds it to opreport's numbers.
import assert from 'node:assert/strict';
import { answers } from './checks/answers.js';
import { basics } from './checks/basics.js';
import { lanes } from './checks/lanes.js';
import { layout } from './checks/layout.js';
import { navigation } from './checks/navigation.js';
import { browser } from './reader.js';
import { runChecks } from './support.js';

await runChecks({
  ...basics,
  ...navigation,
  ...layout,
  ...answers,
  ...lanes,

  async 'nothing was fetched, and nothing reached the console'() {
    const { complaints, requests } = browser.driver;
    await browser.driver.navigate('about:blank');
    assert.deepEqual(complaints, []);
    if (!requests) return;
    const pages = requests.filter((url) => /^file:.*\.html(#|$)/.test(url));
    assert.ok(pages.length > 0);
    assert.deepEqual(requests.filter((url) => !url.startsWith('data:')), pages);
  },
});
await browser.close();
