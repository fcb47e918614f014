// The values of a run, as `src/tools/view/replay/track.rs` packs them.

/** Reads whole numbers in LEB128. */
class Reader {
  /**
   * @param {DataView} bytes
   * @param {number} position
   */
  constructor(bytes, position) {
    this.bytes = bytes;
    this.position = position;
  }

  whole() {
    let number = 0;
    for (let scale = 1; ; scale *= 128) {
      const byte = this.bytes.getUint8(this.position++);
      number += (byte & 127) * scale;
      if (byte < 128) return number;
    }
  }

  /** Reads a track's length, and returns where it ends. */
  endOfTrack() {
    const length = this.whole();
    return this.position + length;
  }

  /** @param {number} form Nothing for 0, one byte, a single float or a double. */
  value(form) {
    const { bytes, position } = this;
    this.position += [0, 1, 4, 8][form];
    if (form === 0) return 0;
    if (form === 1) return bytes.getUint8(position);
    return form === 2 ? bytes.getFloat32(position, true) : bytes.getFloat64(position, true);
  }
}

/** The changes of one value. The first is on row 0. */
export class Track {
  rows = [0];
  values = [0];

  /** @param {Reader} reader */
  constructor(reader) {
    const end = reader.endOfTrack();
    for (let row = 0; reader.position < end;) {
      const head = reader.whole();
      const form = head % 4;
      row += (head - form) / 4;
      const value = reader.value(form);
      if (row === 0) this.values[0] = value;
      else {
        this.rows.push(row);
        this.values.push(value);
      }
    }
  }

  /**
   * The latest change at or before a row.
   * @param {number} row
   */
  indexAt(row) {
    let low = 0;
    let high = this.rows.length;
    while (high - low > 1) {
      const middle = (low + high) >>> 1;
      if (this.rows[middle] <= row) low = middle;
      else high = middle;
    }
    return low;
  }

  /** @param {number} row */
  at(row) {
    return this.values[this.indexAt(row)];
  }
}

/** All tracks of a run. Each is decoded when it is first asked for. */
export class Tracks {
  /** @type {number[]} */
  starts = [];
  /** @type {Map<number, Track>} */
  decoded = new Map();

  /** @param {DataView} bytes */
  constructor(bytes) {
    this.bytes = bytes;
    const reader = new Reader(bytes, 0);
    while (reader.position < bytes.byteLength) {
      this.starts.push(reader.position);
      reader.position = reader.endOfTrack();
    }
  }

  /** @param {number} number */
  get(number) {
    const track =
      this.decoded.get(number) ?? new Track(new Reader(this.bytes, this.starts[number]));
    this.decoded.set(number, track);
    return track;
  }
}
