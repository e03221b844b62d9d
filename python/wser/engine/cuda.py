"""The CUDA back end: captured graphs at a few batch sizes, with copies overlapped.

All but the capture also runs on a CPU device, which is how it is tested without a GPU.
"""

import copy
import threading
import weakref
from collections.abc import Callable, Sequence
from functools import partial
from itertools import cycle
from typing import Any, ClassVar

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor, nn

from wser.engine.stages import build_stages, fold_network
from wser.errors import WserError
from wser.nets.network import Network

Array = NDArray[np.float32]

BATCH_SAMPLES = (2**13, 2**17, 2**20)
_SLOT_COUNT = 2  # one computes while the other copies
_CAPTURE_LOCK = threading.Lock()  # CUDA allows a process one capture at a time
_FP16_LAYER_TYPES = (nn.Conv1d, nn.Conv2d, nn.Linear, nn.LSTM, nn.BatchNorm1d, nn.BatchNorm2d)


def _convert_to_fp16(network: Network) -> None:
    """Convert the layers to fp16. Scaling, features and residual sums stay in fp32."""
    for layer in network.modules():
        if isinstance(layer, _FP16_LAYER_TYPES):
            layer.half().register_forward_pre_hook(partial(_cast_inputs, torch.float16))
        elif list(layer.parameters(recurse=False)):
            layer.register_forward_pre_hook(partial(_cast_inputs, torch.float32))


def _cast_inputs(dtype: torch.dtype, _: nn.Module, inputs: tuple[Any, ...]) -> tuple[Any, ...]:
    return tuple(
        value.to(dtype) if isinstance(value, Tensor) and value.is_floating_point() else value
        for value in inputs
    )


def _capture_graph(
    compute: Callable[[], None], stream: torch.cuda.Stream | None
) -> Callable[[], None]:
    """Return the replay of `compute` as a CUDA graph or, without a GPU, `compute` itself."""
    if stream is None:
        return compute
    graph = torch.cuda.CUDAGraph()
    # Other blocks' threads may be using the device meanwhile.
    with torch.cuda.graph(graph, stream=stream, capture_error_mode="thread_local"):
        compute()
    return graph.replay


class CapturedModule:
    """Runs a module on inputs of fixed shapes, as one graph. Several threads may share it."""

    @torch.inference_mode()
    def __init__(self, module: nn.Module, example_inputs: Sequence[Tensor]) -> None:
        self._module, self._inputs = module, [values.clone() for values in example_inputs]
        self._run_lock, device = threading.Lock(), example_inputs[0].device
        self._compute()  # cuDNN chooses its kernels here, which it cannot do in a capture
        with _CAPTURE_LOCK:
            stream = torch.cuda.Stream(device) if device.type == "cuda" else None
            self._launch = _capture_graph(self._compute, stream)

    def _compute(self) -> None:
        self._output: Tensor = self._module(*self._inputs)

    @torch.inference_mode()
    def __call__(self, inputs: Sequence[Tensor]) -> Array:
        with self._run_lock:
            torch._foreach_copy_(self._inputs, list(inputs))
            self._launch()
            return self._output.cpu().numpy()


class _CudaGraphSlot:
    """Pinned buffers, a stream and a captured graph for one batch in flight."""

    def __init__(
        self, chain: nn.ModuleList, size: int, length: int, stream: torch.cuda.Stream | None
    ) -> None:
        on_gpu = stream is not None
        self.size, self._chain, self._stream = size, chain, stream
        self._destinations: list[Array] = []
        with torch.cuda.stream(stream):
            self._frames = torch.zeros(size, length, 2, device=stream.device if stream else "cpu")
            self._compute()  # cuDNN chooses its kernels here, which it cannot do in a capture
        self._launch = _capture_graph(self._compute, stream)
        self._host_input, *self._host_outputs = (
            torch.empty(tensor.shape, pin_memory=on_gpu)
            for tensor in (self._frames, *self._results)
        )

    def _compute(self) -> None:
        values, results = self._frames, []
        for stage in self._chain:
            values = stage(values).contiguous()
            results.append(values)
        self._results: list[Tensor] = results

    def start(self, frames: Array, destinations: list[Array]) -> None:
        self.finish()
        count = len(frames)
        self._host_input.numpy()[:count] = frames
        with torch.cuda.stream(self._stream):
            self._frames[:count].copy_(self._host_input[:count], non_blocking=True)
            self._launch()
            for host_output, result in zip(self._host_outputs, self._results, strict=True):
                host_output[:count].copy_(result[:count], non_blocking=True)
        self._destinations = destinations

    def finish(self) -> None:
        if self._destinations and self._stream is not None:
            self._stream.synchronize()
        for destination, host_output in zip(self._destinations, self._host_outputs, strict=False):
            destination[:] = host_output.numpy()[: len(destination)]
        self._destinations = []


