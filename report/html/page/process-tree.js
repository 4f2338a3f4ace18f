// The process tree under the load chart. Siblings of one name share a lane, so that a thousand
// short compiles take one line.
import { beginPainting } from './canvas.js';
import { el, fill, hideTip, keyed, showTip, span, tipRow } from './dom.js';
import { formatCount, formatPart, formatWeight, plural } from './format.js';
import { programColour } from './load-chart.js';
import { loadBy, sumBy } from './tally.js';
/** @import { Side } from './data.js' */
/** @import { Store } from './state.js' */
/** @import { View } from './view.js' */

const LANE_HEIGHT = 20;
const MOST_LANES = 400;
const LANES_IN_VIEW = 12;

/**
 * @typedef {object} Lane
 * @property {string} name
 * @property {number} depth
 * @property {Lane | null} parent
 * @property {Map<string, Lane>} children
 * @property {number[]} processes The busiest first.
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
  const { amounts, all } = sumBy(data, side, filters, (task) => tasks.process[task]);
  const weightOf = (/** @type {number} */ process) => amounts.get(process)?.weight ?? 0;
  const root = newLane('', null);
  /** @type {Lane[]} */
  const laneOf = [];
  processes.name.forEach((name, process) => {
    const parent = laneOf[processes.parent[process]] ?? root;
    const lane = parent.children.get(name) ?? newLane(name, parent);
    parent.children.set(name, lane);
    lane.processes.push(process);
    lane.subtree += weightOf(process);
    laneOf.push(lane);
  });
  tasks.program.forEach((program, task) => {
    const lane = laneOf[tasks.process[task]];
    if (lane && (!lane.program || program === lane.name)) lane.program = program;
  });
  const every = [...new Set(laneOf)].reverse();
  for (const lane of every) {
    if (lane.parent) lane.parent.subtree += lane.subtree;
    lane.processes.sort((a, b) => weightOf(b) - weightOf(a));
  }
  const laneOfTask = (/** @type {number} */ task) => laneOf[tasks.process[task]];
  const busy = every.filter((lane) => lane.subtree > 0);
  return { lanes: busiestLanes(root, busy), count: busy.length, laneOfTask, filters, amounts, all };
}

/** In the tree's order, each below its parent. @param {Lane} root @param {Lane[]} busy */
function busiestLanes(root, busy) {
  busy.sort((a, b) => b.subtree - a.subtree || a.depth - b.depth);
  const kept = busy.slice(0, MOST_LANES);
  /** @type {(parent: Lane) => Lane[]} */
  const below = (parent) =>
    kept.filter((lane) => lane.parent === parent).flatMap((lane) => [lane, ...below(lane)]);
  return below(root);
}

export class ProcessTree {
  /** @param {Store} store @param {View} view @param {Side} side */
  constructor(store, view, side) {
    this.store = store;
    this.view = view;
    this.side = side;
    this.tree = buildLanes(view, side);
    this.labels = el('div', { className: 'gutter keeps-focus' });
    this.labels.onkeydown = (key) => this.press(key);
    this.canvas = el('canvas');
    this.note = el('p', { className: 'note' });
    const lanes = el('div', { className: 'lanes', tabIndex: -1 }, this.labels, this.canvas);
    this.element = el('div', {}, lanes, this.note);
  }

  /** @param {View} view */
  render(view) {
    this.view = view;
    this.tree = buildLanes(view, this.side);
    this.canvas.style.height = `${this.tree.lanes.length * LANE_HEIGHT}px`;
    this.paint();
    const left = this.tree.count - this.tree.lanes.length;
    this.note.hidden = this.tree.count <= LANES_IN_VIEW;
    fill(
      this.note,
      `${plural(this.tree.lanes.length, 'lane')}: scroll for the rest.`,
      left > 0 && ` ${formatCount(left)} smaller ones are left out.`,
    );
  }

  /** @param {[number, number]} steps */
  renderLabels(steps) {
    const { lanes, laneOfTask, filters } = this.tree;
    const { amounts, all } = sumBy(this.view.data, this.side, filters, laneOfTask, steps);
    const chosen = lanes.find(({ processes }) => processes.includes(this.view.state.process));
    const labels = lanes.map((lane) => {
      const { name, depth, processes } = lane;
      const label = el(
        'button',
        { className: 'lane', ariaPressed: String(lane === chosen), title: name },
        span('name', name),
        processes.length > 1 && span('muted', `×${formatCount(processes.length)}`),
        span('number muted', formatPart(amounts.get(lane), all)),
      );
      label.style.paddingLeft = `${6 + 8 * Math.min(depth, 10)}px`;
      label.tabIndex = lane === (chosen ?? lanes[0]) ? 0 : -1;
      label.onclick = () => this.choose(lane === chosen ? -1 : processes[0]);
      label.onfocus = () => {
        if (!label.matches(':focus-visible')) return;
        const { right, top } = label.getBoundingClientRect();
        const process = lane === chosen ? this.view.state.process : processes[0];
        this.describe(process, { clientX: right, clientY: top });
      };
      label.onblur = hideTip;
      return keyed(Math.min(...processes), label);
    });
    fill(this.labels, ...labels);
  }

  /** @param {number} process -1 for all. */
  choose(process) {
    this.store.go({ process, thread: -1 });
  }

  /** Up and down change lanes, left and right processes. @param {KeyboardEvent} event */
  press(event) {
    const labels = /** @type {HTMLElement[]} */ ([...this.labels.children]);
    const at = labels.findIndex((label) => label === event.target);
    const down = { ArrowUp: -1, ArrowDown: 1 }[event.key];
    const across = { ArrowLeft: -1, ArrowRight: 1 }[event.key];
    if ((!down && !across) || event.altKey) return;
    event.preventDefault();
    if (down) labels[at + down]?.focus();
    if (!across) return;
    const { processes } = this.tree.lanes[at];
    const next = Math.max(0, processes.indexOf(this.view.state.process) + across);
    this.store.adjust({ process: processes[Math.min(next, processes.length - 1)], thread: -1 });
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
    const alive = (/** @type {number} */ process) =>
      processes.start[process] <= ms + pixel && ms - pixel <= processes.end[process];
    return lane?.processes.find(alive) ?? -1;
  }

  /** @param {number} process @param {{clientX: number, clientY: number}} pointer */
  describe(process, pointer) {
    if (process < 0) return hideTip();
    const { name, pid, command, start, end } = this.side.processes;
    showTip(
      pointer,
      el('strong', {}, `${name[process]} (${pid[process]})`),
      el('div', { className: 'muted' }, command[process]),
      tipRow('Alive here', formatWeight('nanoseconds', (end[process] - start[process]) * 1e6)),
      tipRow('Share', formatPart(this.tree.amounts.get(process), this.tree.all) || '0%'),
    );
  }
}
