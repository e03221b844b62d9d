"""Static int8 convolutions. The rest of a graph, including its features, stays in fp32.

Ranges are keyed by the weights' names, because activations' names depend on the exporter.
"""

from collections import Counter
from collections.abc import Iterator
from typing import Any

import numpy as np
import onnx
from numpy.typing import NDArray
from onnx import helper, numpy_helper

from wser.engine.cpu import create_session
from wser.errors import WserError
from wser.nets.model_file import Int8Ranges

WEIGHT_LIMIT = 63  # seven bits: full-range weights saturate on CPUs without VNNI
_CLIPPED_FRACTION = 1e-5


def _iterate_convolutions(graph: onnx.GraphProto) -> Iterator[tuple[onnx.NodeProto, str]]:
    """Yield each dense convolution with a name, and its result after the ReLU if one follows."""
    use_counts = Counter(name for node in graph.node for name in node.input)
    rectified = {
        node.input[0]: node.output[0]
        for node in graph.node
        if node.op_type == "Relu" and use_counts[node.input[0]] == 1
    }
    for node in graph.node:
        depthwise = any(field.name == "group" and field.i > 1 for field in node.attribute)
        is_dense = node.op_type == "Conv" and not depthwise
        if is_dense and node.input[1].endswith(".weight") and use_counts[node.input[1]] == 1:
            yield node, rectified.get(node.output[0], node.output[0])


def calibrate_ranges(graph: bytes, frames: NDArray[np.float32]) -> Int8Ranges:
    """Measure the range of each convolution's input and output on `frames`."""
    model = onnx.load_from_string(graph)
    endpoints = {
        node.input[1]: (node.input[0], result)
        for node, result in _iterate_convolutions(model.graph)
    }
    names = sorted({name for pair in endpoints.values() for name in pair})
    if not names:
        return {}
    model.graph.output.extend(map(helper.make_empty_tensor_value_info, names))
    outputs = create_session(model.SerializeToString()).run(names, {"frames": frames})
    limits = {
        name: np.quantile(values, [_CLIPPED_FRACTION, 1 - _CLIPPED_FRACTION])
        for name, values in zip(names, outputs, strict=True)
    }
    return {
        weights: [float(f"{edge:.5g}") for name in pair for edge in limits[name]]
        for weights, pair in endpoints.items()
    }


def quantise_graph(graph: bytes, ranges: Int8Ranges) -> bytes:
    model = onnx.load_from_string(graph)
    constants = {tensor.name: numpy_helper.to_array(tensor) for tensor in model.graph.initializer}
    for node in model.graph.node:  # the exporter stores equal tensors once
        if node.op_type == "Identity" and node.input[0] in constants:
            constants[node.output[0]] = constants[node.input[0]]
    results = {node.output[0]: result for node, result in _iterate_convolutions(model.graph)}
    scales: dict[str, np.float32] = {}
    nodes = []

    def add_constant(name: str, value: Any) -> str:
        model.graph.initializer.append(numpy_helper.from_array(np.asarray(value), name))
        return name

    def get_quantised_names(name: str, limits: list[float]) -> list[str]:
        """Return the names of an activation's bytes, scale and zero point."""
        if name not in scales:
            low, high = min(limits[0], 0), max(limits[1], 1e-6)
            scales[name] = np.float32((high - low) / 255)
            add_constant(f"{name}.scale", scales[name])
            add_constant(f"{name}.zero", np.uint8(round(-low / scales[name])))
        return [f"{name}.bytes", f"{name}.scale", f"{name}.zero"]

    for node in model.graph.node:
        if node.output[0] not in results:
            if node.output[0] not in results.values():  # a zero point of 0 replaces the ReLU
                nodes.append(node)
            continue
        source, name, result = node.input[0], node.input[1], results[node.output[0]]
        if name not in ranges:
            raise WserError(f"the model has no int8 range for {name}: use precision fp32")
        is_float_input = source not in scales
        input_names, output_names = (
            get_quantised_names(source, ranges[name][:2]),
            get_quantised_names(result, ranges[name][2:]),
        )
        if is_float_input:
            nodes.append(
                helper.make_node("QuantizeLinear", [source, *input_names[1:]], input_names[:1])
            )
        weights = constants[name]
        bias = constants[node.input[2]] if len(node.input) > 2 else np.zeros(len(weights))
        # The second bound keeps the bias of a channel with vanishing weights inside int32.
        weight_scales = np.maximum(
            np.abs(weights).reshape(len(weights), -1).max(1) / WEIGHT_LIMIT,
            np.abs(bias) / scales[source] / 2**30,
        ).clip(1e-12)
        kernel = [
            add_constant(f"{name}.bytes", np.round(weights.T / weight_scales).T.astype(np.int8)),
            add_constant(f"{name}.scale", weight_scales.astype(np.float32)),
            add_constant(f"{name}.zero", np.zeros(len(weights), np.int8)),
        ]
        bias_name = add_constant(
            f"{name}.bias", np.round(bias / weight_scales / scales[source]).astype(np.int32)
        )
        nodes.append(
            helper.make_node(
                "QLinearConv",
                [*input_names, *kernel, *output_names[1:], bias_name],
                output_names[:1],
            )
        )
        nodes[-1].attribute.extend(node.attribute)
        nodes.append(helper.make_node("DequantizeLinear", output_names, [result]))

    required_names = {output.name for output in model.graph.output}
    required_nodes: list[onnx.NodeProto] = []
    for node in reversed(nodes):
        if required_names.intersection(node.output):
            required_nodes.insert(0, node)
            required_names.update(node.input)
    initializers = [tensor for tensor in model.graph.initializer if tensor.name in required_names]
    model.graph.CopyFrom(
        helper.make_graph(
            required_nodes, "int8", model.graph.input, model.graph.output, initializers
        )
    )
    return model.SerializeToString()
