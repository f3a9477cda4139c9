"""From PyTorch to an int8 ONNX model, and back."""

import io
import re
import tempfile
import warnings
from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path

import numpy as np
import onnx
import torch
from torch import Tensor, nn

from regioncli import networks
from regioncli.learning.unet import ARCHITECTURES, UNet

_QUANTIZED_OPERATORS = ["Conv", "Add", "Relu", "Resize", "MaxPool", "GlobalAveragePool", "Mul", "Sigmoid"]
_FLOAT_LAYERS = ("/output/", "_affinity/")
"""Log-odds need finer steps than a byte has, and so does the attention before `take_affinity`."""


class _Positional(nn.Module):
    def __init__(self, network: nn.Module, names: Sequence[str]) -> None:
        super().__init__()
        self.network, self.names = network, names

    def forward(self, *inputs: Tensor) -> Tensor:
        return self.network(dict(zip(self.names, inputs, strict=True)))


def to_onnx(network: nn.Module, example: networks.Inputs, outputs: Sequence[str] = ("log_odds",)) -> bytes:
    """A float32 model of a network that takes named inputs, for views of any size."""
    buffer, names = io.BytesIO(), list(example)
    with warnings.catch_warnings(action="ignore"):
        torch.onnx.export(
            _Positional(network, names).eval(),
            tuple(torch.from_numpy(planes[None].copy()) for planes in example.values()),
            buffer,
            dynamo=False,
            opset_version=17,
            input_names=names,
            output_names=list(outputs),
            dynamic_axes={name: {2: f"{name}_height", 3: f"{name}_width"} for name in [*names, *outputs]},
        )
    return _unshared(buffer.getvalue())


def _unshared(model: bytes) -> bytes:
    """The exporter stores equal weights once, such as two biases of one sum. Each is needed under its own name."""
    proto = onnx.load_from_string(model)
    stored = {tensor.name: tensor for tensor in proto.graph.initializer}
    for node in [node for node in proto.graph.node if node.op_type == "Identity" and node.input[0] in stored]:
        proto.graph.initializer.append(stored[node.input[0]])
        proto.graph.initializer[-1].name = node.output[0]
        proto.graph.node.remove(node)
    return proto.SerializeToString()


def float_model(network: UNet) -> bytes:
    plain = UNet(network.architecture)
    plain.load_state_dict(network.state_dict())
    shapes = network.architecture.input_shapes().items()
    return to_onnx(
        plain, {name: np.zeros((width, 64 // step, 64 // step), np.float32) for name, (width, step) in shapes}
    )


def quantized(model: bytes, examples: Iterable[networks.Inputs], typical_ranges: bool = False) -> bytes:
    """The model in int8, with the ranges of its activations taken from the examples: their extremes, or typical ones.

    Weights get seven bits, since the eighth overflows on x86 processors without VNNI.
    """
    networks.runtime()
    from onnxruntime import quantization

    batches = ({name: planes[None] for name, planes in inputs.items()} for inputs in examples)

    class Examples(quantization.CalibrationDataReader):
        def get_next(self) -> dict[str, np.ndarray] | None:
            return next(batches, None)

    graph = onnx.load_from_string(model)
    with tempfile.TemporaryDirectory() as folder, warnings.catch_warnings(action="ignore"):
        source, target = Path(folder, "float.onnx"), Path(folder, "int8.onnx")
        onnx.helper.set_model_props(graph, {"onnx.quant.pre_process": "onnxruntime.quant"})
        onnx.save(graph, source)
        quantization.quantize_static(
            source,
            target,
            Examples(),
            quant_format=quantization.QuantFormat.QOperator,
            op_types_to_quantize=_QUANTIZED_OPERATORS,
            nodes_to_exclude=_left_in_float(graph.graph),
            per_channel=True,
            reduce_range=True,
            activation_type=quantization.QuantType.QUInt8,
            weight_type=quantization.QuantType.QInt8,
            extra_options={"CalibMovingAverage": typical_ranges},
        )
        return target.read_bytes()


def _left_in_float(graph: onnx.GraphProto) -> list[str]:
    """The layers named so, and all arithmetic that does not go on from a quantized convolution."""
    kept, on_integers = [], set()
    for node in graph.node:
        follows = node.op_type in _QUANTIZED_OPERATORS and node.input[0] in on_integers
        if (node.op_type == "Conv" or follows) and not any(layer in node.name for layer in _FLOAT_LAYERS):
            on_integers.update(node.output)
        else:
            kept.append(node.name)
    return kept


def warier(quality: bytes, log_odds: float) -> bytes:
    """The quality network, with so many log-odds more for each risk of harm."""
    proto = onnx.load_from_string(quality)
    bias = [tensor for tensor in proto.graph.initializer if tensor.name.endswith(".bias")][-1]
    ious, risks = np.split(onnx.numpy_helper.to_array(bias), 2)
    bias.CopyFrom(onnx.numpy_helper.from_array(np.concatenate([ious, risks + np.float32(log_odds)]), bias.name))
    return proto.SerializeToString()


def restored(name: str, model: bytes) -> UNet:
    """The network `name` with an exported model's weights. Channels that the model lacks start with no say."""
    network = UNet(ARCHITECTURES[name])
    parameters = dict(network.named_parameters())
    with torch.no_grad():
        for key, values in _stored_weights(model).items():
            if key in parameters:
                parameters[key][: len(values)].zero_()[tuple(map(slice, values.shape))] = torch.from_numpy(values)
    return network


def _stored_weights(model: bytes) -> Mapping[str, np.ndarray]:
    graph = onnx.load_from_string(model).graph
    stored = {tensor.name: onnx.numpy_helper.to_array(tensor).astype(np.float32) for tensor in graph.initializer}
    for node in graph.node:
        if node.op_type == "QLinearConv":
            _, input_scale, _, kernel, scales, *_, bias = node.input
            stored[kernel] *= stored[scales][:, None, None, None]
            stored[bias] *= stored[scales] * stored[input_scale]
    return {re.sub(r"^network\.|_quantized$|\.half$", "", name): values for name, values in stored.items()}
