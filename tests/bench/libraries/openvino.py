"""OpenVINO: a step is one compiled model with a node for each layer."""

import functools
import sys
from collections.abc import Callable
from typing import Any

from bench.arrays import Array, zeros
from bench.terms import Job, Layers, Step


@functools.cache
def runtime() -> tuple[Any, Any]:
    """The package and its core."""
    sys.modules["openvino_telemetry"] = None  # type: ignore[assignment]  # or the import reports itself to a server
    import openvino.opset13

    return openvino, openvino.Core()


def has_bf16() -> bool:
    return "BF16" in runtime()[1].get_property("CPU", "OPTIMIZATION_CAPABILITIES")


def view(array: Array, element: str | None = None, shape: tuple[int, ...] | None = None) -> Any:
    """A tensor on the array's own memory."""
    ov = runtime()[0]
    element = element or ("bf16" if array.dtype == "u2" else None)
    return ov.Tensor(
        array, ov.Shape(shape or array.shape), getattr(ov.Type, element) if element else ov.Type(array.dtype)
    )


def constant(array: Array, element: str | None = None, shape: tuple[int, ...] | None = None) -> Any:
    return runtime()[0].op.Constant(view(array, element, shape), shared_memory=False)


def graph(job: Job, inputs: list[Array], layers: Layers, node: Callable[..., Any], **properties: Any) -> Step:
    """`node` gets the operation set, a parameter for each input and, by name, one layer's tensors."""
    ov, core = runtime()
    given = [view(array) for array in inputs]
    parameters = [ov.opset13.parameter(tensor.shape, tensor.element_type) for tensor in given]
    model = ov.Model([node(ov.opset13, *parameters, **layer) for layer in layers], parameters)
    properties |= {
        "PERFORMANCE_HINT": "LATENCY",
        "INFERENCE_NUM_THREADS": job.threads,
        "INFERENCE_PRECISION_HINT": given[0].element_type,
    }
    request = core.compile_model(model, "CPU", properties).create_infer_request()
    outputs = [zeros(job.work.expected.shape, inputs[0].dtype) for _ in layers]
    request.set_input_tensors(dict(enumerate(given)))
    request.set_output_tensors({i: view(output) for i, output in enumerate(outputs)})
    version = ov.__version__.partition("-")[0]
    return Step(lambda: request.infer(share_outputs=True), lambda: outputs[0], version, [inputs])
