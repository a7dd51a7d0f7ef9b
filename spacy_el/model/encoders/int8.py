"""A linear layer in 8-bit integers, on the oneDNN kernel that torch's compiler uses for quantised models."""

import torch
from torch import Tensor, nn

# Without VNNI, x86 adds pairs of products in 16 bits, and 2 * 255 * 64 is the most that fits.
_WEIGHT_LIMIT, _INPUT_LIMIT = 64, 127
# The kernel takes unsigned inputs.
_INPUT_OFFSET = 128
_MIN_SCALE = 1e-12


def supports_int8() -> bool:
    return "onednn" in torch.backends.quantized.supported_engines


class Int8Linear:
    """The outputs of `linears`, side by side. Each input row has its own scale, so no row affects another."""

    def __init__(self, *linears: nn.Linear) -> None:
        weight = torch.cat([linear.weight.detach() for linear in linears])
        self._bias = torch.cat([linear.bias.detach() for linear in linears])
        self._scales = _row_scales(weight, _WEIGHT_LIMIT)[:, 0]
        rounded = (weight / self._scales[:, None]).round_()
        # Taking the offset out here is faster than giving the kernel a zero point.
        self._correction = -_INPUT_OFFSET * rounded.sum(dim=1) * self._scales
        self._zero_points = torch.zeros(len(weight), dtype=torch.int64)
        self._packed = torch.ops.onednn.qlinear_prepack(rounded.to(torch.int8), None)

    def __call__(self, inputs: Tensor) -> Tensor:
        """(n_rows, input_width) to (n_rows, output_width)"""
        scales = _row_scales(inputs, _INPUT_LIMIT)
        rounded = (inputs * scales.reciprocal()).round_().to(torch.int8).view(torch.uint8)
        weights = self._packed, self._scales, self._zero_points, self._correction
        outputs = torch.ops.onednn.qlinear_pointwise.default(
            rounded.add_(_INPUT_OFFSET), 1.0, 0, *weights, 1.0, 0, torch.float32, "none", [], ""
        )
        return torch.addcmul(self._bias, outputs, scales, out=outputs)


def _row_scales(rows: Tensor, limit: int) -> Tensor:
    largest = torch.maximum(rows.amax(dim=1, keepdim=True), rows.amin(dim=1, keepdim=True).neg_())
    return largest.div_(limit).clamp_(min=_MIN_SCALE)
