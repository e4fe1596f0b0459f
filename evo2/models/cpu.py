"""Makes a frozen model fast on a CPU."""

from functools import partial
from typing import Any

import torch

from evo2.models.attention import PLAIN_ATTENTION


def pack(model: Any) -> None:
    """Lay the weights out for oneDNN once, instead of at each step, and let the originals go.
    Other architectures than the plain ones may read a layer's weights themselves."""
    backends: Any = torch.backends
    if model.config.model_type not in PLAIN_ATTENTION or not backends.mkldnn.is_available():
        return
    onednn = torch.ops.mkldnn

    def forward(weight: torch.Tensor, bias: torch.Tensor | None, rows: torch.Tensor) -> Any:
        return onednn._linear_pointwise(rows, weight, bias, "none", [], "")

    for layer in model.modules():
        if type(layer) is torch.nn.Linear and layer.weight.is_cpu:
            packed = onednn._reorder_linear_weight(layer.weight.detach(), None)
            layer.forward = partial(forward, packed, layer.bias)  # type: ignore[method-assign]
            if layer.weight is not model.get_input_embeddings().weight:
                layer.weight = torch.nn.Parameter(layer.weight.to("meta"))
