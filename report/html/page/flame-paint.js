import { fitText } from './canvas.js';
import { imageOf } from './data.js';
/** @import { Painting } from './canvas.js' */
/** @import { Box, Frame } from './frames.js' */
/** @import { View } from './view.js' */

export const FRAME_HEIGHT = 20;

/** @param {View} view @param {Frame} frame @returns {[colour: string, opacity: number]} */
function frameFill({ data, matches, comparison }, frame) {
  if (matches?.[frame.fn]) return ['match', 1];
  const fade = matches ? 0.35 : 1;
  if (comparison) {
    const { before, after, change, noise } = comparison.of((tally) => frame.measure(tally));
    if (noise) return ['group', fade];
    const larger = Math.max(before, after);
    return [change > 0 ? 'grew' : 'shrank', fade * (0.4 + (0.6 * Math.abs(change)) / larger)];
  }
  // A function keeps one shade everywhere, which tells it from its neighbours.
  const shade = (Math.imul(frame.fn, 0x9e3779b1) >>> 24) / 255;
  return [imageOf(data, frame.fn).kind, fade * (0.72 + 0.28 * shade)];
}

/**
 * @param {Painting} painting @param {View} view @param {Box[][]} rows
 * @param {{top: number, zoomed: Frame, cursor: Frame | null}} where `top` is the scroll position.
 */
export function paintFrames({ pen, height, colour }, view, rows, { top, zoomed, cursor }) {
  const first = Math.floor(top / FRAME_HEIGHT);
  for (const row of rows.slice(first, first + height / FRAME_HEIGHT + 2)) {
    for (const { frame, x, width } of row) {
      const y = frame.depth * FRAME_HEIGHT - top;
      const inner = width > 3 ? width - 1 : width - 0.4;
      const [name, opacity] = frameFill(view, frame);
      const above = frame.depth < zoomed.depth;
      pen.globalAlpha = above ? opacity * 0.45 : opacity;
      pen.fillStyle = colour(name);
      const label = fitText(pen, view.data.functions.name[frame.fn], width - 9);
      if (label) {
        pen.beginPath();
        pen.roundRect(x, y, inner, FRAME_HEIGHT - 1, 2);
        pen.fill();
        pen.globalAlpha = above || (view.matches && name !== 'match') ? 0.7 : 1;
        pen.fillStyle = colour(name === 'match' ? 'on-match' : 'text');
        pen.fillText(label, x + 4, y + FRAME_HEIGHT / 2);
      } else {
        pen.fillRect(x, y, inner, FRAME_HEIGHT - 1);
      }

      if (frame !== cursor && frame.fn !== view.state.fn) continue;
      pen.globalAlpha = 1;
      pen.lineWidth = frame === cursor ? 2 : 1;
      pen.strokeStyle = colour(frame === cursor ? 'accent' : 'text');
      pen.strokeRect(x + 0.5, y + 0.5, Math.max(0, inner - 1), FRAME_HEIGHT - 2);
    }
  }
}
