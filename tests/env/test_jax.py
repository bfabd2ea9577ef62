"""JAX starts threads that make a later fork unsafe, so its tests get a process of their own."""

import os
import sys
from importlib.metadata import version
from importlib.util import find_spec

import pytest
from helpers import ROOT, python

# These compile five times faster. XLA aborts at a flag that it lacks, so other versions get none.
QUICK = {
    "0.10": "--xla_backend_optimization_level=0 --xla_cpu_use_fusion_emitters=false "
    "--xla_cpu_parallel_codegen_split_count=1"
}


def test_the_jax_environment():
    """`make jax` runs these under more rules, and with the compiler's usual optimisation."""
    flags = QUICK.get(version("jaxlib").rpartition(".")[0], "") if find_spec("jaxlib") else ""
    settings = {"XLA_FLAGS": flags, "JAX_PLATFORMS": "cpu", "BRIEF": "1", "CI": "no skipping"}
    python("-m", "pytest", "--quiet", "tests/env/in_jax.py", cwd=ROOT, env=os.environ | settings)


def test_the_game_does_not_import_jax():
    code = "import sys, fantan_env, fantan_agents; print({'jax', 'pgx'} & {*sys.modules})"
    assert python("-c", code) == "set()\n"


def test_a_missing_extra_says_what_to_install(monkeypatch):
    monkeypatch.setitem(sys.modules, "jax", None)
    with pytest.raises(ModuleNotFoundError, match=r'needs the jax extra .* install "\.\[jax\]"'):
        import fantan_env.jax  # noqa: F401
