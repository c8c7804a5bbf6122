"""Run the examples of the README and the guide, and bring their output and figures up to date.

    venv/bin/python -m docs.refresh

It needs the real studies, in the folder `studies` beside `$COREWATT_CAPTURES`.
"""

import shutil
import sys
import tempfile
from pathlib import Path

from tests.conftest import STUDIES
from tests.support.manual import GUIDE, README, Reader, images


def main() -> None:
    if not STUDIES.is_dir():
        sys.exit(f"The real studies are not in {STUDIES}. Set $COREWATT_CAPTURES to a folder beside them.")
    pages = [*GUIDE, README]
    with tempfile.TemporaryDirectory() as folder:
        reader = Reader(Path(folder), STUDIES)
        for page in pages:
            page.write_text(reader.follow(page), encoding="utf-8")
        for page in pages:
            for image in images(page):
                shutil.copyfile(reader.folder / image.name, image)


if __name__ == "__main__":
    main()
