"""Keeps a local task's Python to the task's own GPUs, whatever numbers CUDA_VISIBLE_DEVICES is given.

`local/own_gpus.py` orders ROTA_GPUS so that translating a value twice changes nothing.
"""

import os
import sys

_VISIBLE = "CUDA_VISIBLE_DEVICES"
_NO_MACHINE_HAS = 64
"""Scripts pick a number as large as this, like -1, to see no GPU."""
_DEEPSPEED = os.path.join("deepspeed", "launcher", "runner.py")


def translated(picked: str, own: "list[str]") -> str:
    """Like CUDA, it reads the digits at the start of each name, and stops at one that is no GPU's."""
    kept: list[str] = []
    lacking = None
    for word in picked.split(","):
        word = word.lstrip(" ")
        digits = word[: len(word) - len(word.lstrip("0123456789"))]
        if not digits or len(digits.lstrip("0")) > 4:
            break
        number = int(digits.lstrip("0") or 0)
        if str(number) not in own and number >= len(own):
            lacking = number if number < _NO_MACHINE_HAS else None
            break
        gpu = str(number) if str(number) in own else own[number]
        if gpu not in kept:
            kept.append(gpu)
    if lacking is None:
        return ",".join(kept) or picked
    if own and not kept:
        raise ValueError(f"{_VISIBLE} picks GPU {lacking}, but the task has only {len(own)}, numbered from 0")
    _say(f"GPU {lacking} of {_VISIBLE} is left out, since the task has {len(own)}; ask with --gpu")
    return ",".join(kept)


def _say(message: str) -> None:
    if sys.stderr:
        print(f"rota: {message}", file=sys.stderr, flush=True)


def confine() -> None:
    listed = os.environ["ROTA_GPUS"]
    own = listed.split(",") if listed else []

    class Environ(os._Environ):  # type: ignore[type-arg]
        def __setitem__(self, key: str, value: str) -> None:
            is_a_choice = key == _VISIBLE and isinstance(value, str)
            super().__setitem__(key, translated(value, own) if is_a_choice else value)

        def __delitem__(self, key: str) -> None:
            super().__delitem__(key)
            # CUDA would now see every GPU. DeepSpeed's launcher must, to count them, and uses none.
            if key == _VISIBLE and not sys._getframe(1).f_code.co_filename.endswith(_DEEPSPEED):
                os.putenv(key, listed)

    os.environ.__class__ = Environ
    # On CPUs, DeepSpeed's launcher numbers its processes in the variable, though nobody has picked a GPU.
    if not own and "CROSS_RANK" in os.environ and "LOCAL_SIZE" in os.environ:
        os.environ[_VISIBLE] = ""
    try:
        os.environ[_VISIBLE] = os.environ.get(_VISIBLE, listed)
    except ValueError as error:
        # Python would only report an error in `sitecustomize`, and then go on.
        _say(str(error))
        os._exit(1)
