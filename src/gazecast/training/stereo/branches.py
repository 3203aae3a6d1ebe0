"""The two branches of a stereo model as a run begins: new, started from the user's weights, or finished."""

import shutil
from dataclasses import dataclass
from pathlib import Path

from torch import nn

from gazecast.nets.deepvs import DeepVS
from gazecast.nets.stereo.correlation import Window
from gazecast.nets.stereo.idse import FLOWNET_WINDOW, FastIDSENet, PaperIDSENet
from gazecast.nets.stereo.pystsp import PySTSPNet
from gazecast.predict.record import GRAPH_FILE, WEIGHTS_FILE, ModelRecord, Preprocessing, model_folder
from gazecast.predict.stereo import DEPTH_FOLDER, SPATIOTEMPORAL_FOLDER, read_branch
from gazecast.training.export import load_deepvs, load_network
from gazecast.training.pretrained import load_pretrained
from gazecast.training.stereo.export import IDSENet, export_idse, export_pystsp
from gazecast.training.stereo.options import StereoOptions
from gazecast.training.stereo.recipes import StereoPreset

_WINDOWS = {"flownet": FLOWNET_WINDOW, "rows": Window(reach_x=20)}


@dataclass(frozen=True)
class NewBranch:
    network: PySTSPNet | IDSENet
    preprocessing: Preprocessing
    preset: str

    def export(self, folder: Path) -> ModelRecord:
        if isinstance(self.network, PySTSPNet):
            return export_pystsp(self.network, self.preset, self.preprocessing, folder)
        return export_idse(self.network, self.preset, self.preprocessing, folder)


@dataclass(frozen=True)
class FinishedBranch:
    network: PySTSPNet | IDSENet | DeepVS
    preprocessing: Preprocessing
    record: ModelRecord
    source: Path

    def export(self, folder: Path) -> ModelRecord:
        """Copy the model. DeepVS's weights stay behind: they are large, and only its graph is needed to predict."""
        folder.mkdir()
        for name in (GRAPH_FILE,) if self.record.architecture == "deepvs" else (GRAPH_FILE, WEIGHTS_FILE):
            shutil.copyfile(self.source / name, folder / name)
        return self.record


Branch = NewBranch | FinishedBranch


def starting_branches(preset: StereoPreset, options: StereoOptions) -> dict[str, Branch]:
    """Each branch under the name of its folder."""
    return {
        SPATIOTEMPORAL_FOLDER: _new_pystsp(preset, options.r3d_weights)
        if options.spatiotemporal is None
        else _finished(options.spatiotemporal, SPATIOTEMPORAL_FOLDER),
        DEPTH_FOLDER: _new_idse(preset, options.flownet_weights)
        if options.depth is None
        else _finished(options.depth, DEPTH_FOLDER),
    }


def _new_pystsp(preset: StereoPreset, weights: Path | None) -> NewBranch:
    network = PySTSPNet(preset.name)
    if weights is not None:
        stages = ("stem", "layer1", "layer2", "layer3", "layer4")
        load_pretrained(nn.ModuleDict({name: network.get_submodule(name) for name in stages}), Path(weights))
    return NewBranch(network, preset.spatiotemporal, preset.name)


def _new_idse(preset: StereoPreset, weights: Path | None) -> NewBranch:
    window = _WINDOWS[preset.recipe.window]
    network = PaperIDSENet(window) if preset.name == "paper" else FastIDSENet()
    if weights is not None:
        # FlowNetC's layers after the correlation fit only its own window.
        shared = [network.encoder, network.reduce, *([network.body] if window == FLOWNET_WINDOW else [])]
        load_pretrained(nn.ModuleList(shared), Path(weights))
    return NewBranch(network, preset.depth, preset.name)


def _finished(model: str | Path, branch: str) -> FinishedBranch:
    folder = model_folder(model)
    record = read_branch(folder, branch)
    if record.architecture == "deepvs":
        return FinishedBranch(load_deepvs(folder)[0], record.preprocessing, record, folder)
    return FinishedBranch(load_network(folder, record, _described), record.preprocessing, record, folder)


def _described(record: ModelRecord) -> PySTSPNet | IDSENet:
    if record.architecture == "pystsp":
        return PySTSPNet(record.preset)
    return PaperIDSENet(Window(**record.network)) if record.preset == "paper" else FastIDSENet()
