"""Logs of a known power, from which a test builds a study."""

from itertools import count

from tests.support import logs

_seeds = count()


def write_log(path, *levels_mw, seconds=4, model="Mac16,11"):
    """Each level lasts `seconds` samples of exactly 1 s, so a level of 2000 mW takes 8 J."""
    made = logs.samples(seconds * len(levels_mw), seed=next(_seeds))
    for place, sample in enumerate(made):
        sample.stamp, sample.elapsed_ms = logs.START + place + 1, 1000.0
        sample.cpu_mw, sample.gpu_mw = levels_mw[place // seconds], 0
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_bytes(logs.log("text", made, model))
    return path


def means(result, key="energy_j"):
    return {group.group: round(group.estimates[key].value, 6) for group in result.results}
