"""`corewatt storage`: time writes and reads on one or more volumes."""

import random
import tempfile
from contextlib import ExitStack
from dataclasses import asdict
from pathlib import Path

import click

from corewatt.cli import completion, console, options, progress
from corewatt.collector.experiments.storage import settings as storage
from corewatt.collector.experiments.storage.settings import Settings, size_text
from corewatt.collector.loads.values import parse_size
from corewatt.collector.model.errors import Notice, UsageError

_FILES, _SMALLEST, _LARGEST = 24, 2 * storage.MB, 100 * storage.MB
_SUSTAINED, _TASK, _FILL = 2 * storage.GB, 500 * storage.MB, 500 * storage.MB
_SWEEP_REPEATS = 3


def _size(ctx: click.Context, param: click.Parameter, text: str | None) -> int | None:
    try:
        size = None if text is None else parse_size(text)
    except UsageError as error:
        raise click.BadParameter(str(error)) from None
    if size is not None and size < storage.PAGE_BYTES:
        raise click.BadParameter(f"{text} is under one page, 16KiB. Give it a unit, as in 200MB.")
    return size


def _sizes(ctx: click.Context, param: click.Parameter, texts: tuple[str, ...]) -> list[int]:
    return [size for text in texts if (size := _size(ctx, param, text))]


