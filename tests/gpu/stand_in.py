"""A pytest plugin that gives `device=cuda` a stand-in, on a machine with no GPU.

It is a device of torch's own kind for extensions, which computes on the CPU. Like a GPU, it refuses
to mix with CPU tensors or to become an array unasked. So it finds a tensor that was left behind,
and says nothing of CUDA's kernels or speed. Registering it cannot be undone, so it gets a test run
of its own.
"""

import pytest
import torch
from torch.utils import backend_registration
from torch.utils._python_dispatch import TorchDispatchMode, return_and_correct_aliasing
from torch.utils._pytree import tree_leaves, tree_map_only

from rlrun.run import build as assembly
from rlrun.sampling.workers import messages

backend_registration._setup_privateuseone_for_python_backend("standin")
DEVICE, CPU, aten = torch.device("standin", 0), torch.device("cpu"), torch.ops.aten
MAY_MIX = {aten.copy_, aten.index, aten.index_put, aten.index_put_, aten._index_put_impl_}


class OnDevice(torch.Tensor):
    __torch_function__ = torch._C._disabled_torch_function_impl

    def __new__(cls, host):
        layout = {"strides": host.stride(), "storage_offset": host.storage_offset()}
        self = cls._make_wrapper_subclass(
            cls, host.shape, dtype=host.dtype, device=DEVICE, **layout
        )
        self.host = host
        return self

    def numpy(self, *, force=False):
        if not force:
            raise TypeError("A tensor on the device cannot become an array.")
        return self.host.numpy(force=True).copy()

    def tolist(self):
        return self.host.tolist()

    def __deepcopy__(self, memo):
        twin = self.detach().clone()
        parameter = isinstance(self, torch.nn.Parameter)
        return torch.nn.Parameter(twin, self.requires_grad) if parameter else twin

    @classmethod
    def __torch_dispatch__(cls, operation, types, args=(), kwargs=None):
        return compute(operation, args, kwargs or {})


def compute(operation, args, kwargs):
    tensors = [leaf for leaf in tree_leaves((args, kwargs)) if isinstance(leaf, torch.Tensor)]
    behind = [tensor for tensor in tensors if not isinstance(tensor, OnDevice)]
    if len(behind) < len(tensors):
        # CUDA takes indices and single numbers from the CPU, and copies either way.
        mixes = operation.overloadpacket in MAY_MIX
        if mixes and operation.overloadpacket is not aten.copy_:
            mixes = isinstance(args[0], OnDevice)
        if not mixes and any(tensor.dim() for tensor in behind):
            raise RuntimeError(f"{operation} was given tensors on two devices.")
    target = kwargs.get("device") or (DEVICE if len(behind) < len(tensors) else CPU)
    plain = tree_map_only(OnDevice, lambda tensor: tensor.host, (args, kwargs))
    result = operation(*plain[0], **plain[1] | ({"device": CPU} if "device" in kwargs else {}))
    if target.type == "cpu":
        return result
    with torch.inference_mode(any(tensor.is_inference() for tensor in tensors[:1])):
        result = tree_map_only(torch.Tensor, OnDevice, result)
    if result is None or not tensors or not isinstance(tensors[0], OnDevice):
        return args[0] if operation is aten.copy_.default else result
    return return_and_correct_aliasing(operation, args, kwargs, result)


class Creating(TorchDispatchMode):
    """Sees the operations that make a first tensor on the device."""

    def __torch_dispatch__(self, operation, types, args=(), kwargs=None):
        return compute(operation, args, kwargs or {})


@pytest.fixture(autouse=True)
def stand_in(monkeypatch):
    def choose(settings):
        return DEVICE if settings.device == "cuda" else CPU

    monkeypatch.setattr(assembly, "choose_device", choose)
    monkeypatch.setitem(messages._Pickler.dispatch_table.maps[0], OnDevice, messages._reduce_tensor)
    with Creating():
        yield
