"""Each format read the way its own tools read it, sharing no code with the product."""

import base64
import csv
import io
import json
import warnings
from xml.etree import ElementTree

import cv2
import numpy as np
from PIL import Image, ImageDraw
from pycocotools import mask as coco_mask

FORMATS = ("coco", "yolo", "labelme", "cvat")
OUTPUTS = {"coco": "out.json", "cvat": "out.xml", "yolo": "yolo", "labelme": "labelme", "png": "png"}
UNREFINED = ("--method", "kde", "--iterations", 0)


def iou(first, second):
    return (first & second).sum() / (first | second).sum()


def topology(mask):
    """The numbers of pieces and of holes."""
    ground = np.pad(~mask, 1, constant_values=True).astype(np.uint8)
    return cv2.connectedComponents(mask.astype(np.uint8))[0] - 1, cv2.connectedComponents(ground, connectivity=4)[0] - 2


def coco_pixels(segmentation, size):
    if isinstance(segmentation, list):
        segmentation = coco_mask.merge(coco_mask.frPyObjects(segmentation, *size))
    elif isinstance(segmentation["counts"], list):
        segmentation = coco_mask.frPyObjects(segmentation, *size)
    with warnings.catch_warnings(action="ignore", category=DeprecationWarning):  # its own use of numpy
        return coco_mask.decode(segmentation) > 0


def yolo_points(line, size):
    return np.array(line.split()[1:], float).reshape(-1, 2) * size[::-1]


def labelme_pixels(shape, size):
    canvas = Image.new("L", size[::-1])
    if shape["shape_type"] == "mask":
        canvas.paste(Image.open(io.BytesIO(base64.b64decode(shape["mask"]))), tuple(map(int, shape["points"][0])))
    else:
        ImageDraw.Draw(canvas).polygon([tuple(point) for point in shape["points"]], outline=1, fill=1)
    return np.asarray(canvas) > 0


def pixels(format, data, size):
    """The union of all the shapes in a file's bytes."""
    if format == "coco":
        masks = [coco_pixels(entry["segmentation"], size) for entry in json.loads(data)["annotations"]]
    elif format == "yolo":
        masks = [coco_pixels([yolo_points(line, size).ravel().tolist()], size) for line in data.decode().splitlines()]
    elif format == "labelme":
        masks = [labelme_pixels(shape, size) for shape in json.loads(data)["shapes"]]
    elif format == "cvat":
        written = (shape.get("points").replace(";", ",") for shape in ElementTree.fromstring(data).iter("polygon"))
        masks = [coco_pixels([list(map(float, points.split(",")))], size) for points in written]
    else:
        masks = [np.asarray(Image.open(io.BytesIO(data))) > 0]
    return np.any(masks, axis=0)


def result_file(folder, format, stem="disc"):
    suffix = {"yolo": ".txt", "labelme": ".json", "png": ".png"}.get(format)
    return folder / OUTPUTS[format] / (stem + suffix) if suffix else folder / OUTPUTS[format]


def rows(path):
    with path.open(newline="", encoding="utf-8") as file:
        return list(csv.DictReader(file))