@click.command(
    "storage",
    epilog=options.examples(
        "corewatt storage ~ /Volumes/Backup -o disks.cw",
        "corewatt storage /Volumes/SSD --study --test speed",
        "corewatt storage /Volumes/SSD --test sustained --sustained-size 100GB --repeats 3 --rest 240",
        "corewatt storage ~ --image none --image read-write --image sparse-bundle",
        "corewatt storage ~ --band-sweep -o bands.cw",
    ),
)
@click.argument(
    "given", metavar="DIR...", nargs=-1, required=True, type=options.PATH, shell_complete=completion.folders
)
@click.option("-o", "--output", type=options.PATH, metavar="REC", help="Keep every timing in this recording.")
@click.option(
    "--test",
    "tests",
    multiple=True,
    type=click.Choice(storage.TESTS, case_sensitive=False),
    help="A test to run; repeat it for several. Default: probe and speed, and space with --image. "
    "With several band sizes, task alone.",
)
@click.option(
    "--files",
    type=click.IntRange(1, storage.MAX_FILES),
    metavar="N",
    help=f"How many files the speed test writes. Default: {_FILES}.",
)
@click.option(
    "--smallest",
    metavar="SIZE",
    callback=_size,
    help=f"The speed test's smallest file. Default: {size_text(_SMALLEST)}.",
)
@click.option(
    "--largest",
    metavar="SIZE",
    callback=_size,
    help=f"The speed test's largest file. Default: {size_text(_LARGEST)}.",
)
@click.option(
    "--sustained-size",
    metavar="SIZE",
    callback=_size,
    help=f"How much the sustained test writes. Default: {size_text(_SUSTAINED)}.",
)
@click.option(
    "--task-size",
    metavar="SIZE",
    callback=_size,
    help=f"How much the task test compresses. Default: {size_text(_TASK)}.",
)
@click.option(
    "--image",
    "image_kinds",
    multiple=True,
    type=click.Choice(storage.IMAGE_KINDS, case_sensitive=False),
    help="Test within a new disk image of this kind, on macOS; repeat it for several. none is DIR itself.",
)
@click.option(
    "--band-size",
    "band_sizes",
    multiple=True,
    metavar="SIZE",
    callback=_sizes,
    help=f"Test within a sparse bundle with bands of this size, {storage.SMALLEST_BAND_BYTES >> 20}MiB to "
    f"{storage.LARGEST_BAND_BYTES >> 30}GiB; repeat it to compare sizes.",
)
@click.option(
    "--band-sweep",
    is_flag=True,
    help=f"Compare {len(storage.SWEEP_BAND_BYTES)} band sizes, from "
    f"{size_text(min(storage.SWEEP_BAND_BYTES))} to {size_text(max(storage.SWEEP_BAND_BYTES))}.",
)
@click.option(
    "--fill-size",
    metavar="SIZE",
    callback=_size,
    help=f"How much the space test puts in an image. Default: {size_text(_FILL)}.",
)
@click.option(
    "--study",
    is_flag=True,
    help=f"Use the sizes of Howard Oakley's study: speed {size_text(sum(storage.study_sizes()))}, sustained "
    f"{size_text(storage.STUDY_SUSTAINED_BYTES)}, task {size_text(storage.STUDY_TASK_BYTES)}.",
)
@click.option(
    "--policy",
    type=click.Choice(storage.POLICIES, case_sensitive=False),
    metavar="NAME",
    help=f"The I/O policy of every test but task: {', '.join(storage.POLICIES)}. Default: left as it is.",
)
@click.option(
    "--flush",
    type=click.Choice(["drive", "system"], case_sensitive=False),
    default="drive",
    help="On macOS, whether a write lasts until the drive has stored it (the default) or only received it.",
)
@click.option(
    "--repeats",
    type=click.IntRange(1, 1000),
    metavar="N",
    help=f"How often to run the tests. Default: 1, or {_SWEEP_REPEATS} with several band sizes.",
)
@click.option(
    "--rest",
    "rest_s",
    type=click.IntRange(0, 86_400),
    default=0,
    metavar="S",
    show_default=True,
    help="Seconds of rest between repeats, and before a sustained write that follows another test. A write "
    f"cache may need {storage.CACHE_REST_S}.",
)
@click.option(
    "--together",
    is_flag=True,
    help="Test the folders at once. The task and space tests still take them in turn.",
)
@click.option("--dry-run", is_flag=True, help="Say what would be written, and write nothing.")
@options.as_json
@options.show_all
@options.interval
@click.option(
    "--source",
    metavar="SOURCE",
    shell_complete=completion.real_sources,
    help="Also record telemetry, which needs -o: any source of `corewatt record` but the simulator. "
    "Default: none.",
)
@click.option("--powermetrics", type=options.PATH, help="Record with this executable as powermetrics.")
@click.option("--sudo", is_flag=True, help="Run the --powermetrics executable through sudo.")
@click.option(
    "--seed",
    type=click.IntRange(min=0),
    metavar="N",
    help="Seed for the files' sizes, and the order of files and images. Default: a new one, which is "
    "printed.",
)
@options.force
def command(
    given: tuple[Path, ...],
    output: Path | None,
    tests: tuple[str, ...],
    files: int | None,
    smallest: int | None,
    largest: int | None,
    sustained_size: int | None,
    task_size: int | None,
    image_kinds: tuple[str, ...],
    band_sizes: list[int],
    band_sweep: bool,
    fill_size: int | None,
    study: bool,
    policy: str | None,
    flush: str,
    repeats: int | None,
    rest_s: int,
    together: bool,
    dry_run: bool,
    as_json: bool,
    show_all: bool,
    interval_s: float,
    source: str | None,
    powermetrics: Path | None,
    sudo: bool,
    seed: int | None,
    force: bool,
) -> None:
    """Time writes and reads on the volume that holds each DIR. It needs no root.

    It works in a new folder inside each DIR and removes that afterwards, also after Ctrl-C. Disk images
    are made in that folder, and are detached and removed with it. A SIZE is written like 200MB or 8MiB.

    \b
      probe      writes a large file and many small ones, as Time Machine's check does
      speed      writes files of random sizes in random order, then reads them in another
      task       compresses on every core, with input and output on the volume
      sustained  writes without a pause, to find the write cache's size and the rate after it
      space      fills, empties and compacts a disk image, noting the space that it takes
    """
    from corewatt.collector.experiments.storage import session
    from corewatt.collector.sources.choose import choose_machine
    from corewatt.collector.store.outputs import check_recording

    images = storage.choose_images(
        image_kinds, [*band_sizes, *(storage.SWEEP_BAND_BYTES if band_sweep else ())]
    )
    compares_bands = sum(image.band_bytes is not None for image in images) > 1
    if images == (storage.NO_IMAGE,):
        if "space" in tests or fill_size:
            raise UsageError("The space test measures a disk image. Add one, as with --image sparse-bundle.")
        tests = tests or ("probe", "speed")
    else:
        tests = tests or (("task",) if compares_bands else ("probe", "speed", "space"))
    sized = {
        "speed": files or smallest or largest,
        "sustained": sustained_size,
        "task": task_size,
        "space": fill_size,
    }
    if idle := [test for test, size in sized.items() if size and test not in tests]:
        raise UsageError(
            f"A size is given for the {idle[0]} test, which would not run. Add --test {idle[0]}."
        )
    if study and sized["speed"]:
        raise UsageError("--study sets the speed test's files. Leave out --files, --smallest and --largest.")
    seed = random.randrange(10**6) if seed is None else seed
    settings = Settings(
        tuple(test for test in storage.TESTS if test in tests),
        storage.study_sizes()
        if study
        else storage.random_sizes(files or _FILES, smallest or _SMALLEST, largest or _LARGEST, seed),
        sustained_size or (storage.STUDY_SUSTAINED_BYTES if study else _SUSTAINED),
        task_size or (storage.STUDY_TASK_BYTES if study else _TASK),
        policy=policy,
        flush=flush,
        repeats=repeats or (_SWEEP_REPEATS if compares_bands else 1),
        rest_s=rest_s,
        together=together,
        seed=seed,
        images=images,
        fill_bytes=fill_size or _FILL,
    )
    source = source or ("powermetrics" if powermetrics else "none")
    machine = choose_machine(source, powermetrics=powermetrics, sudo=sudo)
    if machine.simulated:
        raise UsageError("The simulator has no drives, so it cannot run storage tests. Leave out --source.")
    if machine.source != "none" and output is None:
        raise UsageError("The telemetry would be thrown away. Keep it with -o REC.")
    if output:
        check_recording(output, force)
    folders = session.check_folders(given, settings)
    (console.say if dry_run and not as_json else console.note)(_announcement(folders, settings))
    cautions = session.cautions(folders, settings)
    console.warn(cautions)
    if dry_run:
        if as_json:
            console.print_json(_intent(folders, settings, cautions))
        return

    from corewatt.collector.recorder.recorder import Recorder

    with ExitStack() as stack:
        path = (
            output or Path(stack.enter_context(tempfile.TemporaryDirectory(prefix="corewatt-"))) / "storage"
        )
        recorder = Recorder(path, machine, interval_s=interval_s, force=force, temporary=output is None)
        with recorder, progress.shown() as show:
            for caution in cautions:
                recorder.warn(caution)
            session.run_storage(recorder, folders, settings, show)

        from corewatt.analysis.analyses.storage import storage as analyse
        from corewatt.cli.results import print_result

        print_result(analyse(path), as_json, show_all)
    if output:
        console.note(f"Recorded {output}.")


