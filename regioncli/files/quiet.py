"""For the command line's own processes. Nothing here imports the numeric stack."""

import logging
import warnings


def silence_decoders() -> None:
    """Keep the decoders' remarks on odd metadata out of a good run's output."""
    warnings.filterwarnings("ignore", module=r"(PIL|nibabel|tifffile)\b")
    for decoder in ("PIL", "imagecodecs", "nibabel.global", "tifffile"):
        logging.getLogger(decoder).setLevel(logging.CRITICAL)
