// The process tree under the load chart. Siblings of one name share a lane, so that a thousand
// short compiles take one line.
import { beginPainting } from './canvas.js';
import { el, fill, hideTip, showTip, span, tipRow } from './dom.js';
import { formatCount, formatDuration, formatShare } from './format.js';
import { loadShares, programColour } from './load-chart.js';
import { forEachRow } from './tally.js';
/** @import { Side } from './data.js' */
/** @import { View } from './view.js' */

const LANE_HEIGHT = 20;
const MOST_LANES = 80;

/**
 * @typedef {object} Lane
 * @property {string} name
 * @property {number} depth
 * @property {Lane | null} parent
 * @property {Map<string, Lane>} children
 * @property {number[]} processes
 * @property {number} program
 * @property {number[]} load By step; sparse.
 * @property {number} subtree Its weight, with that of the lanes below it.
 */

/** @param {string} name @param {Lane | null} parent @returns {Lane} */
function newLane(name, parent) {
  const depth = parent ? parent.depth + 1 : -1;
  const counts = { program: -1, load: [], subtree: 0 };
  return { name, depth, parent, children: new Map(), processes: [], ...counts };
}

/** @param {View} view @param {Side} side */
function buildLanes({ data, state }, side) {
  const { processes, tasks, rows } = side;
  const root = newLane('', null);
  /** @type {Lane[]} */
  const laneOf = [];
  processes.name.forEach((name, process) => {
    const parent = laneOf[processes.parent[process]] ?? root;
    const lane = parent.children.get(name) ?? newLane(name, parent);
    parent.children.set(name, lane);
    lane.processes.push(process);
    laneOf.push(lane);
  });
  const weights = new Float64Array(laneOf.length);
  const load = new Float64Array(side.steps);
  forEachRow(data, side, { ...state, process: -1, thread: -1 }, (row, weight) => {
    const process = tasks.process[rows.task[row]];
    const lane = laneOf[process];
    load[rows.step[row]] += weight;
    if (!lane) return;
    weights[process] += weight;
    lane.subtree += weight;
    lane.load[rows.step[row]] = (lane.load[rows.step[row]] ?? 0) + weight;
    const program = tasks.program[rows.task[row]];
    if (lane.program < 0 || data.programs[program] === lane.name) lane.program = program;
  });
  const all = [...new Set(laneOf)].reverse();
  for (const lane of all) {
    if (lane.parent) lane.parent.subtree += lane.subtree;
  }
  return { lanes: busiestLanes(root, all), weights, load, total: load.reduce((a, b) => a + b) };
}

/** In the tree's order, each below its parent. @param {Lane} root @param {Lane[]} all */
function busiestLanes(root, all) {
  const busy = all.filter((lane) => lane.subtree > 0);
  busy.sort((a, b) => b.subtree - a.subtree || a.depth - b.depth);
  const kept = busy.slice(0, MOST_LANES);
  /** @type {(parent: Lane) => Lane[]} */
  const below = (parent) =>
    kept.filter((lane) => lane.parent === parent).flatMap((lane) => [lane, ...below(lane)]);
  return below(root);
}

export class ProcessTree {
  /** @param {View} view @param {Side} side */
  constructor(view, side) {
    this.view = view;
    this.side = side;
    /** @type {ReturnType<typeof buildLanes>} */
    this.tree = { lanes: [], weights: new Float64Array(), load: new Float64Array(), total: 0 };
    this.labels = el('div', { className: 'gutter' });
    this.canvas = el('canvas');
    this.element = el('div', { className: 'lanes' }, this.labels, this.canvas);
  }

  /** @param {View} view */
  render(view) {
    this.view = view;
    this.tree = buildLanes(view, this.side);
    this.canvas.style.height = `${this.tree.lanes.length * LANE_HEIGHT}px`;
    this.paint();
  }

  /** @param {[number, number]} steps */
  renderLabels(steps) {
    const shares = loadShares(this.tree.lanes.map(({ load }) => load), steps, this.tree.load);
    const labels = this.tree.lanes.map(({ name, depth, processes }, at) => {
      const label = el(
        'div',
        { className: 'lane', title: name },
        span('name', name),
        processes.length > 1 && span('muted', `×${formatCount(processes.length)}`),
        span('number muted', shares[at]),
      );
      label.style.paddingLeft = `${6 + 8 * Math.min(depth, 10)}px`;
      return label;
    });
    fill(this.labels, ...labels);
  }

  /** A thin line for each process's life, and a bar where it was sampled. */
  paint() {
    const { pen, width, colour } = beginPainting(this.canvas);
    const { steps, stepMs, processes } = this.side;
    const xOf = (/** @type {number} */ ms) => Math.round((ms * width) / (steps * stepMs));
    this.tree.lanes.forEach((lane, at) => {
      const y = at * LANE_HEIGHT;
      for (const process of lane.processes) {
        const chosen = process === this.view.state.process;
        const x = xOf(processes.start[process]);
        const size = Math.max(1, xOf(processes.end[process]) - x - 1);
        pen.fillStyle = colour(chosen ? 'accent' : 'series-rest');
        pen.fillRect(x, y + 16, size, chosen ? 3 : 1);
        pen.fillRect(x, y + 13, 1, 4);
      }
      const peak = lane.load.reduce((a, b) => Math.max(a, b), 0);
      pen.fillStyle = colour(programColour(lane.program));
      lane.load.forEach((load, step) => {
        const [x, size] = [xOf(step * stepMs), Math.max(1, (12 * load) / peak)];
        pen.fillRect(x, y + 16 - size, Math.max(1, xOf((step + 1) * stepMs) - x), size);
      });
    });
  }

  /** The busiest process alive under the pointer, or -1. @param {MouseEvent} pointer */
  processAt(pointer) {
    const { left, top, width } = this.canvas.getBoundingClientRect();
    const { steps, stepMs, processes } = this.side;
    const pixel = (steps * stepMs) / width;
    const ms = (pointer.clientX - left) * pixel;
    const lane = this.tree.lanes[Math.floor((pointer.clientY - top) / LANE_HEIGHT)];
    const alive = (lane?.processes ?? []).filter(
      (process) => processes.start[process] <= ms + pixel && ms - pixel <= processes.end[process],
    );
    return alive.sort((a, b) => this.tree.weights[b] - this.tree.weights[a])[0] ?? -1;
  }

  /** @param {MouseEvent} pointer */
  hover(pointer) {
    const process = this.processAt(pointer);
    if (process < 0) return hideTip();
    const { name, pid, command, start, end } = this.side.processes;
    showTip(
      pointer,
      el('strong', {}, `${name[process]} (${pid[process]})`),
      el('div', { className: 'muted' }, command[process]),
      tipRow('Alive in this profile', formatDuration((end[process] - start[process]) * 1e6)),
      tipRow('Share', formatShare(this.tree.weights[process] / this.tree.total)),
    );
  }
}
