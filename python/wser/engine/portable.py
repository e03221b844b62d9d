"""Exports all stages of a model as one ONNX file, for other runtimes."""

import json

import onnx
from onnx import compose, helper

from wser.engine.export import export_stage_graph
from wser.errors import WserError
from wser.nets.model_file import ONNX, ModelFile


def export_portable_graph(model: ModelFile, precision: str) -> bytes:
    """Return a graph from `frames`, float32 [n, length, 2] at any level, to `probabilities`.

    A model with an enhancer also gives `enhanced`, shaped like `frames`.
    """
    if model.info.network == ONNX:
        raise WserError(f"model {model.name} is an ONNX file already")
    if precision == "int8" and not model.info.int8_ranges:
        raise WserError(f"model {model.name} has no int8 ranges: export it in fp32")
    outputs = {"enhance": "enhanced"} if model.has_enhancer else {}
    nodes, weights, output_names, input_name = [], [], [], "frames"
    opsets: dict[str, onnx.OperatorSetIdProto] = {}
    for stage, output in (outputs | {"classify": "probabilities"}).items():
        stage_model = onnx.load_from_string(export_stage_graph(model, stage, precision))
        graph = compose.add_prefix_graph(stage_model.graph, f"{stage}/")
        nodes += [
            helper.make_node("Identity", [input_name], [graph.input[0].name]),
            *graph.node,
            helper.make_node("Identity", [graph.output[0].name], [output]),
        ]
        weights += graph.initializer
        opsets |= {opset.domain: opset for opset in stage_model.opset_import}
        output_names.append(output)
        input_name = output

    def declare_tensor(name: str) -> onnx.ValueInfoProto:
        info = model.info
        frame_shape = [len(info.classes)] if name == "probabilities" else [info.frame_length, 2]
        return helper.make_tensor_value_info(name, onnx.TensorProto.FLOAT, ["count", *frame_shape])

    graph = helper.make_graph(
        nodes,
        model.info.network,
        [declare_tensor("frames")],
        [*map(declare_tensor, output_names[::-1])],
        weights,
    )
    portable_model = helper.make_model(
        graph,
        opset_imports=opsets.values(),
        ir_version=stage_model.ir_version,
        producer_name="gr-wser",
    )
    metadata = {"classes": model.info.classes, "occupancy": model.info.occupancy}
    helper.set_model_props(
        portable_model, {key: json.dumps(value) for key, value in metadata.items()}
    )
    return portable_model.SerializeToString()
