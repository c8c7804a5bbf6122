// What `corewatt analyze energy --from --to` gives for a stretch. The browser tests hold the two together.

/** Over the samples that have a reading: nothing is integrated over a gap. */
function integral(power, { first, stop }) {
  let sum = 0, seconds = 0;
  for (let i = first; i < stop; i++) {
    if (Number.isNaN(power[i])) continue;
    sum += power[i] * recording.elapsed[i];
    seconds += recording.elapsed[i];
  }
  return { sum, seconds };
}

/** `joules` is null where there is no reading, or too few bursts of a counter that moves in bursts. */
function energyOf(stretch) {
  const { sum, seconds } = integral(recording.totalMilliwatts, stretch);
  return { joules: seconds > 0 && seconds >= recording.shortestSeconds ? sum / 1000 : null, seconds };
}

/** The stretch's edges, rounded outwards to the millisecond, or finer if that would take in a neighbour. */
function timesOf(stretch) {
  for (let scale = 1e3; ; scale *= 10) {
    const from = Math.floor(stretch.start * scale + 1e-6) / scale;
    const to = Math.ceil(stretch.end * scale - 1e-6) / scale;
    const chosen = centredIn(from, to);
    if ((chosen?.first === stretch.first && chosen.stop === stretch.stop) || scale >= 1e9) return { from, to };
  }
}

const mayBeCut = (run) => run.role === "mark" || run.role === "declared";

/** The runs that the command reports: `Recording.select` and `in_chosen_trial` have the same rules. */
function runsWithin({ from, to }) {
  const isKept = (run, [start, end]) => end > from && start < to && (mayBeCut(run) || (start >= from && end <= to));
  const partsOf = (run) => run.parts ?? [[run.start, run.end]];
  const partly = recording.runs.filter((run) => partsOf(run).some((part) => isKept(run, part)));
  const wholly = partly.filter((run) => partsOf(run).every((part) => isKept(run, part)));
  return (wholly.some((run) => run.role !== "idle") ? wholly : partly).filter((run) => !run.auxiliary);
}

/** A mark that the stretch cuts at one end has `undefined`: only the command works out its edge sample. */
function joulesWithin(run, stretch) {
  const slack = 1e-6;
  if (!mayBeCut(run) || (run.start > stretch.start - slack && run.end < stretch.end + slack)) return run.joules;
  const covers = run.start < stretch.start + slack && run.end > stretch.end - slack;
  return covers && run.joules !== null ? energyOf(stretch).joules : undefined;
}

/** For each name, the mean energy of its runs. Unfinished runs count only if there are no others. */
function groupsWithin(stretch) {
  const byName = new Map();
  for (const run of runsWithin(timesOf(stretch))) {
    if (!byName.has(run.name)) byName.set(run.name, []);
    byName.get(run.name).push(run);
  }
  return [...byName].map(([name, runs]) => {
    const finished = runs.filter((run) => run.finished);
    const energies = (finished.length ? finished : runs).map((run) => joulesWithin(run, stretch));
    const known = energies.filter((joules) => joules !== null);
    const mean = known.reduce((sum, joules) => sum + joules, 0) / known.length;
    return { name, count: known.length, mean, isCut: energies.includes(undefined) };
  });
}
