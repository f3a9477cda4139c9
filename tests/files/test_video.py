from fractions import Fraction

import av
import numpy as np
import pytest

from regioncli.errors import InputError
from regioncli.files import video
from regioncli.files.video import Video, mp4_writer
from tests.files.clips import number_of, numbered, write_clip

KINDS = [(".mp4", None), (".mov", None), (".avi", None), (".webm", None), (".avi", "libx264"), (".avi", "mpeg4")]


@pytest.mark.parametrize(("suffix", "codec"), KINDS)
def test_any_run_of_frames_reads_both_ways(tmp_path, monkeypatch, suffix, codec):
    monkeypatch.setattr(video, "_BACKWARD_PIXELS", 4 * 48 * 64)
    clip = Video(write_clip(tmp_path / f"clip{suffix}", numbered(30), codec=codec))
    assert (len(clip), clip.rate, clip.fault) == (30, 10, None)
    assert clip.seconds == pytest.approx(np.arange(30) / 10)
    for indices in (range(30), range(13, 22), range(29, -1, -1), range(17, 5, -1), range(4, 4)):
        assert [number_of(image) for image in clip.read(indices)] == list(indices)
    assert clip.fault is None


def test_uneven_frame_times_are_kept(tmp_path):
    clip = Video(write_clip(tmp_path / "clip.webm", numbered(4), stamps=[0, 1, 5, 6]))
    assert clip.seconds == pytest.approx([0, 0.1, 0.5, 0.6])


@pytest.mark.skipif(not hasattr(av.VideoStream, "set_display_rotation"), reason="this PyAV cannot write a rotation")
@pytest.mark.parametrize(("turn", "shape", "corner"), [(90, (64, 48), (-1, 0)), (-90, (64, 48), (0, -1))])
def test_rotation_is_applied(tmp_path, turn, shape, corner):
    stored = np.zeros((48, 64, 3), np.uint8)
    stored[:16, :16] = 255
    (shown,) = Video(write_clip(tmp_path / "clip.mov", [stored], turn=turn)).read(range(1))
    assert shown.shape[:2] == shape
    assert shown[corner].min() > 240


@pytest.mark.parametrize(("suffix", "codec"), KINDS)
@pytest.mark.parametrize("share", [0.5, 0.85])
def test_a_file_cut_short_says_so_and_keeps_its_first_frames(tmp_path, suffix, codec, share):
    path = write_clip(tmp_path / f"clip{suffix}", numbered(30), codec=codec)
    path.write_bytes(path.read_bytes()[: int(path.stat().st_size * share)])
    clip = Video(path)
    assert "cut short" in clip.fault
    assert 3 < len(clip) < 30
    assert [number_of(image) for image in clip.read(range(len(clip)))] == list(range(len(clip)))


