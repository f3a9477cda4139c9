"""Video files made for tests."""

import av
import numpy as np

CODECS = {".mp4": "libx264", ".mov": "libx264", ".avi": "mjpeg", ".webm": "libvpx"}


def write_clip(path, frames, rate=10, codec=None, turn=0, stamps=None, mirror=False, aspect=None):
    """`turn` is the counterclockwise angle that players are told to apply."""
    codec = codec or CODECS[path.suffix]
    options = {"movflags": "+faststart"} if path.suffix in (".mp4", ".mov") else {}
    with av.open(str(path), "w", options=options) as container:
        stream = container.add_stream(codec, rate, {"g": "7", "b": "2M"})
        stream.codec_context.height, stream.codec_context.width = frames[0].shape[:2]
        stream.codec_context.pix_fmt = "yuvj420p" if codec == "mjpeg" else "yuv420p"
        if aspect:
            stream.codec_context.sample_aspect_ratio = aspect
        if turn or mirror:
            stream.set_display_rotation(turn, hflip=mirror)
        for index, image in enumerate(frames):
            frame = av.VideoFrame.from_ndarray(image, format="rgb24")
            frame.pts = stamps[index] if stamps else index
            container.mux(stream.encode(frame))
        container.mux(stream.encode())
    return path


def numbered(count):
    """Noisy frames whose mean is 20, and 6 more for each frame."""
    noise = np.random.default_rng(0).integers(-15, 16, (count, 48, 64, 1)).repeat(3, axis=3)
    return [(20 + 6 * index + grain).astype(np.uint8) for index, grain in enumerate(noise)]


def number_of(image):
    return round((image.mean() - 20) / 6)