def _announcement(folders: list[Path], settings: Settings) -> str:
    where = ", ".join(map(str, folders))
    manner = "" if len(folders) == 1 else ", at once" if settings.together else ", in turn"
    times = "" if settings.repeats == 1 else f", {settings.repeats} times"
    return "\n".join(
        [
            f"In a new folder inside {where}{manner}{times} (seed {settings.seed}):",
            *(f"  {test}: {settings.describe(test)}" for test in settings.tests),
            *([_images_line(settings)] if settings.has_images else []),
            f"That writes up to {size_text(settings.written_bytes)}{' to each' if manner else ''}, and holds "
            f"at most {size_text(settings.peak_bytes)} at a time. All of it is removed afterwards.",
        ]
    )


def _intent(folders: list[Path], settings: Settings, cautions: list[Notice]) -> dict[str, object]:
    """The announcement, for a program. The sizes are for each folder."""
    return {
        "schema_version": 1,
        "folders": list(map(str, folders)),
        "tests": list(settings.tests),
        "written_bytes": settings.written_bytes,
        "peak_bytes": settings.peak_bytes,
        "warnings": list(map(asdict, cautions)),
    }


def _images_line(settings: Settings) -> str:
    places = [
        "in the folder itself" if image == storage.NO_IMAGE else f"in a new {image}"
        for image in settings.images
        if not image.band_bytes
    ]
    if bands := [size_text(image.band_bytes) for image in settings.images if image.band_bytes]:
        several = "for each band size of" if len(bands) > 1 else "with bands of"
        places.append(f"in a new sparse bundle {several} {', '.join(bands)}")
    return f"The tests run {', and '.join(places)}."
