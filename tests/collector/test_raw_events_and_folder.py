import os

import pytest

from corewatt.collector.model.errors import CorewattError
from corewatt.collector.model.manifest import Manifest
from corewatt.collector.store import event_file, folder, outputs, raw

FRAMES = [bytes([n]) * 500 + b"frame %d" % n for n in range(3)]


@pytest.fixture
def stream(tmp_path):
    """A stream's file, and its size after each frame."""
    writer, path, sizes = raw.RawWriter(tmp_path, 0), raw.stream_path(tmp_path, 0), []
    for frame in FRAMES:
        writer.write_frame(frame)
        sizes.append(path.stat().st_size)
    writer.close()
    return path, sizes


def test_a_stream_cut_at_any_byte_gives_every_whole_frame(stream):
    path, sizes = stream
    for cut in range(sizes[-1], -1, -1):
        os.truncate(path, cut)
        read = b"".join(raw.read_stream(path))
        assert read.startswith(b"".join(FRAMES[: sum(size <= cut for size in sizes)]))
        assert b"".join(FRAMES).startswith(read)


def test_a_damaged_stream_is_named(stream):
    path, sizes = stream
    data = bytearray(path.read_bytes())
    data[sizes[0] - 1] ^= 0xFF
    path.write_bytes(data)
    with pytest.raises(CorewattError, match=r"000\.zst is damaged"):
        list(raw.read_stream(path))


def test_half_an_event_spoils_neither_the_one_before_nor_the_one_after(tmp_path):
    (tmp_path / event_file.FILE_NAME).write_bytes(b'{"event":"a"}\n17\n{"event":"b","ro')
    writer = event_file.EventWriter(tmp_path)
    writer.write({"event": "c"})
    writer.close()
    assert [each["event"] for each in event_file.read_events(tmp_path)] == ["a", "c"]


def test_a_locked_recording_cannot_be_replaced_or_locked_again(tmp_path):
    Manifest("x", "none").write(tmp_path)
    with folder.locked(tmp_path):
        assert folder.is_locked(tmp_path)
        with pytest.raises(CorewattError, match="being recorded"):
            outputs.check_recording(tmp_path, force=True)
        with pytest.raises(CorewattError, match="being recorded"), folder.locked(tmp_path):
            pass
    assert not folder.is_locked(tmp_path)
