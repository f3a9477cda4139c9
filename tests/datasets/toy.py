"""A format in one module: a text file for each image, with a line of dots and digits for each row of pixels."""

from dataclasses import replace
from pathlib import Path

import numpy as np

from regioncli.datasets.formats import Format
from regioncli.datasets.model import Fragment
from regioncli.datasets.regions import Regions
from regioncli.errors import InputError
from regioncli.scaling import scale_mask


class Toy(Format):
    name = "toy"
    suffixes = (".toy",)
    holds_objects = False

    def read(self, reference, image, options, context):
        try:
            ids = np.array(
                [list(line.replace(".", "0")) for line in Path(reference.path).read_text().split()], np.uint8
            )
        except ValueError as error:
            raise InputError(f"{reference.path}: it is no picture in digits") from error
        size = image.pixels.shape[:2] if image else ids.shape
        return replace(
            Regions.of_ids(scale_mask(ids, "ids", size)), description="toy" + ", scaled" * (size != ids.shape)
        )

    def encode(self, regions, sample, image, output):
        lines = ("".join(map(str, row)).replace("0", ".") + "\n" for row in regions.as_mask().ids % 254)
        return Fragment({self.paths(sample, output)[0]: "".join(lines).encode()})


FORMAT = Toy()
