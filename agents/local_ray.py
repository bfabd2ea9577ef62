"""Starting or joining a Ray that talks to nothing but itself.

`python -m fantan_agents.local_ray` starts a cluster's node so. It takes the flags of `ray start`.
"""

import contextlib
import os
import subprocess
import sys
from collections.abc import Callable, Iterator
from typing import Any
from unittest import mock

import ray
from ray._private import node, ray_constants
from ray.util.scheduling_strategies import NodeAffinitySchedulingStrategy

from fantan_env.compile.threads import thread_count
from fantan_env.errors import FanTanError, whole_number

from .support.hosts import environment_kept, version_check

__all__ = ["join_ray", "start_local_ray"]

SECONDS_TO_ANSWER = 30

_UV_HOOK = "RAY_ENABLE_UV_RUN_RUNTIME_ENV"
_TRIAL = "import ray, sys; ray.init(sys.argv[1]); ray.shutdown()"


def start_local_ray(cpus: int) -> None:
    """`ray.init` for one machine, on the loopback address. End it with `ray.shutdown`.

    Even with the dashboard and usage statistics off, Ray starts a server that queries the cloud
    providers' metadata addresses. No option stops that, so the server is not started.
    """
    with (
        _sending_nothing(**{ray_constants.ENABLE_RAY_CLUSTERS_ENV_VAR: "0"}),
        mock.patch.object(ray_constants, "ENABLE_RAY_CLUSTER", False),
    ):
        ray.init("local", num_cpus=whole_number("cpus", cpus, 1), include_dashboard=False)


def join_ray(address: str, **options: Any) -> None:
    """`ray.init` for a running cluster, with its `options`. End it with `ray.shutdown`.

    It raises `FanTanError` if the address does not answer within 30 seconds, or if a node that
    takes work lacks this version of the package.
    """
    if ray.is_initialized():
        raise FanTanError("this process has already joined a Ray; call ray.shutdown() first")
    connect(address, **options)
    try:
        for complaint in filter(None, ray.get(on_each_node(version_check()))):
            raise FanTanError(complaint)
    except BaseException:
        ray.shutdown()
        raise


def connect(address: str, **options: Any) -> None:
    """Join a cluster, or start one here for `local`."""
    if address in ("auto", ""):
        address = os.environ.get("RAY_ADDRESS") or "auto"
    try:
        if address == "local":
            return start_local_ray(thread_count())
        with _sending_nothing():
            _try_joining(address)
            ray.init(address, **{"logging_level": "ERROR"} | options)
    except Exception as error:  # A node that is slow to start raises no narrower one.
        ray.shutdown()
        raise FanTanError(f"cannot reach Ray at {address}: {last_line(error)}") from None


def _try_joining(address: str) -> None:
    """In another process, since `ray.init` retries aloud for minutes, and may abort."""
    command = [sys.executable, "-P", "-c", _TRIAL, address]
    try:
        trial = subprocess.run(command, capture_output=True, timeout=SECONDS_TO_ANSWER)
    except subprocess.TimeoutExpired:
        raise TimeoutError(
            f"it did not answer within {SECONDS_TO_ANSWER} seconds. Check the address, and that "
            "this machine is one of the cluster's nodes"
        ) from None
    if trial.returncode:
        said = trial.stderr.decode(errors="replace").splitlines()
        causes = [line for line in said if "Error: " in line and not line.startswith((" ", "["))]
        raise ConnectionError(
            causes[-1].partition(": ")[2] if causes else "this machine is not one of its nodes"
        )


def on_each_node(function: Callable[[], Any]) -> list[Any]:
    """Begin a task on each node that takes work, however busy it is."""
    task = ray.remote(function)
    working = [one for one in ray.nodes() if one["Alive"] and one["Resources"].get("CPU")]
    return [task.options(**on_node(one["NodeID"], soft=True)).remote() for one in working]


def on_node(node_id: str, *, soft: bool) -> dict[str, Any]:
    """Ray's options for a small job that belongs on one node. If `soft`, it may go elsewhere."""
    return {"num_cpus": 0, "scheduling_strategy": NodeAffinitySchedulingStrategy(node_id, soft)}


def last_line(error: BaseException) -> str:
    return "".join(str(error).strip().splitlines()[-1:]) or type(error).__name__


@contextlib.contextmanager
def _sending_nothing(**settings: str) -> Iterator[None]:
    """Under `uv run`, Ray would also upload the whole working folder, hidden files included.

    It reads the variable for that on import, so the variable serves only for child processes.
    """
    with (
        environment_kept(RAY_USAGE_STATS_ENABLED="0", **{_UV_HOOK: "0"}, **settings),
        mock.patch.object(ray_constants, _UV_HOOK, False),
        mock.patch.object(node.Node, "start_api_server"),
    ):
        yield


if __name__ == "__main__":
    from ray.scripts.scripts import start

    with _sending_nothing():
        start(prog_name="python -m fantan_agents.local_ray")
