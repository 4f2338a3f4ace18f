// For bench/page.sh: how long a page takes to answer, in ms, as JSON.
//   node pauses.js REPORT
import { resolve } from 'node:path';
import { Browser } from './browser.js';

const browser = await Browser.start();

/** Until the frame after it has been drawn. @param {() => Promise<unknown>} action */
async function pause(action) {
  const start = performance.now();
  await action();
  await browser.settle();
  return performance.now() - start;
}

try {
  const opening = await pause(() => browser.open(resolve(process.argv[2])));
  const flame = await browser.box('#flame canvas');
  const zooms = [];
  for (const across of [0.05, 0.25, 0.45, 0.65, 0.8].flatMap((part) => [part, part + 0.02])) {
    for (const depth of [1, 6]) {
      const frame = { x: flame.x + flame.width * across, y: flame.y + 20 * depth + 10 };
      zooms.push(await pause(() => browser.clickAt(frame)));
      zooms.push(await pause(() => browser.press('Escape')));
    }
    if (zooms.length === 20) await browser.press('i');
  }
  zooms.sort((a, b) => a - b);
  await browser.press('i');
  const { x, y, width } = await browser.box('.load canvas');
  const selection = await pause(() =>
    browser.drag({ x: x + width * 0.1, y: y + 50 }, { x: x + width * 0.9, y: y + 50 }),
  );
  const [medianZoom, slowestZoom] = [zooms[zooms.length / 2], zooms.at(-1)];
  console.log(JSON.stringify({ opening, medianZoom, slowestZoom, selection }));
} finally {
  await browser.close();
}
