"""The template cortex: the fsaverage5 pial surface that Nilearn ships, and shaded pictures of it."""

from dataclasses import dataclass
from functools import cache

import numpy as np
from PIL import Image, ImageDraw

from unshallow.plotting.layout import CENTRE

HALF_HEIGHT = {False: 68, True: 92}  # of a picture in millimetres, without and with the view from above
_PIXELS_PER_MM = 2.5


@dataclass(frozen=True)
class Hemisphere:
    points: np.ndarray  # (vertex, 3), in millimetres
    faces: np.ndarray  # (face, 3)
    depth: np.ndarray  # (vertex,): from 0 on a gyrus to 1 in a sulcus


@dataclass(frozen=True)
class View:
    """`axes` holds the directions of the picture's right, its top, and the viewer. `side` is the sign of x shown."""

    name: str
    axes: tuple[tuple[int, int, int], ...]
    side: int
    half_width: int

    def project(self, points: np.ndarray) -> np.ndarray:
        return (points - CENTRE) @ np.array(self.axes).T

    def shows(self, points: np.ndarray) -> np.ndarray:
        return points[:, 0] * self.side >= 0


LEFT = View("Left", ((0, -1, 0), (0, 0, 1), (-1, 0, 0)), -1, 93)
ABOVE = View("From above", ((1, 0, 0), (0, 1, 0), (0, 0, 1)), 0, 76)
RIGHT = View("Right", ((0, 1, 0), (0, 0, 1), (1, 0, 0)), 1, 93)


@cache
def hemispheres() -> dict[int, Hemisphere]:
    """By the sign of x."""
    import nibabel
    from nilearn.datasets import fetch_surf_fsaverage

    files, found = fetch_surf_fsaverage("fsaverage5"), {}  # installed with Nilearn, so nothing is fetched
    for side, name in ((-1, "left"), (1, "right")):
        points, faces = nibabel.GiftiImage.from_filename(files[f"pial_{name}"]).agg_data()
        sulci = nibabel.GiftiImage.from_filename(files[f"sulc_{name}"]).agg_data()
        found[side] = Hemisphere(points, faces, np.interp(sulci, [-0.8, 1.0], [0, 1]))
    return found


@cache
def picture(views: tuple[View, ...]) -> np.ndarray:
    """The views side by side on white, as grey values (row, column)."""
    half_height = HALF_HEIGHT[ABOVE in views]
    fine = 2 * _PIXELS_PER_MM  # drawn at twice the size, to smooth the edges
    width = 2 * sum(view.half_width for view in views)
    image = Image.new("L", (int(width * fine), int(2 * half_height * fine)), 255)
    pen = ImageDraw.Draw(image)
    for view, middle in zip(views, middles(views), strict=True):
        for side, hemisphere in hemispheres().items():
            if side * view.side < 0:
                continue
            corners = view.project(hemisphere.points)[hemisphere.faces]
            normals = np.cross(corners[:, 1] - corners[:, 0], corners[:, 2] - corners[:, 0])
            facing = normals[:, 2] / np.linalg.norm(normals, axis=1)
            greys = 192 + 54 * facing - 38 * hemisphere.depth[hemisphere.faces].mean(1)
            pixels = (corners[..., :2] * [1, -1] + [middle, half_height]).reshape(-1, 6) * fine
            far_to_near = corners[..., 2].mean(1).argsort()
            visible = far_to_near[facing[far_to_near] > 0]
            for triangle, grey in zip(pixels[visible].tolist(), greys[visible].astype(int).tolist(), strict=True):
                pen.polygon(triangle, grey)
    return np.asarray(image.reduce(2))


def middles(views: tuple[View, ...]) -> np.ndarray:
    """Where each view's centre lies, in millimetres from the picture's left edge."""
    halves = np.array([view.half_width for view in views])
    return 2 * halves.cumsum() - halves
