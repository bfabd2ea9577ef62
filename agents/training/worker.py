"""The program that each worker but the leader runs, when `train` starts them itself."""

import os
import pickle
import sys
import threading
import warnings

from ..support.hosts import take_standard_input
from .api import follow
from .devices import made_current
from .team import LostWorkerError, Meeting, fault_of


def main(path: str, rank: int, size: int) -> int:
    """It prints nothing of its own. The leader reports its fault, and has the same warnings."""
    # On Windows, a library that looks at the standard input as it loads would wait for our read.
    from_leader = take_standard_input()
    threading.Thread(target=_end_with_the_leader, args=[from_leader], daemon=True).start()
    warnings.simplefilter("ignore")
    meeting = Meeting(path, size)
    try:
        device, packed = pickle.loads(meeting.job.read_bytes())
        with made_current(device, rank):  # Unpacking the plan imports the user's files.
            plan = pickle.loads(packed)
            meeting.note("ready", rank).touch()
            follow(plan, meeting.join(rank))
    except LostWorkerError:
        pass
    except Exception as error:
        meeting.note("fault", rank).write_text(fault_of(error), "utf-8", "backslashreplace")
        return 1
    return 0


def _end_with_the_leader(pipe: int) -> None:
    os.read(pipe, 1)
    os._exit(0)


if __name__ == "__main__":
    sys.exit(main(sys.argv[1], *map(int, sys.argv[2:])))
