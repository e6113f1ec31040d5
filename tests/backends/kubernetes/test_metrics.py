"""A pod's event files across a change of leader, and on a volume."""

import pytest

from tests.support.event_files import event_file
from tests.support.site import finished
from tests.support.waiting import eventually

pytestmark = pytest.mark.cluster


def test_a_new_server_goes_on_in_an_event_file_where_the_last_one_stopped(own):
    for name, steps in (("first", range(3000)), ("second", range(3000, 4000))):
        (own.shared / name).write_bytes(event_file(("loss", step, step) for step in steps))
    gate, file = own.gate(), "$ROTA_CHECKPOINT_DIR/a.tfevents.1"
    write = f"cat {own.shared}/first >{file}; {gate.wait}; cat {own.shared}/second >>{file}"
    job = own.submit(f"[ $ROTA_INDEX = 1 ] || {{ {write}; }}", replicas=2)
    eventually(job.metrics)
    own.kill_server()
    gate.open()
    finished(job)
    assert [(each["task"], each["values"]) for each in job.metrics()] == [("main-0", list(range(4000)))]
