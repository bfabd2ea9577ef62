"""The torch device and the threads that a worker learns with."""

import contextlib
import threading
import warnings
from collections.abc import Iterator

import torch
from stable_baselines3.common.utils import get_device

from fantan_env.compile.threads import thread_count, using_threads
from fantan_env.errors import FanTanError

_counting = threading.Lock()
_usual_threads: list[int] = []  # the same number, once for each run that is going


def checked_device(name: str, gpu_index: int | None = None) -> torch.device:
    """Unless one GPU is named, the workers of a host take its GPUs in turn."""
    try:
        device = get_device("auto") if name.lower() == "auto" else torch.device(name.lower())
        if device == torch.device("cuda") and gpu_index is not None:
            device = torch.device("cuda", gpu_index % max(1, torch.cuda.device_count()))
        torch.zeros(1, device=device).item()
    except (AssertionError, ImportError, RuntimeError) as error:
        raise FanTanError(f"device {name!r} cannot be used: {str(error).splitlines()[0]}") from None
    return device


def using_device(name: str, gpu_index: int | None) -> contextlib.AbstractContextManager[None]:
    """For a block, have `"cuda"` and a user's `.cuda()` mean this worker's GPU."""
    device = checked_device(name, gpu_index)
    return torch.cuda.device(device) if device.type == "cuda" else contextlib.nullcontext()


def device_to_resume_on(name: str, gpu_index: int | None) -> str:
    """The device that a run began on, or the CPU if this machine cannot use that one."""
    try:
        checked_device(name, gpu_index)
    except FanTanError as error:
        warnings.warn(f"the run goes on with the CPU, since its {error}", stacklevel=2)
        return "cpu"
    return name


@contextlib.contextmanager
def torch_threads(threads: int | None) -> Iterator[None]:
    """Use so many threads, in torch and in our kernels. Runs on other threads may overlap."""
    with _counting:
        present = torch.get_num_threads()  # This also keeps other threads' settings out of ours.
        _usual_threads.append(_usual_threads[0] if _usual_threads else present)
    try:
        with using_threads(threads):
            torch.set_num_threads(thread_count())
            yield
    finally:
        with _counting:
            torch.set_num_threads(_usual_threads.pop())
