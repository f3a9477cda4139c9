"""Units of length and time, as imaging programs spell them."""

METRES = {"nm": 1e-9, "um": 1e-6, "mm": 1e-3, "cm": 1e-2, "m": 1.0}
SECONDS = {"us": 1e-6, "usec": 1e-6, "µs": 1e-6, "ms": 1e-3, "msec": 1e-3, "s": 1.0, "sec": 1.0, "second": 1.0,
           "seconds": 1.0, "min": 60.0, "minute": 60.0, "minutes": 60.0, "h": 3600.0, "hr": 3600.0, "hour": 3600.0,
           "hours": 3600.0}  # fmt: skip

_SPELLINGS = {"micron": "um", "microns": "um", "µm": "um", "\N{GREEK SMALL LETTER MU}m": "um", r"\u00b5m": "um",
              "meter": "m", "pixel": None, "pixels": None, "unknown": None, "": None}  # fmt: skip


def length_unit(name: str) -> str | None:
    """A unit's short name in ASCII, or None where the name means that there is no calibration."""
    return _SPELLINGS.get(name.strip().lower(), name.strip())
