// The view and the selection, and the pointer and buttons that change them.

const area = byId("panels");
const panels = addPanels(area);
const everything = stretchOf(0, recording.start.length);
const shortestView = recording.elapsed.reduce((least, each) => Math.min(least, each));
const CLICK_PX = 4;

let view = { from: everything.start, to: everything.end };
let selected = null;
let drag = null;
let isDrawDue = false;

const secondsPerPixel = () => (view.to - view.from) / view.pixels;
const pixelOf = (time) => LEFT_PX + Math.min(Math.max((time - view.from) / secondsPerPixel(), 0), view.pixels);
const timeAt = ({ clientX }) => view.from + (clientX - area.getBoundingClientRect().left - LEFT_PX) * secondsPerPixel();
const isInView = (time) => view.from <= time && time <= view.to;

/** However many events arrive, the panels are drawn once a frame. */
function show(from, to) {
  const seconds = Math.min(Math.max(to - from, shortestView), everything.end - everything.start);
  const start = Math.max(Math.min((from + to - seconds) / 2, everything.end - seconds), everything.start);
  view = { ...view, from: start, to: start + seconds };
  hideValues();
  if (!isDrawDue) requestAnimationFrame(draw);
  isDrawDue = true;
}

function draw() {
  isDrawDue = false;
  view.pixels = Math.max(area.clientWidth - LEFT_PX - RIGHT_PX, 1);
  view.bins = binsOf(view.from, view.to, STEP_PX * secondsPerPixel());
  for (const panel of panels) drawPanel(panel, view);
  const most = view.bins.reduce((count, bin) => Math.max(count, bin.stop - bin.first), 0);
  const steps = most > 1 ? `Each step is the mean of up to ${most} samples, shaded to their extremes.` : "Each step is one sample.";
  byId("view").textContent = `${between(view.from, view.to)}. ${most ? steps : "There is no sample here."}`;
  placeSelection();
}

function zoom(factor, about = (view.from + view.to) / 2) {
  const allowed = Math.max(factor, shortestView / (view.to - view.from));
  show(about - (about - view.from) * allowed, about + (view.to - about) * allowed);
}

const move = (seconds) => show(view.from + seconds, view.to + seconds);

function select(stretch) {
  selected = stretch;
  byId("stretch").replaceChildren(...describeStretch(stretch));
  byId("zoom-selection").disabled = !stretch;
  placeSelection();
}

function placeSelection() {
  const box = byId("selection");
  box.hidden = !selected || selected.end < view.from || selected.start > view.to;
  if (box.hidden) return;
  box.style.left = `${pixelOf(selected.start)}px`;
  box.style.width = `${pixelOf(selected.end) - pixelOf(selected.start)}px`;
}

function showAround({ start, end }) {
  const margin = 0.15 * (end - start);
  show(start - margin, end + margin);
}

function jumpTo(run) {
  select(touching(run.start, run.end));
  showAround(selected ?? run);
  // On a phone the list lies below the panels.
  if (byId("finder").offsetLeft <= area.offsetLeft) byId("timeline").scrollIntoView();
}

function panelAt({ clientY }) {
  return panels.find(({ box }) => box.getBoundingClientRect().top <= clientY && clientY < box.getBoundingClientRect().bottom);
}

/** Which of a panel's rows the pointer is on. */
const rowAt = (event, panel) => Math.floor((event.clientY - panel.box.getBoundingClientRect().top - TOP_PX) / panel.rowHeight);

function hideValues() {
  byId("tooltip").hidden = byId("cursor").hidden = true;
}

function showValues(event) {
  const [time, panel, tooltip] = [timeAt(event), panelAt(event), byId("tooltip")];
  if (!isInView(time)) return hideValues();
  const bin = view.bins.find((each) => each.start <= time && time <= each.end);
  tooltip.replaceChildren(...valuesAt(time, bin, panel?.key === "cores" ? panel.series[rowAt(event, panel)] : null));
  tooltip.hidden = byId("cursor").hidden = false;
  byId("cursor").style.left = `${pixelOf(time)}px`;
  const beside = (at, size, room) => `${Math.max(at + 14 + size < room ? at + 14 : at - 14 - size, 0)}px`;
  tooltip.style.left = beside(event.clientX, tooltip.offsetWidth, document.documentElement.clientWidth);
  tooltip.style.top = beside(event.clientY, tooltip.offsetHeight, innerHeight);
}

function click(event) {
  const [time, panel] = [timeAt(event), panelAt(event)];
  const lane = panel?.lanes?.[rowAt(event, panel)];
  const run = lane?.runs.findLast((each) => each.start <= time && time <= each.end);
  // A finger cannot hover, so its tap asks for values and leaves the selection alone.
  if (run || event.pointerType === "mouse") select(run ? touching(run.start, run.end) : null);
  showValues(event);
}

area.addEventListener("pointerdown", (event) => {
  if (event.button !== 0) return;
  drag = { x: event.clientX, time: timeAt(event), pans: event.shiftKey, hasMoved: false };
  area.setPointerCapture(event.pointerId);
});
area.addEventListener("pointermove", (event) => {
  if (!drag) return showValues(event);
  drag.hasMoved ||= Math.abs(event.clientX - drag.x) > CLICK_PX;
  if (!drag.hasMoved) return;
  hideValues();
  const time = timeAt(event);
  if (drag.pans) return move(drag.time - time);
  const [from, to] = [Math.max(Math.min(drag.time, time), view.from), Math.min(Math.max(drag.time, time), view.to)];
  select(centredIn(from, to) ?? touching(from, to));
});
area.addEventListener("pointerup", (event) => {
  if (drag && !drag.hasMoved) click(event);
  drag = null;
});
area.addEventListener("pointercancel", () => (drag = null));
area.addEventListener("pointerleave", (event) => event.pointerType === "mouse" && hideValues());
addEventListener("scroll", hideValues);
area.addEventListener("wheel", (event) => {
  const { deltaX, deltaY, ctrlKey } = event;
  const isSideways = Math.abs(deltaX) > Math.abs(deltaY);
  const showsAll = view.to - view.from > everything.end - everything.start - 1e-6;
  // With nothing more to zoom out to, the wheel scrolls the page. A trackpad's pinch comes with `ctrlKey`.
  if (!isInView(timeAt(event)) || (showsAll && deltaY > 0 && !ctrlKey)) return;
  event.preventDefault();
  if (isSideways) move(deltaX * secondsPerPixel());
  else zoom(Math.exp(deltaY * (ctrlKey ? 0.01 : 0.003)), timeAt(event));
}, { passive: false });

byId("zoom-in").onclick = () => zoom(1 / 3);
byId("zoom-out").onclick = () => zoom(3);
byId("earlier").onclick = () => move((view.from - view.to) / 2);
byId("later").onclick = () => move((view.to - view.from) / 2);
byId("zoom-all").onclick = () => show(everything.start, everything.end);
byId("zoom-selection").onclick = () => showAround(selected);
byId("search").oninput = (event) => listRuns(event.target.value, jumpTo);
byId("search").onkeydown = (event) => event.key === "Enter" && byId("runs").querySelector("button")?.click();

byId("finder").hidden = !recording.runs.length;
listRuns("", jumpTo);
select(null);
draw();
await Promise.all(panels.map(({ plot, box }) => Bokeh.Plotting.show(plot, box)));
new ResizeObserver(() => area.clientWidth !== view.pixels + LEFT_PX + RIGHT_PX && show(view.from, view.to)).observe(area);
document.body.dataset.ready = "";
