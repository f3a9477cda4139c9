# Editors and type checkers cannot follow the lazy imports of __init__.py.
from regioncli import errors as errors
from regioncli.api.labels import resegment_labels as resegment_labels
from regioncli.api.learning import learn as learn
from regioncli.api.learning import save_weights as save_weights
from regioncli.api.masks import refine as refine
from regioncli.api.objects import refine_objects as refine_objects
from regioncli.api.tracks import track_roi as track_roi

__version__: str
