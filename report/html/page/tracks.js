// A trace's events, sorted into a track for each CPU and thread. Times are in ns from the side's
// start, as report/html/trace_data.cpp writes them.
import { mainSide } from './data.js';
import { parseSteps } from './state.js';
/** @import { Data } from './data.js' */
/** @import { View } from './view.js' */

/**
 * @typedef {object} TraceEvents In order of begin.
 * @property {number[]} begin Written as the difference from the event before.
 * @property {number[]} duration
 * @property {number[]} kind
 * @property {number[]} name
 * @property {number[]} task
 * @property {number[]} cpu -1 if unknown.
 * @property {number[]} details
 * @property {number[]} stack 0 for none.
 *
 * @typedef {{track: number[], step: number[], count: number[]}} Omitted By thread or CPU, and time.
 *
 * @typedef {object} Trace
 * @property {Span} range
 * @property {string[]} kinds
 * @property {string[]} names
 * @property {[string, string][][]} details Keys and values.
 * @property {Record<'thread' | 'pid' | 'tid', number[]> & Record<'name' | 'program', string[]>}
 *   tasks The tasks of one thread have one number in `thread`.
 * @property {{name: string[], image: string[]}} functions
 * @property {{parent: number[], fn: number[]}} stacks
 * @property {TraceEvents} events
 * @property {{begin: number, end: number, text: string}[]} gaps
 * @property {{count: number, longest: number, step: number, threads: Omitted, cpus: Omitted}}
 *   omitted The shortest events, which would make the page too large. Steps begin with the range.
 *
 * @typedef {[from: number, to: number]} Span
 *
 * @typedef {object} TrackRow Events that do not overlap, in order.
 * @property {number[]} events
 * @property {number} top
 * @property {number} height
 *
 * @typedef {object} Track
 * @property {string} name
 * @property {number} cpu -1 for a thread's.
 * @property {number[]} tasks
 * @property {TrackRow[]} rows
 * @property {Map<number, number>} omitted By step.
 * @property {number} height
 */

export const OMITTED_HEIGHT = 5;
const SPAN_HEIGHT = 17;
const THIN_HEIGHT = 9;
const LEAST_TRACK_HEIGHT = 22;
/** Deeper calls are in the list, and not drawn. */
const MOST_ROWS = 64;

const STATES = ['running', 'blocked', 'runnable'];
const INTERRUPTS = ['interrupt', 'softirq'];

/** @param {Trace} trace @param {number} event */
export function kindOf({ kinds, events }, event) {
  return kinds[events.kind[event]];
}

/** @param {Trace} trace @param {number} event */
export function endOf({ events }, event) {
  return events.begin[event] + events.duration[event];
}

/** @param {Trace} trace @param {number} task */
export function threadName({ tasks }, task) {
  return tasks.tid[task] ? `${tasks.name[task]} ${tasks.tid[task]}` : 'idle';
}

