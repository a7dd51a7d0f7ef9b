"""A stand-in for a GPU. Its tensors say that they are on `meta`, and hold real values on the CPU.

Like CUDA, it refuses to mix its tensors with the CPU's, and to give them to NumPy. It cannot show faults of
kernels, of bfloat16 or of memory. Plain `meta` tensors would stop at the first `nonzero`.
"""

from contextlib import contextmanager
from unittest.mock import patch

import numpy as np
import torch
from torch.overrides import TorchFunctionMode
from torch.utils._python_dispatch import TorchDispatchMode

DEVICE, CPU = torch.device("meta"), torch.device("cpu")
aten = torch.ops.aten
# CUDA too takes their indices, the second argument, from the CPU.
_INDEXING = (aten.index, aten.index_put, aten.index_put_, aten._index_put_impl_)
_COPYING = (aten.copy_, aten.to, aten._to_copy, aten._has_compatible_shallow_copy_type)


class DeviceError(RuntimeError):
    pass


class DeviceTensor(torch.Tensor):
    is_meta = False
    __torch_function__ = torch._C._disabled_torch_function_impl

    def __new__(cls, held):
        with torch.inference_mode(held.is_inference()):
            tensor = cls._make_wrapper_subclass(
                cls, held.shape, held.stride(), held.storage_offset(), dtype=held.dtype, device=DEVICE
            )
        tensor.held = held
        return tensor

    def __repr__(self):
        return f"DeviceTensor({self.held})"

    def tolist(self):
        return self.held.tolist()

    def numpy(self):
        raise DeviceError("NumPy cannot read a tensor on the device.")

    @classmethod
    def __torch_dispatch__(cls, operator, types, args=(), kwargs=None):
        return _run(operator, args, kwargs or {})


def _run(operator, args, kwargs):
    values = [*args, *kwargs.values()]
    wrappers = {id(tensor.held): tensor for tensor in _tensors(values) if isinstance(tensor, DeviceTensor)}
    target = next((value for value in values if isinstance(value, torch.device)), None)
    if not wrappers and target != DEVICE:
        return operator(*args, **kwargs)
    name = operator.overloadpacket
    if wrappers and name not in _COPYING:
        _refuse_mixing(operator, (args[0], args[2:]) if name in _INDEXING else values)
    result = operator(*_on_cpu(args), **{key: _on_cpu(value) for key, value in kwargs.items()})
    if target == CPU:
        return result.clone() if id(result) in wrappers else result
    # An operator that works in place returns the tensor that it was given.
    if operator._schema.is_mutable:
        return wrappers.get(id(result), result)
    return _on_device(result)


def _tensors(values):
    for value in values:
        if isinstance(value, torch.Tensor):
            yield value
        elif isinstance(value, list | tuple):
            yield from _tensors(value)


def _on_cpu(value):
    if isinstance(value, list | tuple):
        return [_on_cpu(item) for item in value]
    if isinstance(value, torch.device):
        return CPU
    return value.held if isinstance(value, DeviceTensor) else value


def _on_device(value):
    if isinstance(value, list | tuple):
        return type(value)(map(_on_device, value))
    return DeviceTensor(value) if isinstance(value, torch.Tensor) else value


def _refuse_mixing(operator, operands):
    for tensor in _tensors(operands):
        # A single number may stay on the CPU.
        if not isinstance(tensor, DeviceTensor) and tensor.dim():
            raise DeviceError(f"{operator} got a tensor of {tensor.device} beside one on the device.")


class _Operators(TorchDispatchMode):
    """Sees the operators that are given no `DeviceTensor`, and make one."""

    def __torch_dispatch__(self, operator, types, args=(), kwargs=None):
        return _run(operator, args, kwargs or {})


class _Functions(TorchFunctionMode):
    """Stands in for "cuda", and keeps the Python values that torch would drop on their way to `meta`."""

    def __torch_function__(self, function, types, args=(), kwargs=None):
        kwargs = kwargs or {}
        if function is torch.device and args[:1] == ("cuda",):
            return DEVICE
        if function in (torch.tensor, torch.as_tensor) and kwargs.get("device") == DEVICE:
            return function(*args, **kwargs | {"device": CPU}).to(DEVICE)
        if function is torch.Tensor.new_tensor and isinstance(args[0], DeviceTensor):
            return function(args[0].held, *args[1:], **kwargs).to(DEVICE)
        if function in (torch.Tensor.__getitem__, torch.Tensor.__setitem__) and args[0].device == DEVICE:
            index = args[1] if isinstance(args[1], tuple) else (args[1],)
            args = args[0], tuple(map(_as_index, index)), *args[2:]
        return function(*args, **kwargs)


def _as_index(index):
    if isinstance(index, list | np.ndarray):
        return torch.as_tensor(index, dtype=None if len(index) else torch.int64)
    return index


@contextmanager
def second_device():
    """Within it, GPU 0 is the stand-in."""
    autocast = torch.autocast
    with (
        patch("torch.cuda.device_count", lambda: 1),
        # These two know a fixed list of devices.
        patch("torch.autocast", lambda device_type, *args, **kwargs: autocast("cpu", *args, **kwargs)),
        patch("torch.optim.adam._device_dtype_check_for_fused"),
        _Functions(),
        _Operators(),
    ):
        yield DEVICE
