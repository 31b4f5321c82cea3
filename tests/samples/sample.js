'use strict';

import { scale } from './scale.js';
const path = require('path');

const LIMIT = 40;

/** The net weight. */
export default function weigh(bags) {
  return bags * 25;
}

// Sifts the flour.
export const sift = async (flour) => {
  return flour;
};

exports.grind = function (grain) {
  return grain;
};

Mill.prototype.stop = function () {};

class Silo {
  capacity = 900;

  // Takes from the bottom.
  take(amount) {
    return amount;
  }

  fill = () => {};
}

const tools = {
  size: 2,
  // Sweeps up.
  sweep() {},
  oil: function () {},
};

(function (root, factory) {
  root.mill = factory();
})(this, function () {
  // Hidden from callers.
  function turn() {}
  return turn;
});

describe('silo', () => {
  beforeEach(() => {});

  // The usual case.
  it('takes grain', () => {
    new Silo().take(1);
  });
});