/** @param {Trace} trace */
export function buildTracks(trace) {
  const { events, tasks, omitted } = trace;
  /** @typedef {Track & {states: number[][], spans: number[][], moments: number[][]}} Draft */
  /** @type {[Map<number, Draft>, Map<number, Draft>]} */
  const [cpus, threads] = [new Map(), new Map()];
  /** @param {Map<number, Draft>} tracks @param {number} id */
  const trackOf = (tracks, id) => {
    let track = tracks.get(id);
    if (track) return track;
    const base = { name: `CPU ${id}`, cpu: tracks === cpus ? id : -1, tasks: [], height: 0 };
    track = { ...base, rows: [], omitted: new Map(), states: [], spans: [], moments: [] };
    tracks.set(id, track);
    return track;
  };
  /** The first free row is its depth. @param {number[][]} rows @param {number} event */
  const place = (rows, event) => {
    const free = rows.find((row) => endOf(trace, row[row.length - 1]) <= events.begin[event]);
    if (free) free.push(event);
    else if (rows.length < MOST_ROWS) rows.push([event]);
  };

  events.task.forEach((task, event) => {
    const [kind, cpu] = [kindOf(trace, event), events.cpu[event]];
    const onlyOnCpu = cpu >= 0 && (INTERRUPTS.includes(kind) || tasks.tid[task] === 0);
    const track = onlyOnCpu ? trackOf(cpus, cpu) : trackOf(threads, tasks.thread[task]);
    const isMoment = events.duration[event] === 0;
    place(STATES.includes(kind) ? track.states : isMoment ? track.moments : track.spans, event);
    if (kind === 'running' && cpu >= 0 && !onlyOnCpu) place(trackOf(cpus, cpu).states, event);
  });
  for (const [tracks, { track, step, count }] of /** @type {const} */ ([
    [cpus, omitted.cpus],
    [threads, omitted.threads],
  ])) {
    track.forEach((id, at) => trackOf(tracks, id).omitted.set(step[at], count[at]));
  }
  tasks.thread.forEach((thread, task) => {
    const track = threads.get(thread);
    if (track?.tasks.push(task)) track.name = threadName(trace, task);
  });

  const order = (/** @type {Track} */ { tasks: [task] }) => [tasks.pid[task], tasks.tid[task]];
  const all = [
    ...[...cpus.values()].sort((a, b) => a.cpu - b.cpu),
    ...[...threads.values()].sort((a, b) => order(a)[0] - order(b)[0] || order(a)[1] - order(b)[1]),
  ];
  for (const track of all) {
    let top = 3 + (track.omitted.size > 0 ? OMITTED_HEIGHT : 0);
    const addRows = (/** @type {number[][]} */ rows, /** @type {number} */ height) => {
      for (const row of rows) {
        track.rows.push({ events: row, top, height });
        top += height;
      }
    };
    addRows(track.states, track.cpu < 0 ? THIN_HEIGHT : SPAN_HEIGHT);
    addRows(track.spans, SPAN_HEIGHT);
    addRows(track.moments, THIN_HEIGHT);
    track.height = Math.max(LEAST_TRACK_HEIGHT, top + 2);
  }
  return /** @type {Track[]} */ (all);
}

/**
 * The position in the row of the first event that ends at `time` or later.
 * @param {Trace} trace @param {number[]} row @param {number} time
 */
export function firstFrom(trace, row, time) {
  let [low, high] = [0, row.length];
  while (low < high) {
    const middle = (low + high) >> 1;
    if (endOf(trace, row[middle]) < time) low = middle + 1;
    else high = middle;
  }
  return low;
}

/**
 * For the address. A number cannot hold a time of day to the nanosecond, so the side's start leads.
 * @param {Data} data @param {Span} span
 */
export function formatSpan(data, [from, to]) {
  return [mainSide(data).startMs, Math.floor(from), Math.ceil(to)].join('_');
}

/** @param {Data} data @param {string} text @returns {Span} NaN if it makes no sense. */
export function parseSpan(data, text) {
  const [startMs, from, to] = text.split('_').map(Number);
  const shift = (startMs - mainSide(data).startMs) * 1e6;
  return [from + shift, to + shift];
}

/** The selected time, as far as it was traced. @param {View} view @param {Trace} trace */
export function wholeSpan({ data, state }, { range }) {
  const side = mainSide(data);
  const [from, to] = parseSteps(state.time, side).map((step) => step * side.stepMs * 1e6);
  const traced = [Math.max(from, range[0]), Math.min(to, range[1])];
  return /** @type {Span} */ (traced[0] < traced[1] ? traced : [from, to]);
}

/** What the tracks are zoomed to. @param {View} view @param {Trace} trace @returns {Span} */
export function shownSpan(view, trace) {
  const [whole, zoomed] = [wholeSpan(view, trace), parseSpan(view.data, view.state.span)];
  return zoomed[0] < zoomed[1] && zoomed[0] < whole[1] && whole[0] < zoomed[1] ? zoomed : whole;
}

/** What the filters and the search leave. @param {View} view @param {Trace} trace */
export function traceFilter({ data, state, pattern }, { tasks, names, events }) {
  const pid = mainSide(data).processes.pid[state.process];
  const byTask = tasks.tid.map(
    (tid, task) =>
      (!state.program || tasks.program[task] === state.program) &&
      (state.process < 0 || tasks.pid[task] === pid) &&
      (state.thread < 0 || tid === state.thread),
  );
  const byName = names.map((name) => !pattern || pattern.test(name));
  return {
    hasTrack: (/** @type {Track} */ track) =>
      track.cpu < 0 ? track.tasks.some((at) => byTask[at]) : [-1, track.cpu].includes(state.cpu),
    passes: (/** @type {number} */ event) =>
      byTask[events.task[event]] &&
      byName[events.name[event]] &&
      (state.cpu < 0 || events.cpu[event] === state.cpu),
  };
}
