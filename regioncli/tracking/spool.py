"""Turn a stream around without holding it in memory."""

import io
import tempfile
from collections.abc import Iterator
from dataclasses import astuple

import numpy as np

from regioncli.results import ObjectState, TrackedFrame


class Spool:
    """Records of arrays in a nameless temporary file, which goes when the spool is closed or the process ends."""

    def __init__(self, compress: bool) -> None:
        self._save = np.savez_compressed if compress else np.savez
        self._file = tempfile.TemporaryFile()  # noqa: SIM115
        self._ends = [0]

    def close(self) -> None:
        self._file.close()

    def __len__(self) -> int:
        return len(self._ends) - 1

    def append(self, *arrays: np.ndarray) -> None:
        record = io.BytesIO()
        self._save(record, *arrays)
        self._file.seek(self._ends[-1])
        self._ends.append(self._ends[-1] + self._file.write(record.getbuffer()))

    def __getitem__(self, position: int) -> list[np.ndarray]:
        start, end = self._ends[position], self._ends[position + 1]
        self._file.seek(start)
        return list(np.load(io.BytesIO(self._file.read(end - start))).values())


def turned_around(results: Iterator[tuple[int, TrackedFrame]]) -> Iterator[tuple[int, TrackedFrame]]:
    """The numbered results of a tracker, last first."""
    spool = Spool(compress=True)
    try:
        for index, result in results:
            objects = np.array([astuple(state)[:3] for state in result.objects], float)
            spool.append(np.array(index), result.mask, result.probability, objects)
        for saved_index, mask, probability, objects in reversed(spool):
            states = tuple(ObjectState(int(number), bool(lost), sure, None) for number, lost, sure in objects.tolist())
            yield int(saved_index), TrackedFrame(mask, states, probability)
    finally:
        spool.close()
