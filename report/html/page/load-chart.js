// Load over time, stacked by program.
import { hatch, roundUp } from './canvas.js';
import { formatLoad, formatMoment, usesClock } from './format.js';
/** @import { Painting } from './canvas.js' */
/** @import { Data, Side } from './data.js' */

const SERIES_COLOURS = 7;
const AXIS_HEIGHT = 18;

/** The hottest few have a colour. @param {Data} data @param {string} program */
export function programColour({ programs }, program) {
  const rank = programs.slice(0, SERIES_COLOURS).indexOf(program);
  return `series-${rank < 0 ? 'rest' : rank}`;
}

/** @typedef {{program: string, colour: string, load: Float64Array}} Series */

/** @param {Painting} painting @param {Side} side @param {[number, number][]} gaps */
function paintTimeAxis({ pen, width, height, colour }, side, gaps) {
  const length = side.steps * side.stepMs;
  const least = Math.max(side.stepMs, (length * 110) / width);
  const minutes = [0.5, 1, 2, 5, 10, 15, 30, 60, 120, 180, 360, 720, 1440];
  const interval = usesClock(side)
    ? 60e3 * (minutes.find((count) => count * 60e3 >= least) ?? 1440 * Math.ceil(least / 86400e3))
    : roundUp(least);
  const first = usesClock(side) ? interval - ((side.startMs + side.zone[0]) % interval) : 0;
  for (let ms = first; ms < length; ms += interval) {
    const x = Math.round((ms / length) * width);
    const label = formatMoment(side, ms);
    pen.fillStyle = colour('line');
    pen.fillRect(x, height - AXIS_HEIGHT, 1, AXIS_HEIGHT - 4);
    pen.fillStyle = colour('muted');
    if (x + 4 + pen.measureText(label).width < width) pen.fillText(label, x + 4, height - 8);
  }
  for (const [from, to] of gaps) {
    const [x, size] = [(from / length) * width, ((to - from) / length) * width];
    pen.fillStyle = colour('hover');
    pen.fillRect(x, 0, size, height - AXIS_HEIGHT);
    pen.fillStyle = colour('muted');
    if (size > 90) pen.fillText('not recorded', x + 8, (height - AXIS_HEIGHT) / 2);
  }
}

/** Hatches the time whose load is unknown. @param {Painting} painting @param {Side} side */
function paintLosses(painting, side) {
  const { pen, width, height, colour } = painting;
  const size = width / side.steps;
  pen.fillStyle = colour('warning');
  pen.fillText('samples lost', width - 84, 9);
  const lossy = side.lossy.flatMap((lost, step) => (lost ? [[step * size, size + 1]] : []));
  hatch(painting, lossy, 16, height - AXIS_HEIGHT);
}

/**
 * @param {Painting} painting @param {Side} side
 * @param {Series[]} series @param {Data} data @param {number} eventId
 */
export function paintLoad(painting, side, series, data, eventId) {
  const event = data.events[eventId];
  const { pen, width, height, colour } = painting;
  const stacked = new Float64Array(side.steps);
  const tops = series.map(({ load }) => {
    load.forEach((value, step) => (stacked[step] += value));
    return stacked.slice();
  });
  const peak = Math.max(...stacked) || 1;
  const unit = roundUp(peak / 5);
  const mark = unit * Math.ceil(peak / unit / 1.05);
  const floor = height - AXIS_HEIGHT;
  const yOf = (/** @type {number} */ load) => floor - (load / Math.max(peak, mark)) * (floor - 16);

  paintTimeAxis(painting, side, side.coverage[eventId].gaps);
  for (let at = series.length - 1; at >= 0; at--) {
    pen.beginPath();
    pen.moveTo(0, floor);
    tops[at].forEach((load, step) => {
      pen.lineTo(Math.round((step * width) / side.steps), yOf(load));
      pen.lineTo(Math.round(((step + 1) * width) / side.steps), yOf(load));
    });
    pen.lineTo(width, floor);
    pen.fillStyle = colour(series[at].colour);
    pen.fill();
  }
  if (side.lossy.includes(true)) paintLosses(painting, side);
  const y = Math.round(yOf(mark));
  pen.fillStyle = colour('line');
  pen.fillRect(0, floor, width, 1);
  pen.fillRect(0, y, width, 1);
  pen.fillStyle = colour('muted');
  pen.fillText(formatLoad(event, mark), 0, y - 7);
}
