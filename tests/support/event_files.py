"""The bytes of event files, made by TensorBoard's own writer."""

import io

from tensorboard.compat.proto.event_pb2 import Event
from tensorboard.summary.writer.record_writer import RecordWriter


def event_file(points=(), events=()):
    """Each point is a tag, a step and a value."""
    scalars = (
        Event(step=step, summary={"value": [{"tag": tag, "simple_value": value}]})
        for tag, step, value in points
    )
    writer = RecordWriter(file := io.BytesIO())
    for event in (*events, *scalars):
        writer.write(event.SerializeToString())
    return file.getvalue()
