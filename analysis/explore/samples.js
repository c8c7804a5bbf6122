// The samples, and their reduction to as many steps as a view has room for.

/** Reads what packing.py wrote. */
async function unpack({ width, step, bytes }) {
  const text = atob(bytes);
  const packed = new Uint8Array(text.length);
  for (let i = 0; i < text.length; i++) packed[i] = text.charCodeAt(i);
  const stream = new Response(packed).body.pipeThrough(new DecompressionStream("deflate"));
  const planes = new Uint8Array(await new Response(stream).arrayBuffer());
  const count = planes.length / width;
  const joined = new Uint8Array(planes.length);
  for (let plane = 0; plane < width; plane++) {
    for (let i = 0; i < count; i++) joined[i * width + plane] = planes[plane * count + i];
  }
  const values = width === 8 ? new Float64Array(joined.buffer) : new Float32Array(joined.buffer);
  for (let i = 0; i < count; i++) values[i] *= step;
  return values;
}

async function readRecording() {
  const contents = JSON.parse(byId("contents").textContent);
  byId("contents").remove();
  for (const name of ["start", "elapsed", "totalMilliwatts"]) contents[name] = await unpack(contents[name]);
  const seriesOf = (...keys) => contents.panels.filter((each) => keys.includes(each.key)).flatMap((each) => each.series);
  for (const series of contents.panels.flatMap((panel) => panel.series)) series.values = await unpack(series.values);
  // A frequency counts for as much as its cores were busy.
  for (const series of seriesOf("frequency")) {
    series.busy = seriesOf("residency", "gpu").find((each) => each.name === series.name)?.values;
  }
  const { start, elapsed } = contents;
  const end = start.map((time, i) => time + elapsed[i]);
  const middle = start.map((time, i) => time + elapsed[i] / 2);
  return { ...contents, end, middle, rails: seriesOf("power") };
}

const recording = await readRecording();

/** How many of the ascending `values` lie below `limit`, or at it too if `inclusive`. */
function countBelow(values, limit, inclusive = false) {
  let [low, high] = [0, values.length];
  while (low < high) {
    const half = (low + high) >> 1;
    if (values[half] < limit || (inclusive && values[half] === limit)) low = half + 1;
    else high = half;
  }
  return low;
}

/** The samples from position `first` up to `stop`, with their outer edges. */
const stretchOf = (first, stop) => ({ first, stop, start: recording.start[first], end: recording.end[stop - 1] });

function nonEmpty(first, stop) {
  return stop > first ? stretchOf(first, stop) : null;
}

const touching = (from, to) => nonEmpty(countBelow(recording.end, from, true), countBelow(recording.start, to));

/** The rule of --from and --to. */
const centredIn = (from, to) => nonEmpty(countBelow(recording.middle, from), countBelow(recording.middle, to, true));

/** Stretches of about `seconds` that cover the view: single samples, once there is room for each. */
function binsOf(from, to, seconds) {
  const { start, end, middle } = recording;
  const { first, stop } = touching(from, to) ?? { first: 0, stop: 0 };
  const single = (end[stop - 1] - start[first]) / (stop - first) >= seconds / 2;
  const bins = [];
  for (let head = first, next = first + 1; head < stop; next++) {
    // Edges lie at multiples of the width, so that a step keeps its samples while the view moves.
    const joins =
      next < stop && !single && start[next] - end[next - 1] < seconds / 2 &&
      Math.floor(middle[next] / seconds) === Math.floor(middle[head] / seconds);
    if (!joins) {
      bins.push(stretchOf(head, next));
      head = next;
    }
  }
  return bins;
}

/** The mean, least and greatest of a series' readings in a stretch. All NaN if it has none. */
function summarise({ values, busy }, { first, stop }) {
  const { elapsed } = recording;
  let sum = 0, weights = 0, low = Infinity, high = -Infinity;
  for (let i = first; i < stop; i++) {
    const value = values[i];
    if (Number.isNaN(value)) continue;
    // The floor lets a sample that was idle throughout be drawn, and count for nothing else.
    const weight = busy ? elapsed[i] * (busy[i] || 1e-9) : elapsed[i];
    sum += value * weight;
    weights += weight;
    if (value < low) low = value;
    if (value > high) high = value;
  }
  return weights ? { mean: sum / weights, low, high } : { mean: NaN, low: NaN, high: NaN };
}
