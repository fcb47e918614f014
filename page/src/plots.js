// The model's panels. All share the cursor and the zoom.

import { Scale, axes, bands, colourOf, equalize, extent, scales } from "page/chart.js";
import { MODEL, curveOf, keptRow, run, timeOf, track } from "page/data.js";
import { byId, make, pen, setText, swatch, whenChanged } from "page/dom.js";
import { WHOLE_RUN, follow, reading, state, update } from "page/state.js";

/** @typedef {import("page/data.js").Series} Series */

const FEWEST_ROWS = 4;

/** @param {Series} series */
const trackOf = (series) => track(MODEL, series.feed);

/**
 * Its changes within the view, and one more at each end.
 * @param {Series} series
 */
function inView(series) {
  const all = curveOf(series.feed);
  const [first, last] = state.view.map((row) => all.indexAt(row));
  return {
    rows: all.rows.slice(first, last + 2),
    values: all.values.slice(first, last + 2),
    count: last + 1 - first,
  };
}

/**
 * @param {Series[]} lines
 * @param {string | null} title
 * @param {Series} [across] What the lines are plotted against, unless that is time.
 */
function frame(lines, title, across) {
  const all = across ? [...lines, across] : lines;
  const readings = all.map(() => make("b", ""));
  const key = all.map((line, at) =>
    swatch(
      line.isSymbol || at === lines.length ? "transparent" : colourOf(at),
      line.name,
      readings[at],
    ),
  );
  const className = across ? "plot phase" : "plot";
  const canvas = make("canvas", "");
  const area = make("div", "area", canvas);
  byId("plots").append(
    make("section", className, make("h2", "", title ?? "", make("span", "key", ...key)), area),
  );
  follow(() => all.forEach((line, at) => setText(readings[at], reading(MODEL, [line]).shown)));
  return { area, canvas };
}

/**
 * A double click shows the whole run. Its two clicks have moved the cursor, so that goes back.
 * @param {HTMLElement} element
 * @param {(event: MouseEvent) => boolean} [counts]
 */
export function undoZoomOnDoubleClick(element, counts = () => true) {
  let rowBefore = state.row;
  /** @param {MouseEvent} event */
  const remember = (event) => event.detail === 1 && (rowBefore = state.row);
  element.addEventListener("click", remember, { capture: true });
  element.ondblclick = (event) => counts(event) && update({ view: WHOLE_RUN, row: rowBefore });
}

/**
 * A click moves the cursor; a drag, or the wheel with Ctrl, zooms.
 * @param {HTMLElement} area
 * @param {() => Scale} rows
 */
function listen(area, rows) {
  /** @param {MouseEvent} event */
  const pixelOf = (event) => event.clientX - area.getBoundingClientRect().left;
  let wasDragged = false;
  /** @param {number[]} ends */
  const zoom = (ends) => {
    const view = [Math.max(Math.min(...ends), 0), Math.min(Math.max(...ends), WHOLE_RUN[1])];
    if (view[1] - view[0] >= FEWEST_ROWS) update({ view });
  };
  undoZoomOnDoubleClick(area);
  area.onclick = (event) => {
    if (!wasDragged) update({ row: rows().value(pixelOf(event)) });
  };

  area.onwheel = (event) => {
    if (!event.ctrlKey) return;
    event.preventDefault();
    const middle = rows().value(pixelOf(event));
    zoom(state.view.map((row) => middle + (row - middle) * 1.003 ** event.deltaY));
  };
  area.onpointerdown = (down) => {
    const drag = area.appendChild(make("div", "drag"));
    area.setPointerCapture(down.pointerId);
    area.onpointermove = (move) => {
      drag.style.left = `${Math.min(pixelOf(down), pixelOf(move))}px`;
      drag.style.width = `${Math.abs(move.clientX - down.clientX)}px`;
    };
    area.onlostpointercapture = () => drag.remove();
    area.onpointerup = (up) => {
      wasDragged = Math.abs(up.clientX - down.clientX) >= 5;
      if (wasDragged) zoom([down, up].map((event) => rows().value(pixelOf(event))));
    };
  };
}

/**
 * @param {CanvasRenderingContext2D} context
 * @param {ReturnType<typeof inView>} changes
 * @param {Scale[]} both
 */
function curve(context, { rows, values }, [x, y]) {
  context.beginPath();
  rows.forEach((row, at) => {
    // A value that has not changed was still there on the kept row before.
    if (row - 1 > rows[at - 1] && keptRow(row - 1) > rows[at - 1])
      context.lineTo(x.pixel(keptRow(row - 1)), y.pixel(values[at - 1]));
    context.lineTo(x.pixel(row), y.pixel(values[at]));
  });
  if (rows[rows.length - 1] < x.high) context.lineTo(x.end, y.pixel(values[values.length - 1]));
  context.stroke();
}

/**
 * @param {CanvasRenderingContext2D} context
 * @param {Series[]} lines
 * @param {Scale[]} both
 */
