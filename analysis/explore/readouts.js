// The words beside the panels: values under the pointer, a stretch's energy, and the list of runs.

const MOST_GROUPS_SHOWN = 8, RUNS_AT_A_TIME = 200, MOST_RUNS_NAMED = 4;
const paragraph = (text, properties = {}) => element("p", properties, text);
const quiet = (text) => paragraph(text, { className: "quiet" });
const row = (...cells) => element("tr", {}, ...cells.map((cell) => element("td", {}, cell)));
const runsAt = (time) => recording.runs.filter((run) => run.start <= time && time <= run.end);

/** `bin` is the step under the pointer, and `core` the core's series there, if any. */
function valuesAt(time, bin, core) {
  const names = runsAt(time).slice(0, MOST_RUNS_NAMED).map((run) => element("div", {}, `${run.role}: ${run.name}`));
  if (!bin) return [element("h2", {}, `${moment(time, 1)}: no sample`), ...names];
  const count = bin.stop - bin.first;
  const rows = recording.panels.flatMap(({ key, unit, series }) =>
    series.filter((each) => key !== "cores" || each === core).map((each) => {
      const { mean, low, high } = summarise(each, bin);
      const name = `${each.name} ${key === "cores" || key === "gpu" ? "residency" : key}`;
      const label = legendKey({ name, colour: each.colour });
      if (Number.isNaN(mean)) return row(label, "none");
      const range = count > 1 ? [element("small", {}, `${number(low, 3)} to ${number(high, 3)}`)] : [];
      return row(label, withUnit(mean, unit), ...range);
    }));
  const what = count > 1 ? `mean and range of ${counted(count, "sample")}` : "one sample";
  const heading = element("h2", {}, `${between(bin.start, bin.end)} `, element("small", {}, what));
  return [heading, ...names, element("table", {}, ...rows)];
}

function describeStretch(stretch) {
  if (!stretch) {
    return [
      element("h2", {}, "Drag across the panels to see a stretch's energy"),
      quiet("Scroll to zoom, and hold Shift while you drag to move along. Point for values, and click a run to select it."),
    ];
  }
  const { from, to } = timesOf(stretch);
  const groups = recording.scope.length ? groupsWithin(stretch) : [];
  const samples = counted(stretch.stop - stretch.first, "sample");
  return [
    element("h2", {}, `${between(stretch.start, stretch.end)} `, element("small", {}, samples)),
    ...describeEnergy(stretch),
    element("code", { id: "command" }, `corewatt analyze energy ${recording.input} `, element("span", {}, `--from ${from} --to ${to}`)),
    ...(groups.length ? describeGroups(groups) : []),
    ...(recording.problem ? [paragraph(recording.problem, { className: "warning" })] : []),
    ...recording.scope.map((scope) => quiet(`${scope} Idle power is not taken off.`)),
  ];
}

function describeEnergy(stretch) {
  const { joules, seconds } = energyOf(stretch);
  if (joules === null) {
    const why = seconds ? `Select at least ${number(recording.shortestSeconds, 2)} s.` : "It has no sound power reading.";
    return [paragraph("No energy can be given", { id: "energy" }), paragraph(why)];
  }
  const rails = recording.rails.map((rail) => ({ ...rail, ...integral(rail.values, stretch) })).filter((rail) => rail.seconds);
  const byRail = rails.map((rail) => `${rail.name}\u00a0${number(rail.sum)}\u00a0J`).join(", ");
  const missing = stretch.end - stretch.start - seconds;
  return [
    paragraph(`${number(joules)} J in ${number(seconds)} s${recording.simulated ? ", SIMULATED" : ""}`, { id: "energy" }),
    paragraph(`${number(joules / seconds)} W on average.${rails.length > 1 ? ` ${byRail}.` : ""}`),
    ...(missing > 0.02 ? [paragraph(`Another ${number(missing, 3)} s have no power reading, and are left out.`, { className: "warning" })] : []),
  ];
}

function describeGroups(groups) {
  const rows = groups.slice(0, MOST_GROUPS_SHOWN).map(({ name, count, mean, isCut }) => {
    if (isCut) return row(name, "cut: see the command");
    if (!count) return row(name, "not measurable");
    return row(name, count > 1 ? `${number(mean)} J, mean of ${count}` : `${number(mean)} J`);
  });
  const more = groups.length - rows.length;
  return [
    paragraph("The total above covers every sample. The command gives the runs in this stretch instead:"),
    element("table", { id: "groups" }, ...rows),
    ...(more ? [quiet(`And ${counted(more, "other name")}.`)] : []),
  ];
}

/** Lists the runs that have every word of `query`, and calls `choose` with one that is clicked. */
function listRuns(query, choose) {
  const words = query.toLowerCase().split(/\s+/);
  const found = recording.runs.filter((run) => {
    const text = `${run.name} ${run.experiment} ${run.role}`.toLowerCase();
    return run.chosen && words.every((word) => text.includes(word));
  });
  const item = (run) => {
    const about = [run.experiment, run.role === "warmup" && "warm-up", !run.finished && "unfinished"].filter(Boolean);
    const name = element("span", {}, `${run.name} `, element("small", {}, about.join(", ")));
    return element("li", {}, element("button", { onclick: () => choose(run) }, name, element("small", {}, moment(run.start, 1))));
  };
  // Thousands of items would make typing slow, so they are added as the list is scrolled.
  const list = byId("runs");
  const listMore = () => list.append(...found.slice(list.children.length, list.children.length + RUNS_AT_A_TIME).map(item));
  list.replaceChildren();
  list.scrollTop = 0;
  list.onscroll = () => list.scrollHeight - list.scrollTop < 3 * list.clientHeight && listMore();
  listMore();
  byId("found").textContent = counted(found.length, "run");
}
