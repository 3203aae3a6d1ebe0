import footage
import numpy as np
import pytest


@pytest.fixture(autouse=True)
def private_cache(tmp_path, monkeypatch):
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path / "cache"))


@pytest.fixture(scope="session")
def make_dataset():
    """Clips of a moving subject, with six observers who all look at `spot` (in fractions of the picture)."""

    def make(folder, clips=2, spot=(0.5, 0.85), frames=30):
        folder.mkdir(parents=True, exist_ok=True)
        random = np.random.default_rng(0)
        for index in range(clips):
            footage.write_video(folder / f"clip{index}.mp4", footage.pictures(frames, rate=15, scene=index), rate=15)
            rows = [
                f"{observer},{frame},{160 * spot[0] + random.normal(0, 2):.1f},{90 * spot[1] + random.normal(0, 2):.1f}"
                for observer in range(6)
                for frame in range(frames)
            ]
            (folder / f"clip{index}.csv").write_text("\n".join(["observer,frame,x,y", *rows]))
        return folder

    return make
