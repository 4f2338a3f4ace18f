import { fitText, hatch, roundUp } from './canvas.js';
import { formatWeight } from './format.js';
import { programColour } from './load-chart.js';
import { OMITTED_HEIGHT, endOf, firstFrom, kindOf, threadName } from './tracks.js';
/** @import { Painting } from './canvas.js' */
/** @import { Data } from './data.js' */
/** @import { Span, Trace, Track } from './tracks.js' */

export const RULER_HEIGHT = 20;

/** @type {Record<string, string>} */
export const KIND_COLOURS = {
  running: 'good',
  runnable: 'warning',
  blocked: 'group',
  call: 'program',
  syscall: 'library',
  wait: 'jit',
  interrupt: 'kernel',
  softirq: 'kernel',
  wakeup: 'series-3',
  process: 'text',
  sample: 'series-rest',
};

/**
 * @typedef {object} Scene
 * @property {Data} data
 * @property {Trace} trace
 * @property {Span} span
 * @property {{track: Track, y: number}[]} tracks Those in view.
 * @property {(event: number) => boolean} passes The others are faint.
 * @property {number} chosen
 */

/** In seconds, with the digits that this step needs. @param {number} ns @param {number} step */
export function formatOffset(ns, step = 1) {
  return `${(ns / 1e9).toFixed(Math.max(0, 9 - Math.floor(Math.log10(Math.max(1, step)))))} s`;
}

/** @param {Painting} painting @param {Span} span */
function paintRuler({ pen, width, colour }, [from, to]) {
  const step = Math.max(1, roundUp(((to - from) * 130) / width));
  pen.fillStyle = colour('panel');
  pen.fillRect(0, 0, width, RULER_HEIGHT);
  for (let time = Math.ceil(from / step) * step; time < to; time += step) {
    const x = Math.round(((time - from) * width) / (to - from));
    pen.fillStyle = colour('line');
    pen.fillRect(x, 4, 1, RULER_HEIGHT - 4);
    pen.fillStyle = colour('muted');
    pen.fillText(formatOffset(time, step), x + 4, RULER_HEIGHT / 2);
  }
}

/** @param {Painting} painting @param {Scene} scene @param {Track} track @param {number} y */
function paintTrack({ pen, width, colour }, { data, trace, span, passes, chosen }, track, y) {
  const { events, omitted } = trace;
  const [from, to] = span;
  const xOf = (/** @type {number} */ time) =>
    Math.max(-2, Math.min(width + 2, ((time - from) * width) / (to - from)));
  pen.fillStyle = colour('line');
  pen.fillRect(0, y + track.height - 1, width, 1);
  pen.fillStyle = colour('muted');
  for (const step of track.omitted.keys()) {
    const [left, right] = [step, step + 1].map((at) => xOf(trace.range[0] + at * omitted.step));
    pen.fillRect(left, y + 3, Math.max(1, right - left), OMITTED_HEIGHT - 2);
  }

  for (const { events: row, top, height } of track.rows) {
    let [paintedTo, wasFaint] = [-Infinity, false];
    for (let at = firstFrom(trace, row, from); events.begin[row[at]] <= to; at++) {
      const event = row[at];
      const [x, right] = [xOf(events.begin[event]), xOf(endOf(trace, event))];
      const faint = !passes(event);
      if (right < paintedTo && (faint || !wasFaint) && event !== chosen) continue;
      const size = Math.max(1, right - x - (right - x > 4 ? 1 : 0));
      [paintedTo, wasFaint] = [x + size, faint];

      const [kind, task] = [kindOf(trace, event), events.task[event]];
      const isThread = track.cpu >= 0 && kind === 'running';
      const fill = isThread ? programColour(data, trace.tasks.program[task]) : KIND_COLOURS[kind];
      pen.globalAlpha = faint ? 0.2 : isThread ? 0.65 : 1;
      pen.fillStyle = colour(fill ?? 'unknown');
      pen.fillRect(x, y + top, size, height - 1);
      pen.globalAlpha = faint ? 0.5 : 1;
      pen.fillStyle = pen.strokeStyle = colour('text');
      if (height > 12) {
        const name = isThread ? threadName(trace, task) : trace.names[events.name[event]];
        pen.fillText(fitText(pen, name, size - 9), x + 5, y + top + height / 2);
      }
      pen.globalAlpha = 1;
      if (event === chosen) pen.strokeRect(x - 0.5, y + top - 0.5, size + 1, height);
    }
  }
}

/** @param {Painting} painting @param {Scene} scene */
export function paintTracks(painting, scene) {
  const { pen, width, height, colour } = painting;
  const [from, to] = scene.span;
  for (const { track, y } of scene.tracks) paintTrack(painting, scene, track, y);
  paintRuler(painting, scene.span);

  const gaps = scene.trace.gaps.filter(({ begin, end }) => begin <= to && from <= end);
  const boxes = gaps.map(({ begin, end }) => {
    const [left, right] = [Math.max(begin, from), Math.min(end, to)].map(
      (time) => ((time - from) * width) / (to - from),
    );
    return [left, Math.max(3, right - left)];
  });
  pen.fillStyle = colour('warning');
  for (const [x, size] of boxes) pen.fillRect(x, RULER_HEIGHT - 4, size, 4);
  hatch(painting, boxes, RULER_HEIGHT, height);
}

/** @param {Span} span */
export function describeSpan([from, to]) {
  return `${formatWeight('nanoseconds', to - from)} from ${formatOffset(from, (to - from) / 100)}`;
}
