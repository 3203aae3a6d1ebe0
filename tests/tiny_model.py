"""A model folder whose answers are known: it looks at what is bright, and remembers."""

import numpy as np
import onnx

from gazecast.predict.record import ModelRecord, Preprocessing

_GRAPH = """
<ir_version: 9, opset_import: ["": 18]>
step (uint8[1,H,W,3] frame, uint8[1,H,W,3] past_frame, float[1,2] context, float[1,1,h,w] state)
    => (float[1,h,w] map, float[1,1,h,w] next_state)
<int64[1] channel = {1}, float power = {4}, float floor = {1}, float kept = {%f}> {
    pixels = Cast<to=1>(frame)
    planes = Transpose<perm=[0,3,1,2]>(pixels)
    grey = ReduceMean(planes, channel)
    small = AveragePool<kernel_shape=[4,4], strides=[4,4]>(grey)
    bright = Pow(small, power)
    seen = Add(bright, floor)
    remembered = Mul(state, kept)
    next_state = Add(seen, remembered)
    total = ReduceSum(next_state)
    density = Div(next_state, total)
    map = Squeeze(density, channel)
}
"""


def brightness_model(folder, memory=0.5):
    """`memory` is the share of the state that each tick keeps."""
    folder.mkdir(exist_ok=True)
    onnx.save(onnx.parser.parse_model(_GRAPH % memory), folder / "step.onnx")
    (folder / "weights.safetensors").write_bytes(np.zeros(8, np.uint8).tobytes())
    ModelRecord("deepvs", "tiny", Preprocessing(288, 160), state_channels=1, state_stride=4).write(folder)
    return folder
