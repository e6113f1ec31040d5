"""Every Python that a task starts imports this, so even Python 2 must be able to read it.

The task's own interpreter also runs the other files in this folder, so they keep to the standard library and
to the syntax of Python 3.6.
"""

import os
import sys

if __name__ == "sitecustomize":
    try:
        if sys.version_info >= (3, 6):  # noqa: UP036
            if "ROTA_GPUS" in os.environ:
                __import__("_rota_gpus").confine()
            if "ROTA_CODE_ORIGIN_0" in os.environ:
                __import__("_rota_imports").redirect()
            if "PET_MASTER_PORT" in os.environ:
                __import__("_rota_frameworks").adapt()
                __import__("_rota_launchers").adapt()
            if "ROTA_PYTHONPATH" in os.environ:
                __import__("_rota_children").keep_the_folder()
        if sys.version_info >= (3, 8) and "ROTA_METRIC_FILES" in os.environ:
            __import__("_rota_metric_files").announce()
    finally:
        # This module hides any other `sitecustomize`, such as Debian's or the user's, so it runs that now.
        sys.path[:] = [path for path in sys.path if path != os.path.dirname(__file__)]
        this = sys.modules.pop(__name__)
        try:
            __import__(__name__)
        except ImportError as error:
            if getattr(error, "name", __name__) != __name__:
                raise
        finally:
            sys.modules.setdefault(__name__, this)
