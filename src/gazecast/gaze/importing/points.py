"""Reduces one viewing's rows to fixations, or to one sample a frame."""

import numpy as np
import pandas as pd

from gazecast.errors import GazecastError
from gazecast.gaze.datasets.stimulus import Stimulus
from gazecast.gaze.importing.fixations import DISPERSION_WIDTHS, NO_FIXATION, find_fixations, sample_interval
from gazecast.gaze.importing.options import ImportOptions
from gazecast.gaze.importing.report import ImportReport

OUT_OF_TIME = "before or after the video"


def fixations_of(rows: pd.DataFrame, stimulus: Stimulus, options: ImportOptions, report: ImportReport) -> pd.DataFrame:
    """Columns start_s, end_s, x, y and weight, cut to the video's length."""
    interval_s = sample_interval(rows["time_s"].to_numpy())
    rows = _without_losses(rows, report)
    number = rows["fixation"].to_numpy()
    if np.isnan(number).any():
        dispersion = options.dispersion_px or stimulus.width * DISPERSION_WIDTHS
        report.note(f"Fixations: found here, within {dispersion:.3g} px for {options.min_fixation_ms:g} ms or more")
        time_s, x, y = (rows[name].to_numpy() for name in ("time_s", "x", "y"))
        number = find_fixations(time_s, x, y, dispersion=dispersion, shortest_s=options.min_fixation_ms / 1000)
    elif len(rows):
        report.note("Fixations: the tracker's own")
    are_samples = rows["duration_s"].isna().all()
    end_s = rows["time_s"] + rows["duration_s"].fillna(interval_s)
    rows = rows[["file", "time_s", "x", "y", "weight"]].assign(fixation=number, end_s=end_s)
    rows = report.drop(rows, number == NO_FIXATION, "not in a fixation")
    # Pupil repeats a fixation for each frame of its scene camera, in which the surface moves a little.
    groups = rows.groupby("fixation", sort=False)
    fixations = (
        groups[["x", "y"]]
        .mean()
        .assign(start_s=groups["time_s"].min(), end_s=groups["end_s"].max(), weight=groups["weight"].sum())
    )
    if not are_samples:
        _refuse_samples_with_durations(fixations, rows)
    if stimulus.is_picture and options.video_start is None:
        return fixations

    length_s = stimulus.edges_s[-1]
    start_s, end_s = fixations["start_s"].round(6), fixations["end_s"].round(6)
    fixations = report.drop(fixations, ((start_s < 0) & (end_s <= 0)) | (start_s >= round(length_s, 6)), OUT_OF_TIME)
    return fixations.assign(start_s=fixations["start_s"].clip(lower=0), end_s=fixations["end_s"].clip(upper=length_s))


def samples_of(rows: pd.DataFrame, stimulus: Stimulus, report: ImportReport) -> pd.DataFrame:
    """Columns frame, x, y and weight: for each frame the valid sample nearest its middle, if one is near."""
    edges_s = stimulus.edges_s
    rows = report.drop(rows, (rows["time_s"] < 0) | (rows["time_s"] >= edges_s[-1]), OUT_OF_TIME)
    interval_s = sample_interval(rows["time_s"].to_numpy())
    rows = _without_losses(rows, report)
    time_s = rows["time_s"].to_numpy()
    if rows["is_per_frame"].all():
        return rows[["x", "y", "weight"]].assign(frame=edges_s.searchsorted(time_s) - 1)

    middles_s = (edges_s[:-1] + edges_s[1:]) / 2
    nearest = ((time_s[:-1] + time_s[1:]) / 2).searchsorted(middles_s)
    # A tracker slower than the video lends each sample to several frames.
    frames = np.flatnonzero(np.abs(time_s[nearest] - middles_s) <= np.maximum(np.diff(edges_s), interval_s) / 2 + 1e-6)
    taken = nearest[frames]
    is_new = np.diff(taken, prepend=-1) > 0
    report.count("another sample is nearer the frame's middle", len(rows) - is_new.sum())
    return rows[["x", "y"]].iloc[taken].assign(frame=frames, weight=is_new.astype(int))


def _without_losses(rows: pd.DataFrame, report: ImportReport) -> pd.DataFrame:
    for reason in rows["loss"].unique():
        if reason:
            rows = report.drop(rows, rows["loss"] == reason, reason)
    return rows


def _refuse_samples_with_durations(fixations: pd.DataFrame, rows: pd.DataFrame) -> None:
    start_s, end_s = fixations["start_s"].to_numpy(), fixations["end_s"].to_numpy()
    overlaps = np.diff(start_s) < (end_s - start_s)[:-1] / 2
    if len(overlaps) >= 10 and overlaps.mean() > 0.75:
        raise GazecastError(
            f"{rows['file'].iloc[0]}: most fixations overlap the next. If these are samples, give --column duration= "
            "to ignore their durations; if they are of several people, name them with --column participant=NAME"
        )
