"""Chips made from the real dumps that lie in a folder `ioreport` beside the captures."""

import json
import re

from tests.support.ioreport.chip import CLUSTERS, CORES, ENERGY, Chip


def with_readings(chip, dump, seconds):
    for each in dump["readings"]:
        where = each["group"], each["subgroup"]
        if "states" in each:
            per_s = {state["name"]: state["value"] / seconds for state in each["states"]}
            chip.states(where, each["channel"], per_s, each["unit"])
        else:
            chip.counter(where, each["channel"], each["unit"], each["value"] / seconds)
    return chip


def of_residency(path, *clusters, per_mhz=10**6):
    """These dumps hold only a few cores, so the chip has no more."""
    dump = json.loads(path.read_text())
    tables = {key: [mhz * per_mhz for mhz in steps] for key, steps in dump["tables_mhz"].items()}
    seconds = sum(state["value"] for state in dump["readings"][0]["states"]) / 24e6
    return with_readings(Chip().cpus(*clusters).tables(tables), dump, seconds)


def m6(folder):
    dump = json.loads((folder / "m6-macos27-ioreport-load.json").read_text())
    chip = Chip().cpus("EEEEEE", "PPMMMM").tables({})
    chip.tables({key: words[::2] for key, words in dump["voltageStates"].items()}, "pmgr-child")
    return with_readings(chip, dump, dump["seconds"])


def m1(folder):
    """Its registry, SMC and channels are real. The legend has no values, so each channel's are made up."""
    chip, per_s = Chip(), {}
    for node in (folder / "m1-macos11-ioreg-cpus-pmgr.txt").read_text().split("+-o ")[2:]:
        name, fields = node.partition("@")[0], []
        for key, value in re.findall(r'"([\w-]+)" = (.+)', node):
            text = re.fullmatch(r'<"(.*)">', value)
            fields += [
                key,
                text[1].encode().hex() + "00" if text else value.strip("<>") if "<" in value else f"={value}",
            ]
        chip.add("entry", "AppleARMIODevice" if name == "pmgr" else "IODeviceTree", name, *fields)
    smc = (folder / "m1-macos11-smc-keys.txt").read_text()
    for key, kind, data in re.findall(r"^  (\S{4})  \[(.{4})\].*\(bytes (.*)\)", smc, re.MULTILINE):
        chip.add("key", key, kind, data.replace(" ", ""))
    for position, line in enumerate((folder / "m1-macos11-ioreport-legend.tsv").read_text().splitlines()[1:]):
        _, group, subgroup, name, identifier, shape, _ = line.split("\t")
        name = name or int(identifier).to_bytes(8).strip(b"\0").decode(errors="replace")
        if (group, subgroup) in (CORES, CLUSTERS):
            chip.busy((group, subgroup), name, (int(shape) >> 32) - 1, 0.5)
        elif (group, subgroup) in (ENERGY, ("PMP", "Energy Counters")):
            chip.counter((group, subgroup), name, "mJ", 100 * position)
            per_s[group, name] = 100 * position
    return chip, per_s


def with_energy_channels(chip, path):
    """Real names and units. Each counts a different power, which is returned in mW by name."""
    power_mw = {}
    for position, line in enumerate(path.read_text().splitlines()[1:], 1):
        name, unit = line.split("\t")
        power_mw[name] = 100 * position
        chip.counter(ENERGY, name, unit, power_mw[name] * {"mJ": 1, "uJ": 1e3, "nJ": 1e6}[unit])
    return power_mw
