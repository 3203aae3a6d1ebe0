import csv
from itertools import count

import pytest
from footage import clip

from gazecast.gaze.importing import ImportOptions, import_gaze


@pytest.fixture(scope="session")
def video(tmp_path_factory):
    """160×90, 2 s at 10 frames a second."""
    return clip(tmp_path_factory.mktemp("media") / "film.mp4", 20, rate=10)


@pytest.fixture
def imported(tmp_path, video):
    """Import exports, given as text or paths; return the gaze file's rows as numbers, and the report."""
    numbers = count()

    def run(*exports, media=video, **options):
        paths = []
        for export in exports:
            if isinstance(export, str):
                paths.append(tmp_path / f"export{next(numbers)}.csv")
                paths[-1].write_text(export, encoding="utf-8")
            else:
                paths.append(export)
        report = import_gaze(paths, media, tmp_path / f"dataset{next(numbers)}", ImportOptions(**options))
        assert report.rows_read == report.rows_used + sum(report.dropped.values())
        with report.gaze_file.open() as file:
            return [tuple(map(float, row)) for row in list(csv.reader(file))[1:]], report

    return run
