"""Reads the scalars of a TensorBoard event file.

The file is a sequence of records, each a length, its checksum, an Event in protobuf, and its checksum.
"""

import struct
from collections.abc import Callable
from functools import cache
from typing import Any

MAX_RECORD = 16 * 1024**2
"""A larger record holds a video or a graph, and is skipped unread."""

FIELDS = {
    "Event": [("step", 2, "int64"), ("summary", 5, "Summary")],
    "Summary": [("value", 1, "repeated Value")],
    "Value": [("tag", 1, "bytes"), ("simple_value", 2, "float"), ("tensor", 8, "TensorProto")],
    "TensorProto": [
        ("dtype", 1, "int32"),
        ("tensor_shape", 2, "TensorShapeProto"),
        ("tensor_content", 4, "bytes"),
        ("float_val", 5, "repeated float"),
        ("double_val", 6, "repeated double"),
        ("int_val", 7, "repeated int32"),
        ("int64_val", 10, "repeated int64"),
    ],
    "TensorShapeProto": [("dim", 2, "repeated bytes")],
}
"""A scalar needs these fields of TensorBoard's messages. A test compares them with TensorBoard's own.

Rota cannot depend on tensorboard or tensorboardX for them: with either installed, Lightning changes its
default logger, so installing Rota would change what users' scripts write.
"""
_PACKED = {1: struct.Struct("<f"), 2: struct.Struct("<d"), 3: struct.Struct("<i"), 9: struct.Struct("<q")}
"""Maps a tensor's dtype to the layout of one number in `tensor_content`."""
_HEADER, _CHECKSUM = struct.Struct("<QI"), struct.Struct("<I")
_UNSET_HPARAMS_METRIC = (b"hp_metric", 0, -1)
"""Lightning writes this point as a placeholder for a metric that may never come."""


class EventReader:
    def __init__(self) -> None:
        self.is_unreadable = False
        """The file is so damaged that its next record cannot be found."""
        self.has_damage = False

    def read(self, data: bytes, add: Callable[[str, float, float], None]) -> int:
        """Returns how many bytes were consumed. To skip a large record, that can be more than `data` has."""
        event, checksum, error = _library()
        at, size, known_headers = 0, len(data), set()
        while at + _HEADER.size <= size:
            length, expected = header = _HEADER.unpack_from(data, at)
            if header not in known_headers:
                if checksum(data[at : at + 8]) != expected:
                    self.is_unreadable = self.has_damage = True
                    break
                known_headers.add(header)
            start = at + _HEADER.size
            if (end := start + length) + _CHECKSUM.size > size and length <= MAX_RECORD:
                break
            at = end + _CHECKSUM.size
            if length > MAX_RECORD:
                continue
            try:
                if checksum(record := data[start:end]) != _CHECKSUM.unpack_from(data, end)[0]:
                    raise error
                event.ParseFromString(record)
            except error:
                self.has_damage = True
                continue
            for value in event.summary.value:
                number = value.simple_value if value.HasField("simple_value") else _scalar(value.tensor)
                if number is not None and (point := (value.tag, event.step, number)) != _UNSET_HPARAMS_METRIC:
                    add(point[0].decode(errors="replace"), point[1], number)
        return at


def _scalar(tensor: Any) -> float | None:
    """TensorFlow 2 writes a scalar as a tensor with no dimensions."""
    if tensor.tensor_shape.dim or (packed := _PACKED.get(tensor.dtype)) is None:
        return None
    if len(tensor.tensor_content) == packed.size:
        return float(packed.unpack(tensor.tensor_content)[0])
    return next(iter([*tensor.float_val, *tensor.double_val, *tensor.int_val, *tensor.int64_val]), None)


def _library() -> tuple[Any, Callable[[bytes], int], type[Exception]]:
    """Imports protobuf and CRC32C on first use, since most tasks write no event file."""
    from google.protobuf.message import DecodeError
    from google_crc32c import value as crc32c

    def checksum(data: bytes) -> int:
        plain: int = crc32c(data)
        return ((plain >> 15 | plain << 17) + 0xA282EAD8) & 0xFFFFFFFF

    return _event_class()(), checksum, DecodeError


@cache
def _event_class() -> Any:
    from google.protobuf import descriptor_pb2, descriptor_pool, message_factory

    file, pool = descriptor_pb2.FileDescriptorProto(name="events.proto"), descriptor_pool.DescriptorPool()
    for message, fields in FIELDS.items():
        declared = file.message_type.add(name=message)
        for name, number, written in fields:
            label, _, kind = written.rpartition(" ")
            field = declared.field.add(name=name, number=number)
            field.label = field.LABEL_REPEATED if label else field.LABEL_OPTIONAL
            field.type = field.TYPE_MESSAGE if kind in FIELDS else getattr(field, f"TYPE_{kind.upper()}")
            if kind in FIELDS:
                field.type_name = f".{kind}"
    pool.Add(file)
    return message_factory.GetMessageClass(pool.FindMessageTypeByName("Event"))
