// Protocol buffers' wire format, with no schema.

/** @param {Uint8Array} bytes @param {number} at @returns {[value: bigint, next: number]} */
export function readVarint(bytes, at) {
  let value = 0n;
  for (let shift = 0n; ; shift += 7n) {
    value |= BigInt(bytes[at] & 127) << shift;
    if (bytes[at++] < 128) return [value, at];
  }
}

export class Message {
  /** @param {Uint8Array} bytes */
  constructor(bytes) {
    /** @type {Map<number, any[]>} A bigint or bytes for each time that a field stands. */
    this.fields = new Map();
    for (let at = 0, tag, value; at < bytes.length; ) {
      [tag, at] = readVarint(bytes, at);
      [value, at] = readVarint(bytes, at);
      if ((tag & 7n) === 2n) value = bytes.subarray(at, (at += Number(value)));
      else if (tag & 7n) throw new Error(`wire type ${tag & 7n}`);
      const field = Number(tag >> 3n);
      if (!this.fields.get(field)?.push(value)) this.fields.set(field, [value]);
    }
  }

  /** @param {number} field @returns {bigint} */
  number(field) {
    return this.fields.get(field)?.[0] ?? 0n;
  }

  /** @param {number} field */
  text(field) {
    return Buffer.from(this.fields.get(field)?.[0] ?? []).toString();
  }

  /** @param {number} field */
  messages(field) {
    return (this.fields.get(field) ?? []).map((bytes) => new Message(bytes));
  }
}

/** @param {number} value @returns {number[]} */
const varint = (value) => (value < 128 ? [value] : [(value & 127) | 128, ...varint(value >>> 7)]);

/** One field. @param {number} field @param {number | Uint8Array} value */
export function encode(field, value) {
  if (typeof value === 'number') return Buffer.from([...varint(field << 3), ...varint(value)]);
  const head = Buffer.from([...varint((field << 3) | 2), ...varint(value.length)]);
  return Buffer.concat([head, value]);
}
