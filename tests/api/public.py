"""Everything that a user can reach: the exported names, and the classes of what they return."""

import inspect

import psddlogic
import psddlogic.sklearn
import psddlogic.spaces
from psddlogic.api.report import ReportEntry
from psddlogic.paper.merging import Compression
from psddlogic.pictures.picture import Picture
from psddlogic.tables.io.source import DataFile

EXPORTED = {
    name: getattr(module, name)
    for module in (psddlogic, psddlogic.spaces, psddlogic.sklearn)
    for name in module.__all__
}
ESTIMATORS = psddlogic.sklearn.__all__
RETURNED = {cls.__name__: cls for cls in (Compression, DataFile, Picture, ReportEntry)}
FUNCTIONS = {name: value for name, value in EXPORTED.items() if inspect.isfunction(value)}
ERRORS = {name: value for name, value in EXPORTED.items() if inspect.isclass(value) and issubclass(value, Exception)}
CLASSES = {name: value for name, value in EXPORTED.items() if inspect.isclass(value) and name not in ERRORS} | RETURNED


def is_ours(value):
    return getattr(value, "__module__", "").startswith("psddlogic.")
