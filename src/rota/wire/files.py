from rota.wire.contents import FileInfo


class ListedFile(FileInfo):
    modified_at: str | None
    """The time at which a task last wrote the file. Code has none."""
