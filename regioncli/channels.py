"""The networks' input channels, in order. Each network was trained on exactly these."""

_COLORS = ("brightness", "red", "blue")
_LOCAL_DENSITIES = ("ratio_near", "ratio_middle", "ratio_far", "ratio_whole")
_VIEW = (*_COLORS, "start", "start_distance", "estimate", "later_pass", *_LOCAL_DENSITIES, "edges", "zoom")

OUTLINE_CHANNELS = (*_VIEW, "is_box", "neighbors")
EDGE_CHANNELS = (*_COLORS, "prior", "rough", "step", "disagreement", "side_of_edge", "edges")

MOTION_CHANNELS = (
    *("carried_by_camera", "carried_by_shift", "error_of_flow", "error_of_camera", "error_of_shift"),
    *("flow_from_camera", "flow_from_object", "flow_edges", "flow_ratio_near", "flow_ratio_whole", "unexplained"),
)


def _memory(descriptor: str, *more: str) -> tuple[str, ...]:
    kinds = ("keyframe_ratio", "recent_ratio", "keyframe_radius", "recent_radius", *more)
    return tuple(f"{descriptor}_{kind}" for kind in kinds)


_BY_PLACE = ("last_ratio", "last_radius")
TRACKER_CHANNELS = (*_VIEW, *MOTION_CHANNELS, "searched", *_memory("color"), *_memory("texture", *_BY_PLACE))
DEEP_TRACKER_CHANNELS = (*TRACKER_CHANNELS, *_memory("token", *_BY_PLACE))

TRUNK_WIDTHS = {"stride4": 64, "stride8": 128, "stride16": 256}
"""The feature maps of the pretrained trunk, which the outline network takes beside its channels."""
