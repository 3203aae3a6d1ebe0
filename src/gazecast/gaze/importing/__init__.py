"""Turns an eye tracker's export and its video into the plain layout."""

from gazecast.gaze.importing.options import ImportOptions
from gazecast.gaze.importing.plain import import_gaze
from gazecast.gaze.importing.report import ImportReport

__all__ = ["ImportOptions", "ImportReport", "import_gaze"]
