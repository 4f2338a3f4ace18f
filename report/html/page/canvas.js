// Drawing in CSS pixels, with the colours of colours.css.
import { abridge } from './names.js';

/** Clears the canvas and fits it to its box. @param {HTMLCanvasElement} canvas */
export function beginPainting(canvas) {
  const { clientWidth: width, clientHeight: height } = canvas;
  canvas.width = Math.round(width * devicePixelRatio);
  canvas.height = Math.round(height * devicePixelRatio);
  const pen = /** @type {CanvasRenderingContext2D} */ (canvas.getContext('2d'));
  const style = getComputedStyle(canvas);
  pen.scale(devicePixelRatio, devicePixelRatio);
  pen.font = `${style.fontSize} ${style.fontFamily}`;
  pen.textBaseline = 'middle';

  /** @type {Map<string, string>} */
  const known = new Map();
  const colour = (/** @type {string} */ name) => {
    if (!known.has(name)) known.set(name, style.getPropertyValue(`--${name}`));
    return known.get(name) ?? '';
  };
  return { pen, width, height, colour };
}

/** @typedef {ReturnType<typeof beginPainting>} Painting */

/**
 * As much of the text as fits, or nothing if that is too little to read.
 * @param {CanvasRenderingContext2D} pen @param {string} text @param {number} room
 */
export function fitText(pen, text, room) {
  if (room < 22) return '';
  for (let length = Math.min(text.length, Math.ceil(room / 3)); length > 1; ) {
    const shown = abridge(text, length);
    const { width } = pen.measureText(shown);
    if (width <= room) return shown;
    length = Math.min(length - 1, Math.floor((length * room) / width));
  }
  return text.length === 1 ? text : '';
}

/**
 * Marks what is missing.
 * @param {Painting} painting @param {number[][]} stretches Each is its left edge and its width.
 * @param {number} top @param {number} floor
 */
export function hatch({ pen, width, colour }, stretches, top, floor) {
  pen.save();
  pen.strokeStyle = colour('warning');
  pen.beginPath();
  for (const [left, size] of stretches) pen.rect(left, top, size, floor - top);
  pen.clip();
  pen.beginPath();
  for (let left = -floor; left < width; left += 8) {
    pen.moveTo(left, floor);
    pen.lineTo(left + floor, 0);
  }
  pen.stroke();
  pen.restore();
}

/** The least of 1, 2, 5, 10, 20 ... that is at least `value`. @param {number} value */
export function roundUp(value) {
  const power = 10 ** Math.floor(Math.log10(value));
  return power * ([1, 2, 5].find((digit) => digit * power >= value) ?? 10);
}
