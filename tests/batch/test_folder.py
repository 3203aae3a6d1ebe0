import multiprocessing
import os
import signal
import subprocess
import sys
import time

import numpy as np
import pytest
from footage import clip, picture
from PIL import Image
from tiny_model import brightness_model

from gazecast.batch import predict_folder
from gazecast.batch.jobs import run_job
from gazecast.errors import GazecastError
from gazecast.uses import predict_file


@pytest.fixture
def library(tmp_path):
    (tmp_path / "in/deep/er").mkdir(parents=True)
    clip(tmp_path / "in/a.mp4", 4)
    clip(tmp_path / "in/deep/er/b: 100%.v2.MOV", 5, format="mov")
    return tmp_path / "in"


@pytest.fixture
def run(library, model, monkeypatch):
    """Run the library's jobs in this process, which is quicker, and return each source's status."""
    monkeypatch.setattr("gazecast.batch.folder.run_here", lambda jobs, _: map(run_job, jobs))

    def run(out=library.parent / "out", **options):
        summary = predict_folder(library, out, **{"model": model, **options})
        return {outcome.source.name[0]: outcome.error or outcome.status for outcome in summary.outcomes}

    return run


def tree(folder):
    return sorted(str(path.relative_to(folder)) for path in folder.rglob("[!.]*.*") if ".gazecast" not in path.parts)


def test_the_command_mirrors_the_tree_and_goes_on_past_bad_files(cli, library, model, tmp_path):
    (library / "bad.mp4").write_text("not a video")
    (library / "notes.txt").touch()
    (library / "._a.mp4").write_text("a Mac's resource fork")
    Image.fromarray(picture()).save(library / "deep/photo.jpg")
    arguments = "predict", "in", "-o", "out", "--write", "maps,overlay", "--model", model
    first, second = cli(*arguments, cwd=tmp_path), cli(*arguments, cwd=tmp_path)
    assert first.stdout == "3 done, 0 skipped, 1 failed; other files ignored: 1. Outputs are in out\n"
    assert second.stdout.startswith("0 done, 3 skipped, 1 failed")
    assert (first.returncode, first.stderr.count("\n")) == (1, 1)
    assert first.stderr.startswith("gazecast: in/bad.mp4: ")
    assert tree(tmp_path / "out") == [
        "a.npy",
        "a.overlay.mp4",
        "deep/er/b: 100%.v2.npy",
        "deep/er/b: 100%.v2.overlay.mp4",
        "deep/photo.npy",
        "deep/photo.overlay.png",
    ]
    predict_file(library / "a.mp4", maps=tmp_path / "a.npy", model=model)
    assert np.array_equal(np.load(tmp_path / "a.npy"), np.load(tmp_path / "out/a.npy"))


def test_only_what_changed_is_done_again(run, library, tmp_path):
    assert run() == {"a": "done", "b": "done"}
    clip(library / "a.mp4", 7)
    assert run() == {"a": "done", "b": "skipped"}
    assert len(np.load(tmp_path / "out/a.npy")) == 7
    (tmp_path / "out/a.npy").unlink()
    assert run() == {"a": "done", "b": "skipped"}
    written = (tmp_path / "out/a.npy").stat().st_mtime_ns
    assert run(write=["maps", "png", "grey", "track"]) == {"a": "done", "b": "done"}
    assert (tmp_path / "out/a.npy").stat().st_mtime_ns == written
    assert run(write=["png", "grey", "track"]) == {"a": "skipped", "b": "skipped"}
    for change in ({"size": 32}, {"model": brightness_model(tmp_path / "other", memory=0)}, {"overwrite": True}):
        run()
        assert run(**change) == {"a": "done", "b": "done"}


def test_files_that_are_not_ours_need_overwrite(run, library, tmp_path):
    (tmp_path / "out").mkdir()
    (tmp_path / "out/a.track.csv").write_text("mine")
    assert "already exists" in run(write=["track"])["a"]
    assert run(write=["track"], overwrite=True)["a"] == "done"
    (tmp_path / "out/a.track.csv").write_text("edited")
    assert "has changed since" in run(write=["track"])["a"]
    assert (tmp_path / "out/a.track.csv").read_text() == "edited"


