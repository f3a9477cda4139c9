"""Give the photographs a model-labelled ground truth: python -m sample_data.label_photos

SAM 2.1 tiny outlines each from its rough polygon, so the labels owe nothing to the refiner. It needs `make test-deep`.
"""

from pathlib import Path

import cv2
import numpy as np

from benchmarks.peers import sam_still

PHOTOS = Path(__file__).with_name("photos")

if __name__ == "__main__":
    (PHOTOS / "truth").mkdir(exist_ok=True)
    for path in sorted((PHOTOS / "images").iterdir()):
        rough = cv2.imread(str(PHOTOS / "masks" / f"{path.stem}.png"), cv2.IMREAD_GRAYSCALE) > 127
        mask = sam_still(cv2.imread(str(path)), rough)
        # Each object is one piece without holes.
        outline = max(cv2.findContours(mask.view(np.uint8), cv2.RETR_EXTERNAL, cv2.CHAIN_APPROX_NONE)[0], key=len)
        truth = cv2.fillPoly(np.zeros(mask.shape, np.uint8), [outline], 255)
        cv2.imwrite(str(PHOTOS / "truth" / f"{path.stem}.png"), truth, [cv2.IMWRITE_PNG_BILEVEL, 1])
