"""No request gets a 5xx. ROTA_TEST_FUZZ=N makes the run N times as long, with other requests."""

import os
import subprocess
import sys

import pytest

from tests.support import needs
from tests.support.servers import programs_of_postgres
from tests.support.site import REPOSITORY


@pytest.mark.slow
def test_no_generated_request_gets_a_server_error(tmp_path):
    needs.module("schemathesis")
    needs.root()
    programs_of_postgres()
    # With only loopback, no generated name or address leads anywhere. What is left over ends with it.
    alone = [needs.program("unshare"), "--net", "--pid", "--mount-proc", "--kill-child"]
    if subprocess.run([*alone, "true"], capture_output=True).returncode:
        needs.missing("the right to make namespaces")
    script = f'{needs.program("ip")} link set lo up && "$0" -m tests.api.fuzzing; exit $?'
    env = os.environ | {"PYTHONPATH": str(REPOSITORY), "ROTA_TEST_HOST": "127.0.0.1"}
    assert subprocess.run([*alone, "bash", "-c", script, sys.executable], env=env).returncode == 0
