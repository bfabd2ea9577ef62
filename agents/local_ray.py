"""Starting a Ray that talks to nothing but itself."""

import os
from unittest import mock

import ray
from ray._private import node, ray_constants

from fantan_env.errors import whole_number

__all__ = ["start_local_ray"]

_ENVIRONMENT = {"RAY_USAGE_STATS_ENABLED": "0", ray_constants.ENABLE_RAY_CLUSTERS_ENV_VAR: "0"}


def start_local_ray(cpus: int) -> None:
    """`ray.init` for one machine, on the loopback address. End it with `ray.shutdown`.

    Even with the dashboard and usage statistics off, Ray starts a server that queries the cloud
    providers' metadata addresses. No option stops that, so the server is not started.
    """
    with (
        mock.patch.dict(os.environ, _ENVIRONMENT),
        mock.patch.object(ray_constants, "ENABLE_RAY_CLUSTER", False),
        mock.patch.object(node.Node, "start_api_server"),
    ):
        ray.init("local", num_cpus=whole_number("cpus", cpus, 1), include_dashboard=False)
