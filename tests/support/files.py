"""Code for a job, and the files that it leaves."""

from pathlib import Path
from tempfile import TemporaryDirectory


def with_code(parent, files, name="code"):
    for path, text in files.items():
        (parent / name / path).parent.mkdir(parents=True, exist_ok=True)
        (parent / name / path).write_text(text)


def contents(folder):
    files = [path for path in folder.rglob("*") if path.is_file()]
    return {str(path.relative_to(folder)): path.read_text() for path in files}


def downloaded(job, area="outputs"):
    with TemporaryDirectory() as folder:
        job.download(folder, area)
        return contents(Path(folder))
