"""ONNX Runtime: a step is one session with a node for each layer, and all sessions share a thread pool."""

import functools
import os
from typing import Any

from bench.arrays import Array, zeros
from bench.terms import Job, Layers, Step


@functools.cache
def runtime(threads: int) -> Any:
    os.environ["ORT_DISABLE_TELEMETRY"] = "1"  # read on import
    import onnxruntime

    onnxruntime.set_global_thread_pool_sizes(threads, 1)
    return onnxruntime


def graph(job: Job, layers: Layers, operator: str, **attributes: Any) -> Step:
    """Each node takes the job's inputs, then its layer's tensors as constants, and gives an f32 output."""
    ort = runtime(job.threads)
    from onnx import TensorProto, helper, numpy_helper

    def declare(tensors: dict[str, Array]) -> list[Any]:
        return [helper.make_tensor_value_info(name, TensorProto.FLOAT, t.shape) for name, t in tensors.items()]

    inputs, nodes, constants = job.work.inputs, [], []
    outputs = {f"output{i}": zeros(job.work.expected.shape, "f4") for i in range(len(layers))}
    for output, layer in zip(outputs, layers, strict=True):
        own = [numpy_helper.from_array(tensor, f"{output}.{name}") for name, tensor in layer.items()]
        nodes.append(helper.make_node(operator, [*inputs, *(t.name for t in own)], [output], **attributes))
        constants += own
    model = helper.make_model(
        helper.make_graph(nodes, "step", declare(inputs), declare(outputs), constants),
        opset_imports=[helper.make_opsetid("", 21), helper.make_opsetid("com.microsoft", 1)],
        ir_version=10,
    )
    options = ort.SessionOptions()
    options.use_per_session_threads = False
    options.log_severity_level = 3
    session = ort.InferenceSession(model.SerializeToString(), options, providers=["CPUExecutionProvider"])
    binding = session.io_binding()
    for bind, tensors in (binding.bind_input, inputs), (binding.bind_output, outputs):
        for name, tensor in tensors.items():
            bind(name, "cpu", 0, tensor.dtype.type, tensor.shape, tensor.ctypes.data)
    return Step(lambda: session.run_with_iobinding(binding), lambda: outputs["output0"], ort.__version__)