def test_a_kill_just_after_an_output_appeared_does_not_block_the_next_run(run, monkeypatch):
    with monkeypatch.context() as patch, pytest.raises(SystemExit):
        patch.setattr("gazecast.batch.ledger.Ledger.finish", lambda *_: sys.exit())
        run()
    assert run() == {"a": "done", "b": "done"}


def test_sources_with_one_stem_keep_their_suffixes(run, library, tmp_path):
    clip(library / "a.mkv", 2)
    run()
    assert [len(np.load(tmp_path / "out" / name)) for name in ("a.mkv.npy", "a.mp4.npy")] == [2, 4]


def test_outputs_inside_the_input_folder_are_not_taken_for_inputs(run, library):
    (library / "deep/loop").symlink_to(library)
    run(library / "out", write=["overlay"])
    assert run(library / "out", write=["overlay"]) == {"a": "skipped", "b": "skipped"}
    with pytest.raises(GazecastError, match="is the input folder"):
        run(library)


def test_a_folder_of_frames_is_one_video_unless_stills_are_asked_for(run, library, tmp_path):
    for name in ("frames/0001.png", "frames/0002.png", "photos/IMG_2041.jpg", "photos/IMG_2042.jpg"):
        (library / name).parent.mkdir(exist_ok=True)
        Image.fromarray(picture()).save(library / name)
    run()
    assert len(np.load(tmp_path / "out/frames.npy")) == 2
    assert tree(tmp_path / "out/photos") == ["IMG_2041.npy", "IMG_2042.npy"]
    run(stills=True)
    assert tree(tmp_path / "out/frames") == ["0001.npy", "0002.npy"]


def test_numbered_pictures_of_different_sizes_are_stills(run, library, tmp_path):
    (library / "album").mkdir()
    Image.fromarray(picture(width=160, height=90)).save(library / "album/1.jpg")
    Image.fromarray(picture(width=90, height=160)).save(library / "album/2.jpg")
    run()
    assert tree(tmp_path / "out/album") == ["1.npy", "2.npy"]


def test_another_runs_outputs_are_not_sources_but_footage_beside_them_is(run, library, tmp_path):
    run(library / "first", write=["overlay", "png"])
    clip(library / "first/c.mp4", 2)
    run()
    assert tree(tmp_path / "out") == ["a.npy", "deep/er/b: 100%.v2.npy", "first/c.npy"]


@pytest.mark.parametrize(("out", "size", "message"), [("o.mp4", None, "-o names a folder"), ("out", 0, "each side")])
def test_a_mistaken_request_is_one_error_and_writes_nothing(run, tmp_path, out, size, message):
    with pytest.raises(GazecastError, match=message):
        run(tmp_path / out, size=size)
    assert not (tmp_path / out).exists()


def test_a_dead_worker_fails_one_file_at_most(library, model, tmp_path):
    clip(library / "c.mp4", 2)
    others = set(multiprocessing.active_children())

    def kill_the_worker(done, _):
        if done == 1:
            (worker,) = set(multiprocessing.active_children()) - others
            worker.kill()
            worker.join()

    summary = predict_folder(library, tmp_path / "out", model=model, workers=1, progress=kill_the_worker)
    assert summary.count("done") >= 2
    assert all("worker process died" in outcome.error for outcome in summary.outcomes if outcome.error)


@pytest.mark.parametrize("signal_number", [signal.SIGINT, signal.SIGKILL])
def test_stopping_the_command_stops_its_workers(model, tmp_path, signal_number):
    (tmp_path / "in").mkdir()
    clip(tmp_path / "in/long.mp4", 300, 32, 18)
    command = [sys.executable, "-m", "gazecast", "predict", "in", "-o", "out", "--write", "png", "--size", "4000"]
    with subprocess.Popen([*command, "--model", model], cwd=tmp_path, stderr=subprocess.PIPE) as process:
        while not any(tmp_path.glob("out/*.partial")):
            assert process.poll() is None
            time.sleep(0.02)
        os.kill(process.pid, signal_number)
        assert b"Traceback" not in process.stderr.read()  # ends only once no worker holds the pipe
    assert [path.name for path in (tmp_path / "out").iterdir()] == [".gazecast"]
