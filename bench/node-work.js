// Builds trees of objects, and prints them as HTML.
//
//     node-work.js ROUNDS
'use strict';

class Element {
  /** @param {number} depth */
  constructor(depth) {
    this.text = `level <${depth}>`;
    /** @type {Element[]} */
    this.children = depth > 0 ? [new Element(depth - 1), new Element(depth - 1)] : [];
  }

  /** @returns {string} */
  html() {
    const inner = this.children.map((child) => child.html()).join('');
    return `<li>${this.text.replaceAll('<', '&lt;')}<ul>${inner}</ul></li>`;
  }
}

for (let round = 0; round < Number(process.argv[2]); ++round) new Element(10).html();
