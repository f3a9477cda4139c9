"""COCO, YOLO, labelme and CVAT. `documents` opens and encodes files; `objects` reads and redraws what is in them."""