def _list_weights(chain: nn.Module) -> list[Tensor]:
    return [*chain.parameters(), *chain.buffers()]


def _make_out_of_memory_error(device: torch.device) -> WserError:
    return WserError(f"device {device} is out of memory: free some, or use device cpu")


class _CudaGraphExecutor:
    """Double-buffered slots for each batch size, shared by models of one architecture.

    Each model copies its weights in, so it needs no buffers and no graph capture of its own.
    """

    def __init__(
        self, chain: nn.ModuleList, sizes: list[int], length: int, device: torch.device
    ) -> None:
        self._chain, self._device = copy.deepcopy(chain), device
        self._loaded_weights: object = None
        self._run_lock = threading.Lock()
        self._wait_for_weights()
        streams = [
            torch.cuda.Stream(device) if device.type == "cuda" else None for _ in range(_SLOT_COUNT)
        ]
        self._slots_by_size: list[list[_CudaGraphSlot]] = []
        for size in sizes:
            try:
                self._slots_by_size.append(
                    [_CudaGraphSlot(self._chain, size, length, stream) for stream in streams]
                )
            except torch.OutOfMemoryError:
                if not self._slots_by_size:
                    raise
                break  # smaller batches give the same results

    def _wait_for_weights(self) -> None:
        if self._device.type == "cuda":  # they are copied on another stream than the slots'
            torch.cuda.current_stream(self._device).synchronize()

    def run(self, weights: list[Tensor], frames: Array, results: list[Array]) -> None:
        with self._run_lock:
            if self._loaded_weights is not weights:
                self._loaded_weights = None
                torch._foreach_copy_(_list_weights(self._chain), weights)
                self._wait_for_weights()
                self._loaded_weights = weights
            large_enough = (slots for slots in self._slots_by_size if slots[0].size >= len(frames))
            slots = next(large_enough, self._slots_by_size[-1])
            size = slots[0].size
            for start, slot in zip(range(0, len(frames), size), cycle(slots)):
                rows = slice(start, start + size)
                slot.start(frames[rows], [result[rows] for result in results])
            for slot in slots:
                slot.finish()


class CudaBackend:
    _executors: ClassVar["weakref.WeakValueDictionary[object, _CudaGraphExecutor]"] = (
        weakref.WeakValueDictionary()
    )

    def __init__(
        self,
        network: Network,
        device: torch.device,
        precision: str,
        batch_samples: tuple[int, ...] = BATCH_SAMPLES,
    ) -> None:
        folded = fold_network(network)
        if precision == "fp16":
            _convert_to_fp16(folded)
        try:
            folded.to(device, memory_format=torch.channels_last)  # type: ignore[call-overload]
        except torch.OutOfMemoryError:
            raise _make_out_of_memory_error(device) from None
        self._stages, self._device, self._batch_samples = (
            build_stages(folded),
            device,
            batch_samples,
        )
        self._executor_by_stages: dict[
            tuple[str, ...], tuple[_CudaGraphExecutor, list[Tensor]]
        ] = {}

    def _get_executor(
        self, names: tuple[str, ...], length: int
    ) -> tuple[_CudaGraphExecutor, list[Tensor]]:
        chain = nn.ModuleList(self._stages[name] for name in names)
        sizes = [max(1, samples // length) for samples in self._batch_samples]
        weights = _list_weights(chain)
        layout = *map(type, chain.modules()), *((weight.shape, weight.dtype) for weight in weights)
        key = self._device, length, *sizes, repr(chain), layout
        with _CAPTURE_LOCK:
            try:
                executor = self._executors.get(key) or _CudaGraphExecutor(
                    chain, sizes, length, self._device
                )
            except torch.OutOfMemoryError:
                raise _make_out_of_memory_error(self._device) from None
            self._executors[key] = executor
        return executor, weights

    @torch.inference_mode()
    def run(self, frames: Array, results: dict[str, Array]) -> None:
        """Pass frames through the stages named in `results`, in turn, and fill in each one's."""
        if (names := tuple(results)) not in self._executor_by_stages:
            self._executor_by_stages[names] = self._get_executor(names, frames.shape[1])
        executor, weights = self._executor_by_stages[names]
        executor.run(weights, frames, list(results.values()))
