/** Pseudo-random values that a seed replays. */
export class Random {
  #state;

  /** @param {number} seed */
  constructor(seed) {
    this.#state = seed >>> 0;
  }

  /** A counter through an integer hash: 32 bits. */
  bits() {
    this.#state = (this.#state + 0x9e3779b9) >>> 0;
    let value = Math.imul(this.#state ^ (this.#state >>> 16), 0x85ebca6b);
    value = Math.imul(value ^ (value >>> 13), 0xc2b2ae35);
    return (value ^ (value >>> 16)) >>> 0;
  }

  /** An integer from 0 up to, but not including, `limit`. @param {number} limit */
  below(limit) {
    return Math.floor((this.bits() / 2 ** 32) * limit);
  }

  /** @param {number} probability */
  chance(probability) {
    return this.bits() < probability * 2 ** 32;
  }

  /** @template T @param {readonly T[]} choices @returns {T} */
  pick(choices) {
    return choices[this.below(choices.length)];
  }

  /** From `least` to `most` results of `make`. @template T @param {number} least @param {number} most @param {() => T} make */
  several(least, most, make) {
    return Array.from({ length: least + this.below(most - least + 1) }, make);
  }

  /** @param {number} length */
  bytes(length) {
    const words = Uint32Array.from({ length: Math.ceil(length / 4) }, () => this.bits());
    return Buffer.from(words.buffer, 0, length);
  }

  /** 32 hex digits, like a generated id or a revision's hash. */
  hex() {
    return this.bytes(16).toString('hex');
  }
}
