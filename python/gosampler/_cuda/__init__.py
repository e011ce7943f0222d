"""The calls on CUDA tensors. It is imported at the first one."""

from ._gpu import Gpu, gpu_at, gpu_for
from ._texts import GpuTexts

__all__ = ["Gpu", "GpuTexts", "gpu_at", "gpu_for"]
