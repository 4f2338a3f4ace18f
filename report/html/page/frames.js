// The flame graph's tree. Children are made when first asked for, so a zoom costs only what shows.
/** @import { Tally } from './tally.js' */
/** @import { View } from './view.js' */

export class Frame {
  /**
   * @param {View} view @param {Frame | null} parent @param {number} fn
   * @param {number[]} nodes The nodes of the call tree that it stands for.
   * @param {number[] | null} leaves When inverted: where the stack through each node ends.
   */
  constructor(view, parent, fn, nodes, leaves) {
    this.view = view;
    this.parent = parent;
    this.fn = fn;
    this.nodes = nodes;
    this.leaves = leaves;
    /** @type {number} */
    this.depth = parent ? parent.depth + 1 : 0;
    /** @type {Frame[] | null} */
    this.knownChildren = null;

    const widths = (view.state.baseWidths && view.baseline) || view.tally;
    this.width = this.measure(widths).weight;
  }

  /** @param {Tally} tally */
  measure(tally) {
    if (!this.parent) return tally.all;
    return this.leaves ? tally.nodeSelf.sum(this.leaves) : tally.nodeTotal.sum(this.nodes);
  }

  /** Widest first. @returns {Frame[]} */
  get children() {
    this.knownChildren ??= (this.leaves ? this.callers(this.leaves) : this.callees())
      .filter((frame) => frame.width > 0)
      .sort((a, b) => b.width - a.width || a.fn - b.fn);
    return this.knownChildren;
  }

  callees() {
    const { fn, end } = this.view.data.tree;
    const [node] = this.nodes;
    const frames = [];
    for (let child = node + 1; child < end[node]; child = end[child]) {
      frames.push(new Frame(this.view, this, fn[child], [child], null));
    }
    return frames;
  }

  /** @param {number[]} leaves */
  callers(leaves) {
    const { fn, parent } = this.view.data.tree;
    /** @type {Map<number, [number[], number[]]>} */
    const groups = new Map();
    leaves.forEach((leaf, at) => {
      const node = this.parent ? parent[this.nodes[at]] : leaf;
      if (node <= 0) return;
      let group = groups.get(fn[node]);
      if (!group) groups.set(fn[node], (group = [[], []]));
      group[0].push(node);
      group[1].push(leaf);
    });
    return [...groups].map(([caller, group]) => new Frame(this.view, this, caller, ...group));
  }

  /** As State.zoom holds it. */
  get path() {
    const functions = [];
    for (let frame = /** @type {Frame} */ (this); frame.parent; frame = frame.parent) {
      functions.push(frame.fn);
    }
    return functions.reverse().join('.');
  }

  /** Follows the path as far as the filters leave it samples. @param {string} path */
  descend(path) {
    let frame = /** @type {Frame} */ (this);
    for (const fn of path.split('.')) {
      const child = frame.children.find((candidate) => String(candidate.fn) === fn);
      if (!child) break;
      frame = child;
    }
    return frame;
  }
}

/** @param {View} view */
export function rootFrame(view) {
  if (!view.state.inverted) return new Frame(view, null, 0, [0], null);
  const leaves = [];
  for (let node = 0; node < view.data.tree.fn.length; node++) {
    if (view.tally.nodeSelf.weight[node] || view.baseline?.nodeSelf.weight[node]) leaves.push(node);
  }
  return new Frame(view, null, 0, leaves, leaves);
}

/**
 * The frame that shows a node of the call tree. When inverted, it is the one in the node's heaviest
 * stack.
 * @param {Frame} root @param {Tally} tally @param {number} node
 */
export function frameOfNode(root, { tree, nodeSelf }, node) {
  let [inner, outer] = [node, 0];
  if (root.leaves) {
    outer = tree.parent[node];
    for (let below = node; below < tree.end[node]; below++) {
      if (nodeSelf.weight[below] > nodeSelf.weight[inner]) inner = below;
    }
  }
  const path = [];
  for (; inner !== outer; inner = tree.parent[inner]) path.push(tree.fn[inner]);
  return root.descend((root.leaves ? path : path.reverse()).join('.'));
}

/** @typedef {{frame: Frame, x: number, width: number}} Box */

/**
 * The boxes that are wide enough to see, by depth and from left to right.
 * @param {Frame} zoomed @param {number} width In pixels.
 */
export function layOutFrames(zoomed, width) {
  /** @type {Box[][]} */
  const rows = [];
  for (let frame = /** @type {Frame | null} */ (zoomed); frame; frame = frame.parent) {
    rows[frame.depth] = [{ frame, x: 0, width }];
  }
  const scale = width / zoomed.width;
  for (;;) {
    const row = [];
    for (const box of rows[rows.length - 1]) {
      let { x } = box;
      for (const frame of box.frame.children) {
        if (frame.width * scale < 1) break;
        row.push({ frame, x, width: frame.width * scale });
        x += frame.width * scale;
      }
    }
    if (row.length === 0) return rows;
    rows.push(row);
  }
}
