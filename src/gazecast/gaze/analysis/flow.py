"""How fast each part of a picture moves against its background.

The camera's motion is fitted as an affine map and taken out. What is left is measured by Lucas and Kanade's method,
coarse to fine. In that order a blank wall, where no flow can be seen, counts as still even during a pan.
"""

import numpy as np
from numpy.typing import NDArray
from scipy.ndimage import gaussian_filter, map_coordinates, maximum_filter, uniform_filter

Grey = NDArray[np.float32]

_LEVELS = 3
_CANDIDATES = 4  # the highest peak may be a sharp subject's
_CAMERA_STEPS = 8
_WINDOW = 7
_DAMPING = 4.0  # squared grey levels a pixel: fainter texture than this is noise, and yields no flow
_OUTLIER = 2.0  # grey levels of mismatch, past which a pixel says ever less about the camera


def motion_against_background(before: Grey, after: Grey) -> Grey:
    """The length of each pixel's move in pixels, where it lies in `after`. Pictures are grey, from 0 to 255."""
    levels = [(gaussian_filter(before, 0.8), gaussian_filter(after, 0.8))]
    while len(levels) < _LEVELS and min(levels[-1][0].shape) >= 24:
        levels.append((_halved(levels[-1][0]), _halved(levels[-1][1])))

    # A fit begun from rest on a coarse level bends towards a large subject. The dominant shift is the background's.
    camera = _refine_camera(*levels[0], np.column_stack([np.zeros((2, 2)), _dominant_shift(*levels[0])]))

    flow = np.zeros((2, *levels[-1][0].shape), np.float32)
    for level, (past, present) in reversed(list(enumerate(levels))):
        if flow.shape[1:] != present.shape:
            flow = 2 * flow.repeat(2, axis=1).repeat(2, axis=2)[:, : present.shape[0], : present.shape[1]]
        flow = _refine_flow(past, present, _camera_flow(camera * (1, 1, 0.5**level), present.shape), flow)
    return np.hypot(*flow)


def _halved(picture: Grey) -> Grey:
    return gaussian_filter(picture, 1.0)[::2, ::2]


def _dominant_shift(past: Grey, present: Grey) -> np.ndarray:
    """Whole rows and columns from `present` to `past`: the peak of phase correlation that fits most pixels."""
    shape = np.array(past.shape)
    taper = np.outer(*(np.minimum(1, 4 * np.hanning(side)) for side in shape))
    one, other = (np.fft.rfft2((picture - picture.mean()) * taper) for picture in (past, present))
    cross = one * other.conj()
    match = np.fft.irfft2(cross / (np.abs(cross) + np.median(np.abs(cross)) + 1), past.shape)
    peaks = np.flatnonzero(match == maximum_filter(match, 3, mode="wrap"))
    best = [0, *peaks[np.argsort(-match.flat[peaks])[:_CANDIDATES]]]
    shifts = (np.column_stack(np.unravel_index(best, past.shape)) + shape // 2) % shape - shape // 2
    slope = np.hypot(*np.gradient(present)) + _OUTLIER

    def misfit(shift: np.ndarray) -> float:
        return float(np.minimum(np.abs(present - np.roll(past, -shift, axis=(0, 1))) / slope, 1).mean())

    return min(shifts, key=misfit)


def _camera_flow(camera: np.ndarray, shape: tuple[int, ...]) -> Grey:
    return (np.einsum("ij,jhw->ihw", camera[:, :2], np.indices(shape)) + camera[:, 2, None, None]).astype(np.float32)


def _mismatch(past: Grey, present: Grey, flow: Grey) -> Grey:
    """`present` less `past` looked up along `flow`; NaN where that lies off the picture."""
    return present - map_coordinates(past, np.indices(past.shape, np.float32) + flow, order=1, cval=np.nan)


def _refine_camera(past: Grey, present: Grey, camera: np.ndarray) -> np.ndarray:
    rows, columns = np.indices(present.shape, np.float32)
    terms = np.array([slope * factor for slope in np.gradient(present) for factor in (rows, columns, 1)]).reshape(6, -1)
    # Every pixel with some texture has one vote, or a small subject of high contrast would outvote the background.
    votes = 1 / (terms[2] ** 2 + terms[5] ** 2 + _DAMPING)
    for _ in range(_CAMERA_STEPS):
        error = _mismatch(past, present, _camera_flow(camera, present.shape)).ravel()
        weighted = terms * np.nan_to_num(votes / (1 + (error / _OUTLIER) ** 2))
        normal = np.einsum("in,jn->ij", weighted, terms).astype(float)
        step = np.linalg.lstsq(normal, np.einsum("in,n->i", weighted, np.nan_to_num(error)), rcond=None)[0]
        camera = camera + step.reshape(2, 3)
    return camera


def _refine_flow(past: Grey, present: Grey, camera_flow: Grey, flow: Grey) -> Grey:
    down, across = np.gradient(present)
    # Solving for the whole flow, not for a correction, lets the damping pull unsupported motion back to none.
    error = np.nan_to_num(_mismatch(past, present, camera_flow + flow) + down * flow[0] + across * flow[1])
    products = np.array([down * down, down * across, across * across, down * error, across * error])
    dd, da, aa, de, ae = uniform_filter(products, (1, _WINDOW, _WINDOW))
    dd, aa = dd + _DAMPING, aa + _DAMPING
    return np.array([aa * de - da * ae, dd * ae - da * de]) / (dd * aa - da * da)
