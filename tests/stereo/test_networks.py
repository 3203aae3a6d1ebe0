import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st

from gazecast.nets.stereo.correlation import Correlation, Window
from gazecast.nets.stereo.fusion import Fusion
from gazecast.nets.stereo.idse import PaperIDSENet
from gazecast.nets.stereo.prior import MAX_WEIGHT, nearness_weight
from gazecast.nets.stereo.pystsp import PySTSPNet


def count(module):
    return sum(parameter.numel() for parameter in module.parameters())


def shapes_of(network, names, *inputs):
    """Run the network, and give the shape of one sample of each named layer's output."""
    shapes = {}
    for name in names:
        network.get_submodule(name).register_forward_hook(
            lambda _, __, output, name=name: shapes.update({name: tuple(output.shape[1:])})
        )
    network.eval()(*inputs)
    return shapes


def test_paper_pystsp_has_the_published_sizes():
    with torch.device("meta"):
        network = PySTSPNet("paper")
        expected = {
            "stem": (64, 16, 56, 56),
            "layer1": (64, 16, 56, 56),
            "layer2": (128, 8, 28, 28),
            "layer3": (256, 4, 14, 14),
            "layer4": (512, 2, 7, 7),
            "enlarge4": (256, 8, 28, 28),
            "enlarge5": (512, 8, 28, 28),
            "decoder.0": (64, 16, 56, 56),
            "": (16, 112, 112),
        }
        assert shapes_of(network, expected, torch.empty(1, 16, 3, 112, 112)) == expected
    assert count(network) == 37_118_017


def test_paper_idse_has_the_published_sizes():
    with torch.device("meta"):
        network = PaperIDSENet()
        expected = {
            "encoder": (256, 56, 56),
            "correlation": (441, 56, 56),
            "reduce": (32, 56, 56),
            "body": (512, 28, 28),
            "decoder": (1, 112, 112),
        }
        assert shapes_of(network, expected, *torch.empty(2, 1, 3, 448, 448)) == expected
    assert count(network) == 6_197_473


def test_paper_fusion_has_the_published_sizes():
    network = Fusion("paper")
    expected = {"blocks.0": (256, 56, 56), "blocks": (128, 28, 28), "decoder": (1, 112, 112)}
    assert shapes_of(network, expected, *torch.rand(2, 1, 1, 112, 112)) == expected
    assert count(network) == 2_694_033


def test_the_pyramid_starts_as_trilinear_enlargement():
    network, features = PySTSPNet("fast"), torch.rand(1, 64, 3, 4, 5)
    expected = torch.nn.functional.interpolate(features, scale_factor=4, mode="trilinear")
    inner = (..., slice(2, -2), slice(2, -2), slice(2, -2))
    assert torch.allclose(network.enlarge5(features)[inner], expected[inner], atol=1e-5)


def slow_correlation(left, right, offsets, stride_x):
    batch, _, height, width = left.shape
    columns = range(0, width, stride_x)
    result = torch.zeros(batch, len(offsets), height, len(columns))
    for index, (dy, dx) in enumerate(offsets):
        for y in range(height):
            for column, x in enumerate(columns):
                if 0 <= y + dy < height and 0 <= x + dx < width:
                    result[:, index, y, column] = (left[:, :, y, x] * right[:, :, y + dy, x + dx]).mean(1)
    return result


@given(st.integers(0, 3), st.integers(0, 1), st.integers(1, 2), st.integers(1, 3), st.integers(1, 4), st.integers(1, 7))
def test_correlation_agrees_with_the_obvious_one(steps_x, steps_y, step, stride_x, height, width):
    left, right = torch.randn(2, 2, 3, height, width, generator=torch.Generator().manual_seed(width))
    offsets = [(dy * step, dx * step) for dy in range(-steps_y, steps_y + 1) for dx in range(-steps_x, steps_x + 1)]
    layer = Correlation(Window(steps_x * step, steps_y * step, step), stride_x)
    torch.testing.assert_close(layer(left[..., ::stride_x], right), slow_correlation(left, right, offsets, stride_x))


@pytest.mark.parametrize(("stride_x", "width"), [(1, 16), (1, 37), (2, 64), (2, 67)])
def test_correlation_reaches_across_its_blocks(stride_x, width):
    left, right = torch.randn(2, 1, 3, 2, width, generator=torch.Generator().manual_seed(width))
    expected = slow_correlation(left, right, [(0, dx) for dx in range(-20, 21)], stride_x)
    torch.testing.assert_close(Correlation(Window(20), stride_x)(left[..., ::stride_x], right), expected)


def test_pystsp_gives_the_same_gradients_under_mixed_precision_on_a_cpu():
    network, clip = PySTSPNet("fast"), torch.rand(1, 8, 3, 64, 64)
    gradients = []
    for is_mixed in (False, True):
        with torch.autocast("cpu", torch.bfloat16, enabled=is_mixed):
            loss = network(clip).square().mean()
        gradients.append(torch.autograd.grad(loss, list(network.parameters())))
    torch.testing.assert_close(*gradients)


def test_an_untrained_fast_fusion_only_spreads_the_2d_map():
    maps = torch.rand(2, 3, 16 * 24).mul(5).softmax(-1).view(2, 3, 16, 24)
    fused, _ = Fusion("fast")(maps, torch.rand(2, 3, 20, 30))
    torch.testing.assert_close(fused.exp(), 0.75 * maps + 0.25 / (16 * 24))


@pytest.mark.parametrize("preset", ["paper", "fast"])
def test_fusing_tick_by_tick_equals_fusing_the_clip(preset):
    network = Fusion(preset).eval()
    torch.nn.init.normal_(network.decoder.last.weight)
    maps, depth_maps = torch.rand(2, 1, 2, 8, 12)
    first, state = network(maps[:, :1], depth_maps[:, :1])
    second, _ = network(maps[:, 1:], depth_maps[:, 1:], state)
    torch.testing.assert_close(torch.cat([first, second], 1).exp(), network(maps, depth_maps)[0].exp())


@given(*[st.floats(-0.05, 0.05)] * 3)
def test_no_plane_stands_out_from_itself(level, slope_x, slope_y):
    plane = level + slope_x * torch.linspace(0, 1, 32) + slope_y * torch.linspace(0, 1, 18)[:, None]
    assert nearness_weight(plane).max() < 1.001


@given(st.integers(0, 24), st.integers(0, 12), st.floats(-0.05, 0.05))
def test_the_prior_favours_a_near_patch_wherever_the_screen_is(x, y, screen):
    patch = torch.zeros(18, 32)
    patch[y : y + 6, x : x + 8] = 0.02
    near, far = nearness_weight(screen + patch), nearness_weight(screen - patch)
    assert 4 < near[patch > 0].min() <= MAX_WEIGHT
    assert near[patch == 0].max() == far[patch > 0].max() == 1