function symbolBands(context, lines, [x, y]) {
  const height = (y.start - y.end) / lines.length;
  context.textAlign = "center";
  lines.forEach((line, at) => {
    bands(trackOf(line), x, (symbol, left, width) => {
      const [top, text] = [y.end + at * height, run.symbols[symbol]];
      context.fillStyle = symbol ? `${colourOf(symbol - 1)}70` : "transparent";
      context.fillRect(left, top, width, height - 3);
      context.fillStyle = "#22262b";
      if (context.measureText(text).width + 6 < width)
        context.fillText(text, left + width / 2, top + height / 2 - 1);
    });
  });
}

/**
 * @param {Series[]} lines All numbers, or all symbols.
 * @param {string | null} title
 */
function againstTime(lines, title) {
  const { area, canvas } = frame(lines, title);
  const { isSymbol } = lines[0];
  if (isSymbol && area.parentElement)
    area.parentElement.style.flex = `0 0 ${60 + 28 * lines.length}px`;
  const cursor = area.appendChild(make("div", "cursor"));
  let rows = new Scale([0, 1], [0, 1]);
  const draw = () => {
    const { context, ...size } = pen(canvas);
    const shown = lines.map(inView);
    const [x, y] = scales(
      state.view.map(timeOf),
      extent(shown.map(({ values, count }) => values.slice(0, count))),
      size,
    );
    rows = new Scale(state.view, [x.start, x.end]);
    axes(context, [x, y], !isSymbol);
    context.fillStyle = "#cc2222";
    run.failures.forEach(({ row }) =>
      context.fillRect(rows.pixel(row) - 0.5, y.end, 1, y.start - y.end),
    );
    if (isSymbol) return symbolBands(context, lines, [rows, y]);
    shown.forEach((changes, at) => {
      [context.strokeStyle, context.lineWidth] = [colourOf(at), changes.count > 5000 ? 1 : 1.7];
      curve(context, changes, [rows, y]);
    });
  };
  follow(whenChanged(() => [state.view, canvas.clientWidth, canvas.clientHeight], draw));
  follow(() => placeCursor(cursor, rows));
  listen(area, () => rows);
}

/**
 * @param {HTMLElement} cursor
 * @param {Scale} rows
 */
export function placeCursor(cursor, rows) {
  cursor.hidden = state.row < rows.low || state.row > rows.high;
  cursor.style.left = `${rows.pixel(state.row) - 0.75}px`;
}

/**
 * One value against another, over the rows of the view.
 * @param {Series} across
 * @param {Series[]} lines
 * @param {string | null} title
 */
function againstValue(across, lines, title) {
  const { area, canvas } = frame(
    lines,
    title ?? `${lines.map(({ name }) => name).join(", ")} against ${across.name}`,
    across,
  );
  const spots = lines.map(() => area.appendChild(make("div", "spot")));
  let [x, y] = scales([0, 1], [0, 1], canvas);
  const draw = () => {
    const { context, ...size } = pen(canvas);
    const [xs, ys] = [[across], lines].map((all) => extent(all.map((line) => inView(line).values)));
    [x, y] = scales(xs, ys, size);
    if (Math.abs(Math.log10((xs[1] - xs[0]) / (ys[1] - ys[0]))) <= 1) equalize([x, y]);
    axes(context, [x, y]);
    lines.forEach((line, at) => {
      [context.strokeStyle, context.lineWidth] = [colourOf(at), 1.5];
      context.beginPath();
      for (let row = state.view[0]; row < state.view[1] + run.stride; row += run.stride) {
        context.lineTo(x.pixel(trackOf(across).at(row)), y.pixel(trackOf(line).at(row)));
      }
      context.stroke();
    });
  };
  follow(whenChanged(() => [state.view, canvas.clientWidth, canvas.clientHeight], draw));
  undoZoomOnDoubleClick(area);
  area.onpointermove = (event) => event.buttons === 1 && goToNearest(event);
  area.onclick = goToNearest;
  /** @param {MouseEvent} event */
  function goToNearest({ clientX, clientY }) {
    const { left, top } = area.getBoundingClientRect();
    let nearest = { row: state.row, gap: Infinity };
    for (let row = keptRow(Math.ceil(state.view[0])); row <= state.view[1]; row += run.stride) {
      const sideways = left + x.pixel(trackOf(across).at(row)) - clientX;
      for (const line of lines) {
        const gap = Math.hypot(sideways, top + y.pixel(trackOf(line).at(row)) - clientY);
        if (gap < nearest.gap) nearest = { row, gap };
      }
    }
    update({ row: nearest.row });
  }
  follow(() => {
    spots.forEach(({ style }, at) => {
      style.left = `${x.pixel(trackOf(across).at(state.row))}px`;
      style.top = `${y.pixel(trackOf(lines[at]).at(state.row))}px`;
    });
  });
}

export function start() {
  for (const { title, x, lines } of run.panels) {
    const sorts = [false, true].map((isSymbol) =>
      lines.filter((line) => line.isSymbol === isSymbol),
    );
    if (x) againstValue(x, lines, title);
    else
      sorts
        .filter((sort) => sort.length)
        .forEach((sort, at) => againstTime(sort, at ? null : title));
  }
}
