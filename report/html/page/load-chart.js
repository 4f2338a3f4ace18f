// Load over time, stacked by program.
import { roundUp } from './canvas.js';
import { formatCompact, formatMoment, formatShare, usesClock } from './format.js';
import { forEachRow } from './tally.js';
/** @import { Painting } from './canvas.js' */
/** @import { EventInfo, Side } from './data.js' */
/** @import { View } from './view.js' */

const SERIES_COLOURS = 7;
const AXIS_HEIGHT = 18;

/** Programs come hottest first, and the first few have a colour. @param {number} program */
export function programColour(program) {
  return program >= 0 && program < SERIES_COLOURS ? `series-${program}` : 'series-rest';
}

/** @typedef {{program: number, name: string, load: Float64Array}} Series */

/** Programs without a colour are one series. @param {View} view @param {Side} side */
export function loadSeries({ data, state, event }, side) {
  /** @type {Series[]} */
  const series = Array.from({ length: SERIES_COLOURS + 1 }, (_, at) => {
    const program = at < SERIES_COLOURS ? at : state.program;
    const name = data.programs[program] ?? 'others';
    return { program, name, load: new Float64Array(side.steps) };
  });
  const perStep = side.stepMs * (event.timed ? 1e6 : 1e-3);
  forEachRow(data, side, state, (row, weight) => {
    const one = series[Math.min(side.tasks.program[side.rows.task[row]], SERIES_COLOURS)];
    one.load[side.rows.step[row]] += weight / perStep;
  });
  const rank = (/** @type {Series} */ { program, load }) =>
    program < 0 ? 0 : load.reduce((a, b) => a + b);
  return series.filter(({ load }) => load.some(Boolean)).sort((a, b) => rank(b) - rank(a));
}

/**
 * What part of all the load in those steps each one has; blank for none.
 * @param {(number[] | Float64Array)[]} loads @param {[number, number]} steps
 * @param {number[] | Float64Array} [all] If there is more than `loads`.
 */
export function loadShares(loads, [from, to], all) {
  const sum = (/** @type {number[] | Float64Array} */ load) =>
    [...load.slice(from, to)].reduce((total, value) => total + (value ?? 0), 0);
  const parts = loads.map(sum);
  const whole = all ? sum(all) : parts.reduce((total, part) => total + part, 0);
  return parts.map((part) => (part > 0 ? formatShare(part / whole) : ''));
}

/** @param {Painting} painting @param {Side} side */
function paintTimeAxis({ pen, width, height, colour }, side) {
  const length = side.steps * side.stepMs;
  const least = Math.max(side.stepMs, (length * 110) / width);
  const minutes = [0.5, 1, 2, 5, 10, 15, 30, 60, 120, 180, 360, 720, 1440];
  const interval = usesClock(side)
    ? 60e3 * (minutes.find((count) => count * 60e3 >= least) ?? 1440 * Math.ceil(least / 86400e3))
    : roundUp(least);
  const first = usesClock(side) ? interval - (side.clock % interval) : 0;
  for (let ms = first; ms < length; ms += interval) {
    const x = Math.round((ms / length) * width);
    const label = formatMoment(side, ms);
    pen.fillStyle = colour('line');
    pen.fillRect(x, height - AXIS_HEIGHT, 1, AXIS_HEIGHT - 4);
    pen.fillStyle = colour('muted');
    if (x + 4 + pen.measureText(label).width < width) pen.fillText(label, x + 4, height - 8);
  }
  for (const [from, to] of side.gaps) {
    const [x, size] = [(from / length) * width, ((to - from) / length) * width];
    pen.fillStyle = colour('hover');
    pen.fillRect(x, 0, size, height - AXIS_HEIGHT);
    pen.fillStyle = colour('muted');
    if (size > 90) pen.fillText('not recorded', x + 8, (height - AXIS_HEIGHT) / 2);
  }
}

/** Hatches the time whose load is unknown. @param {Painting} painting @param {Side} side */
function paintLosses({ pen, width, height, colour }, side) {
  const floor = height - AXIS_HEIGHT;
  const scale = width / (side.steps * side.stepMs);
  pen.fillStyle = pen.strokeStyle = colour('warning');
  for (const [from, to] of side.lossy) {
    const [x, size] = [from * scale, Math.max(2, (to - from) * scale)];
    pen.save();
    pen.beginPath();
    pen.rect(x, 16, size, floor - 16);
    pen.clip();
    pen.beginPath();
    for (let left = x - floor; left < x + size; left += 8) {
      pen.moveTo(left, floor);
      pen.lineTo(left + floor, 0);
    }
    pen.stroke();
    pen.restore();
    if (size > 90) pen.fillText('samples lost', x + size - 84, 9);
  }
}

/**
 * @param {Painting} painting @param {Side} side
 * @param {Series[]} series @param {EventInfo} event
 */
export function paintLoad(painting, side, series, event) {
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

  paintTimeAxis(painting, side);
  for (let at = series.length - 1; at >= 0; at--) {
    pen.beginPath();
    pen.moveTo(0, floor);
    tops[at].forEach((load, step) => {
      pen.lineTo(Math.round((step * width) / side.steps), yOf(load));
      pen.lineTo(Math.round(((step + 1) * width) / side.steps), yOf(load));
    });
    pen.lineTo(width, floor);
    pen.fillStyle = colour(programColour(series[at].program));
    pen.fill();
  }
  paintLosses(painting, side);
  const label = `${formatCompact(mark)} ${event.loadUnit}`.replace(/^(1 \w+)s /, '$1 ');
  const y = Math.round(yOf(mark));
  pen.fillStyle = colour('line');
  pen.fillRect(0, floor, width, 1);
  pen.fillRect(0, y, width, 1);
  pen.fillStyle = colour('muted');
  pen.fillText(label, 0, y - 7);
}
