"""Two hosts on one Linux machine, joined by a cable that leads nowhere else.

Each has its own network, processes, name, home, `/tmp` and shared memory. Both see the rest of the
disk, which stands for the installed package. A host ends when its first process loses its input,
so nothing of it outlives this process, however that ends.
"""

import contextlib
import os
import secrets
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path

import platformdirs
import psutil
from helpers import ROOT, wait_until

ADDRESSES = {"head": "10.77.0.1", "worker": "10.77.0.2"}
HOME = Path("/tmp/home")
SET_UP = """
set -e
hostname "$1"
mount --bind "$2/hosts" /etc/hosts
mount --bind /dev/null /etc/resolv.conf
mount -t tmpfs none /dev/shm
mount --bind "$2/$1" /tmp
echo ready
read never
"""
ENVIRONMENT = {
    "PATH": os.environ.get("PATH", os.defpath),
    "HOME": str(HOME),
    "LANG": "C.UTF-8",
    "OMP_NUM_THREADS": "1",
    "RAY_AUTH_TOKEN": secrets.token_hex(32),
    # Or Ray would look for a route to a public address, in order to learn its own.
    "RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER": "0",
    # Compiling everything again on each host would take minutes, and show nothing.
    "NUMBA_CACHE_DIR": os.environ.get("NUMBA_CACHE_DIR") or platformdirs.user_cache_dir("fantan"),
}


def what_is_lacking():
    if sys.platform != "linux":
        return "Linux"
    if os.geteuid():
        return "root"
    for program, package in {
        "ip": "iproute2",
        "unshare": "util-linux",
        "nsenter": "util-linux",
    }.items():
        if not shutil.which(program):
            return f"{program}, from the package {package}"
    if any(Path(one).resolve().is_relative_to("/tmp") for one in (ROOT, sys.executable)):
        return "a checkout outside /tmp, since each host has a /tmp of its own"
    trial = subprocess.run(
        ["unshare", "--net", "--mount", "--pid", "--fork", "true"], capture_output=True
    )
    return trial.returncode and f"the right to make namespaces ({trial.stderr.decode().strip()})"


class Job:
    """A command that is running on a host."""

    def __init__(self, command, environment, log):
        self._log = log
        with open(log, "wb") as file:
            streams = {"stdin": subprocess.DEVNULL, "stdout": file, "stderr": file}
            self._process = psutil.Popen(command, env=environment, **streams)

    @property
    def printed(self):
        return self._log.read_text("utf-8", "replace")

    @property
    def is_running(self):
        return self._process.poll() is None

    def family(self):
        with contextlib.suppress(psutil.NoSuchProcess):
            return [self._process, *self._process.children(recursive=True)]
        return []

    def commands(self):
        found = []
        for one in self.family():
            with contextlib.suppress(psutil.Error):
                found.append(" ".join(one.cmdline()))
        return found

    def wait_for(self, condition):
        wait_until(lambda: condition() or not self.is_running)
        assert self.is_running, self.printed

    def kill(self):
        for one in self.family():
            with contextlib.suppress(psutil.NoSuchProcess):
                one.kill()

    def ended(self, fails=False):
        """What it printed."""
        wait_until(lambda: not self.is_running, 900)
        assert bool(self._process.returncode) == fails, self.printed
        return self.printed


class Host:
    def __init__(self, name, folder, first_process):
        self.name, self.address, self._first = name, ADDRESSES[name], first_process
        self._folder, self._jobs = folder, 0
        self.tmp = folder / name  # as it is seen from outside, like `home`
        self.home = self.tmp / HOME.name

    def start(self, *command, **environment):
        self._jobs += 1
        enter = f"nsenter --target {self._first} --net --mount --uts --pid env --chdir {HOME}"
        log = self._folder / f"{self.name}-{self._jobs}.log"
        return Job([*enter.split(), *map(str, command)], ENVIRONMENT | environment, log)

    def run(self, *command, fails=False, **environment):
        return self.start(*command, **environment).ended(fails)

    def tries_to_leave(self):
        """How often anything here has addressed a host beyond the cable, by the kernel's count."""
        names, counts = map(str.split, self.run("head", "-2", "/proc/net/snmp").splitlines())
        return int(counts[names.index("OutNoRoutes")])


def _ip(words):
    subprocess.run(["ip", *words.split()], check=True)


@contextlib.contextmanager
def _host(name, network, folder):
    (folder / name / HOME.name).mkdir(parents=True)
    apart = f"ip netns exec {network} unshare --mount --uts --pid --fork --kill-child --mount-proc"
    command = [*apart.split(), "sh", "-c", SET_UP, "sh", name, folder]
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
    with subprocess.Popen(command, start_new_session=True, **pipes) as holder:
        assert holder.stdout.readline() == b"ready\n", f"the {name} could not be made"
        yield Host(name, folder, psutil.Process(holder.pid).children()[0].pid)


@contextlib.contextmanager
def two_hosts():
    networks = {name: f"fantan-{os.getpid()}-{name}" for name in ADDRESSES}
    with contextlib.ExitStack() as stack:
        folder = Path(stack.enter_context(tempfile.TemporaryDirectory("", "fantan-hosts-", "/tmp")))
        names = [f"{address} {name}\n" for name, address in ADDRESSES.items()]
        (folder / "hosts").write_text("".join(["127.0.0.1 localhost\n", *names]))
        with contextlib.ExitStack() as naming:  # A network needs no name once a host is in it.
            for network in networks.values():
                _ip(f"netns add {network}")
                naming.callback(_ip, f"netns delete {network}")
            _ip(
                "link add cable netns {head} type veth peer cable netns {worker}".format(**networks)
            )
            for name, network in networks.items():
                _ip(f"-netns {network} address add {ADDRESSES[name]}/30 dev cable")
                _ip(f"-netns {network} link set cable up")
                _ip(f"-netns {network} link set lo up")
            hosts = [stack.enter_context(_host(*pair, folder)) for pair in networks.items()]
        yield hosts