@pytest.mark.parametrize(("suffix", "codec"), KINDS)
def test_a_file_cut_inside_its_last_frame_says_so(tmp_path, suffix, codec):
    path = write_clip(tmp_path / f"clip{suffix}", numbered(9), codec=codec)
    with av.open(str(path)) as container:
        last = [packet.pos + packet.size // 2 for packet in container.demux() if packet.size][-1]
    path.write_bytes(path.read_bytes()[:last])
    assert "cut short" in Video(path).fault


@pytest.mark.parametrize(("suffix", "codec"), [kind for kind in KINDS if kind[0] in (".avi", ".webm")])
def test_frames_lost_from_a_file_of_the_right_size_are_not_passed_over(tmp_path, suffix, codec):
    path = write_clip(tmp_path / f"clip{suffix}", numbered(30), codec=codec)
    with av.open(str(path)) as container:
        packets = [bytes(packet) for packet in container.demux() if packet.size]
    data = bytearray(path.read_bytes())
    start = data.index(packets[15]) - 8  # its header too
    end = start + 8 if suffix == ".avi" else len(data)
    data[start:end] = bytes(end - start)
    path.write_bytes(data)
    assert "damaged" in Video(path).fault


def test_a_damaged_frame_keeps_its_place(tmp_path):
    path = write_clip(tmp_path / "clip.avi", numbered(8))
    with av.open(str(path)) as container:
        packet = bytes(list(container.demux())[3])
    path.write_bytes(path.read_bytes().replace(packet, bytes(len(packet))))
    numbers = [None if image is None else number_of(image) for image in Video(path).read(range(7, -1, -1))]
    assert numbers == [7, 6, 5, 4, None, 2, 1, 0]


@pytest.mark.parametrize("content", [b"", b"not a video"])
def test_a_file_without_video_is_named(tmp_path, content):
    (tmp_path / "clip.mp4").write_bytes(content)
    with pytest.raises(InputError, match=r"clip\.mp4"):
        Video(tmp_path / "clip.mp4")


def test_a_preview_is_h264_that_streams_at_the_rate_given(tmp_path):
    path = tmp_path / "preview"
    with mp4_writer(path, Fraction(30000, 1001), (47, 63)) as append:
        for image in numbered(5):
            append(image[:47, :63])
    with av.open(str(path)) as container:
        stream = container.streams.video[0]
        assert (stream.codec_context.name, stream.codec_context.pix_fmt) == ("h264", "yuv420p")
        assert stream.average_rate == Fraction(30000, 1001)
    assert path.read_bytes().index(b"moov") < path.read_bytes().index(b"mdat")
    assert [number_of(image) for image in Video(path).read(range(5))] == [0, 1, 2, 3, 4]


def test_tags_in_another_encoding_do_no_harm(tmp_path):
    path = tmp_path / "clip.mp4"
    with mp4_writer(path, Fraction(10), (32, 32)) as append:
        append(np.zeros((32, 32, 3), np.uint8))
    data = path.read_bytes()
    assert b"VideoHandler" in data
    path.write_bytes(data.replace(b"VideoHandler", "VidéoHandler".encode("latin-1")))
    assert [frame.shape for frame in Video(path).read(range(1))] == [(32, 32, 3)]


@pytest.mark.parametrize("layout", ["gray16le", "gray12le"])
def test_deep_grey_keeps_its_values(tmp_path, layout):
    frames = [image[..., 0] + np.uint16(1000) for image in numbered(3)]
    with av.open(str(tmp_path / "clip.mkv"), "w") as container:
        stream = container.add_stream("ffv1", 10, width=64, height=48, pix_fmt=layout)
        for frame in [*(av.VideoFrame.from_ndarray(image, format=layout) for image in frames), None]:
            container.mux(stream.encode(frame))
    np.testing.assert_array_equal(list(Video(tmp_path / "clip.mkv").read(range(3))), frames, strict=True)


@pytest.mark.skipif(not hasattr(av.VideoStream, "set_display_rotation"), reason="this PyAV cannot write a rotation")
@pytest.mark.parametrize("turn", [0, 90, 180, -90])
def test_a_mirror_is_applied_as_ffmpeg_defines_it(tmp_path, turn):
    stored = np.zeros((48, 64, 3), np.uint8)
    stored[:16, :32] = 255
    (shown,) = Video(write_clip(tmp_path / "clip.mov", [stored], turn=turn, mirror=True)).read(range(1))
    assert np.abs(shown - np.rot90(stored, turn // 90)[:, ::-1].astype(int)).mean() < 3


def test_a_preview_keeps_uneven_times_and_the_shape_of_pixels(tmp_path):
    clip = Video(write_clip(tmp_path / "clip.mp4", numbered(4), stamps=[0, 1, 5, 6], aspect=Fraction(4, 3)))
    with mp4_writer(tmp_path / "preview.mp4", clip.rate, (48, 64), clip) as append:
        for image in numbered(4):
            append(image)
    preview = Video(tmp_path / "preview.mp4")
    assert (preview.seconds, preview.aspect) == (pytest.approx([0, 0.1, 0.5, 0.6]), Fraction(4, 3))


@pytest.mark.parametrize(
    "text", ["#EXTM3U\n#EXT-X-TARGETDURATION:1\n#EXTINF:1,\nclip.mp4\n", "ffconcat version 1.0\nfile clip.mp4\n"]
)
def test_a_playlist_is_refused(tmp_path, monkeypatch, text):
    write_clip(tmp_path / "clip.mp4", numbered(3))
    (tmp_path / "list.m3u8").write_text(text)
    with pytest.raises(InputError, match="playlist"):
        Video(tmp_path / "list.m3u8")
    monkeypatch.setattr(video, "foreign_format", lambda path: None)  # as for a kind of list that is not known by name
    with pytest.raises(InputError, match="list of other files"):
        Video(tmp_path / "list.m3u8")


@pytest.mark.parametrize(("suffix", "codec"), [*KINDS, (".mkv", "libx264")])
@pytest.mark.parametrize("place", [5, 12, 22])
def test_damage_in_the_middle_is_told_or_keeps_the_numbers(tmp_path, suffix, codec, place):
    path = write_clip(tmp_path / f"clip{suffix}", numbered(30), codec=codec)
    with av.open(str(path)) as container:
        packets = [packet for packet in container.demux() if packet.size]
    data = bytearray(path.read_bytes())
    start, end = packets[place].pos - 4, packets[place + 2].pos
    data[start:end] = bytes(end - start)
    path.write_bytes(data)
    clip = Video(path)
    frames = list(clip.read(range(len(clip))))
    assert clip.fault or (len(frames) == 30 and any(frame is None for frame in frames) and number_of(frames[29]) == 29)
