// The process tree under the load chart. Siblings of one name share a lane, so that a thousand
// short compiles take one line.
import { beginPainting } from './canvas.js';
import { el, fill, hideTip, showTip, span, tipRow } from './dom.js';
import { formatCount, formatPart, formatWeight } from './format.js';
import { programColour } from './load-chart.js';
import { loadBy, weighBy } from './tally.js';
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
 * @property {string} program
 * @property {number} subtree Its weight, with that of the lanes below it.
 */

/** @param {string} name @param {Lane | null} parent @returns {Lane} */
function newLane(name, parent) {
  const depth = parent ? parent.depth + 1 : -1;
  return { name, depth, parent, children: new Map(), processes: [], program: '', subtree: 0 };
}

/** @param {View} view @param {Side} side */
function buildLanes({ data, state }, side) {
  const { processes, tasks } = side;
  const filters = { ...state, process: -1, thread: -1 };
  const { weights, all } = weighBy(data, side, filters, (task) => tasks.process[task]);
  const root = newLane('', null);
  /** @type {Lane[]} */
  const laneOf = [];
  processes.name.forEach((name, process) => {
    const parent = laneOf[processes.parent[process]] ?? root;
    const lane = parent.children.get(name) ?? newLane(name, parent);
    parent.children.set(name, lane);
    lane.processes.push(process);
    lane.subtree += weights.get(process) ?? 0;
    laneOf.push(lane);
  });
  tasks.program.forEach((program, task) => {
    const lane = laneOf[tasks.process[task]];
    if (lane && (!lane.program || program === lane.name)) lane.program = program;
  });
  const every = [...new Set(laneOf)].reverse();
  for (const lane of every) {
    if (lane.parent) lane.parent.subtree += lane.subtree;
  }
  const laneOfTask = (/** @type {number} */ task) => laneOf[tasks.process[task]];
  return { lanes: busiestLanes(root, every), laneOfTask, filters, weights, all };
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
    this.tree = buildLanes(view, side);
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
    const { lanes, laneOfTask, filters } = this.tree;
    const { weights, all } = weighBy(this.view.data, this.side, filters, laneOfTask, steps);
    const labels = lanes.map((lane) => {
      const { name, depth, processes } = lane;
      const label = el(
        'div',
        { className: 'lane', title: name },
        span('name', name),
        processes.length > 1 && span('muted', `×${formatCount(processes.length)}`),
        span('number muted', formatPart(weights.get(lane), all)),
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
    const { lanes, laneOfTask, filters } = this.tree;
    const loads = loadBy(this.view.data, this.side, filters, laneOfTask);
    lanes.forEach((lane, at) => {
      const y = at * LANE_HEIGHT;
      for (const process of lane.processes) {
        const chosen = process === this.view.state.process;
        const x = xOf(processes.start[process]);
        const size = Math.max(1, xOf(processes.end[process]) - x - 1);
        pen.fillStyle = colour(chosen ? 'accent' : 'series-rest');
        pen.fillRect(x, y + 16, size, chosen ? 3 : 1);
        pen.fillRect(x, y + 13, 1, 4);
      }
      const peak = Math.max(...(loads.get(lane) ?? []));
      pen.fillStyle = colour(programColour(this.view.data, lane.program));
      loads.get(lane)?.forEach((load, step) => {
        if (load === 0) return;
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
    const weight = (/** @type {number} */ process) => this.tree.weights.get(process) ?? 0;
    return alive.sort((a, b) => weight(b) - weight(a))[0] ?? -1;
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
      tipRow('Alive here', formatWeight('nanoseconds', (end[process] - start[process]) * 1e6)),
      tipRow('Share', formatPart(this.tree.weights.get(process), this.tree.all) || '0%'),
    );
  }
}
