"""The samples of one kind on their way from the workers to the networks, and the latest of them kept for reuse."""

import mmap
import multiprocessing
import time
from collections.abc import Callable

import numpy as np
import torch
from torch import Tensor

from training.samples import Sample

_INBOX = 2048
_CHUNK = 32


class Stream:
    """Samples are padded to squares of `side`, and take up to `gigabytes` on a GPU and a tenth of that otherwise.

    `complete` changes new samples in place, where work on them is quicker in batches. That costs the networks' time,
    so such samples are shown more often.
    """

    def __init__(
        self, name: str, side: int, planes: int, gigabytes: float, complete: Callable[[Tensor], None] | None = None
    ) -> None:
        self.name, self.shape, self.gigabytes, self.complete = name, (side, side, planes), gigabytes, complete
        self.received, self.least_reuse = 0, 10 if complete else 2.5

    def open(self) -> None:
        """Set aside the memory that workers forked from now on share."""
        self._inbox = np.ndarray((_INBOX, *self.shape), np.int8, mmap.mmap(-1, _INBOX * int(np.prod(self.shape))))
        self._notes = np.ndarray((_INBOX, 3), np.int16, mmap.mmap(-1, _INBOX * 6))
        self._sent, self._shown = multiprocessing.Value("q"), multiprocessing.RawValue("q")

    def send(self, sample: Sample) -> None:
        """Waits while the networks lag behind, so as to leave them the cores."""
        while self._sent.value > 500 + self._shown.value / self.least_reuse:
            time.sleep(0.05)
        height, width, _ = sample.planes.shape
        padded = np.zeros(self.shape, np.int8)
        padded[:height, :width] = sample.planes
        with self._sent.get_lock():
            slot = self._sent.value % _INBOX
            self._inbox[slot], self._notes[slot] = padded, (height, width, sample.held_back)
            self._sent.value += 1

    def keep_on(self, device: torch.device) -> None:
        room = self.gigabytes * (1e9 if device.type == "cuda" else 0.1e9)
        capacity = int(room / np.prod(self.shape)) // _CHUNK * _CHUNK
        self._kept = torch.empty((capacity, *self.shape), dtype=torch.int8, device=device)
        self._kept_notes = np.zeros((capacity, 3), np.int16)
        if self.complete:  # loads what it needs before the clock starts
            self.complete(self._kept[:1])

    def receive(self) -> None:
        for _ in range((self._sent.value - self.received) // _CHUNK):
            source, place = (slice(start := self.received % size, start + _CHUNK) for size in (_INBOX, len(self._kept)))
            self._kept[place].copy_(torch.from_numpy(self._inbox[source]))
            self._kept_notes[place] = self._notes[source]
            if self.complete:
                self.complete(self._kept[place])
            self.received += _CHUNK

    def draw(self, rng: np.random.Generator, count: int, held_back_too: bool) -> Tensor:
        """(count, height, width, planes), mostly of later samples, since those have been drawn less so far."""
        self._shown.value += count
        ages = min(self.received, len(self._kept)) * (1 - rng.random(60 * count) ** 0.7)
        slots = (self.received - 1 - ages.astype(int)) % len(self._kept)
        slots = np.resize(slots[self._kept_notes[slots, 2] <= held_back_too], len(slots))
        if self._kept.is_cuda:
            batch = self._kept[torch.from_numpy(slots[:count]).cuda(non_blocking=True)]
        else:  # here padding costs as much as pixels, so a batch is of like shapes
            shapes = self._kept_notes[slots, :2]
            alike = np.abs(shapes - shapes[0]).sum(axis=1).argsort()[:count]
            height, width = shapes[alike].max(axis=0)
            batch = self._kept[:, :height, :width][torch.from_numpy(slots[alike])]
        batch = batch.flip(2) if rng.random() < 0.5 else batch
        return batch.transpose(1, 2) if rng.random() < 0.1 else batch
