"""Fills a database with two years of a site's finished jobs."""

import json
import random
import time
from collections.abc import Iterator
from contextlib import closing
from itertools import accumulate, islice, product

from rota.spec.loading import load_job
from rota.spec.param_filters import indexed_params
from rota.spec.yaml.document import document_of
from rota.store.db.counters.rebuild import recounting
from rota.store.db.database import Database, upsert
from rota.store.db.tables import metadata

OWNERS = [f"user{number}" for number in range(200)]
QUEUES = [f"team{number}" for number in range(20)]
_SPAN = 2 * 365 * 86400
_TOPICS = ["resnet", "bert", "llama", "whisper", "unet", "ranker", "diffusion", "ppo", "clip", "xgboost"]
_STEPS = ["train", "eval", "finetune", "export", "prepare", "ablate"]
_STATES = ["succeeded"] * 14 + ["failed"] * 4 + ["cancelled"] * 2
_COLUMNS = {
    "jobs": "seq id name folded owner queue kind parent state labels params submitted_at started_at "
    "placed_at ended_at removed_at gpus preemptible priority reason attempt retries_used infra_failures "
    "preemptions values has_outputs inputs_pending inputs status",
    "submissions": "job filename source spec",
    "labels": "job key value",
    "job_params": "job name digest number",
    "last_values": "job name value",
    "events": "job at kind message",
    "tasks": "job attempt position role replica node gpus state reason restarts lost",
    "usage": "job_id owner queue started_at ended_at gpu cpu memory request",
}


def _jobs() -> Iterator[tuple]:
    """A few people submit most. Half the jobs are trials, and names range from habitual to unique."""
    dice = random.Random(1)
    weights = list(accumulate(1 / rank for rank in range(1, len(OWNERS) + 1)))

    def job(name: str, kind: str, parent: str | None = None) -> tuple:
        id = "".join([dice.choice("abcdefghjk"), *dice.choices("abcdefghjkmnpqrstvwxyz0123456789", k=9)])
        return id, name, OWNERS[owner], queue, kind, parent, dice.choice(_STATES), labels

    while True:
        (owner,) = dice.choices(range(len(OWNERS)), cum_weights=weights)
        queue = QUEUES[(owner + dice.choices([0, 1, 7], [8, 1, 1])[0]) % len(QUEUES)]
        topic, step = dice.choice(_TOPICS), dice.choice(_STEPS)
        name = dice.choices([step, f"{topic}-{step}", f"{topic}-{step}-v{dice.randrange(3000)}"], [1, 3, 4])[
            0
        ]
        labels = {"topic": topic} if dice.random() < 0.4 else {}
        labels |= {"commit": f"{dice.getrandbits(28):07x}"} if dice.random() < 0.2 else {}
        (kind,) = dice.choices(["job", "sweep", "workflow"], [96, 2, 2])
        yield (top := job(name, kind))
        if kind == "sweep":
            trials = dice.choices([10, 50, 200], [5, 4, 1])[0]
            yield from (job(f"{name}-{number}", "trial", top[0]) for number in range(trials))
        if kind == "workflow":
            yield from (job(each, "job", top[0]) for each in _STEPS)


def _commands() -> Iterator[tuple[str, str, set]]:
    """Each has its stored spec and params."""
    for lr, size, seed in product([0.1, 0.03, 0.01, 0.003, 0.001], [32, 64], range(100)):
        command = f"python train.py --lr {lr} --batch-size {size} --seed {seed} --epochs 10"
        spec = load_job(document_of({"command": command}, "job")).spec
        yield command, spec.model_dump_json(exclude_defaults=True), indexed_params(spec)


def _rows(count: int) -> Iterator[dict[str, list[tuple]]]:
    dice, commands = random.Random(2), list(_commands())
    request = json.dumps({"tasks": []})
    now, numbered = time.time(), enumerate(islice(_jobs(), count), 1)
    while batch := list(islice(numbered, 20_000)):
        rows: dict[str, list[tuple]] = {table: [] for table in _COLUMNS}
        for seq, (id, name, owner, queue, kind, parent, state, labels) in batch:
            start = now - 3600 - _SPAN * (1 - seq / count)
            end, is_removed = start + 60 + seq % 3000, kind == "job" and not parent and seq % 200 == 0
            about = seq, id, name, name.casefold(), owner, queue, kind, parent, state
            about += json.dumps(labels), parent and "{}"
            times = start, start, start, end, now if is_removed else None
            status = json.dumps({"kind": kind})
            rows["jobs"].append(
                (*about, *times, 0, False, 0, state, 1, 0, 0, 0, "{}", False, False, "{}", status)
            )
            command, spec, params = dice.choice(commands)
            rows["submissions"].append((seq, "job.yaml", f"command: {command}", spec))
            rows["job_params"] += [(seq, *param) for param in params]
            rows["labels"] += [(seq, *label) for label in labels.items()]
            rows["events"] += [(seq, start, "submitted", "submitted"), (seq, end, state, state)]
            if kind in ("job", "trial"):
                rows["tasks"].append((seq, 1, 0, "main", 0, "node", "[]", state, state, 0, False))
                # Trials do better than single jobs, so a sorted list of the latter has to pass over them.
                loss = dice.random() + (kind == "job")
                rows["last_values"] += [(seq, "loss", loss), (seq, "accuracy", 1 - loss / 2)]
                rows["usage"].append((id, owner, queue, start, end, 0, 1000, 0, request))
        yield rows


def fill(database: Database, count: int) -> None:
    database.migrate()
    with database.write() as connection, closing(connection.connection.cursor()) as cursor:
        if database.is_shared:
            cursor.execute("SET LOCAL idle_in_transaction_session_timeout = 0")
            cursor.execute("SET LOCAL session_replication_role = replica")  # No checks of foreign keys.
        else:
            cursor.execute("PRAGMA cache_size = -2000000")
        with recounting(connection):
            indexes = [index for table in _COLUMNS for index in metadata.tables[table].indexes]
            for index in indexes:
                index.drop(connection)
            for rows in _rows(count):
                for table, listed in rows.items():
                    columns = [f'"{column}"' for column in _COLUMNS[table].split()]
                    target = f"{table} ({', '.join(columns)})"
                    if database.is_shared:
                        with cursor.copy(f"COPY {target} FROM STDIN") as copy:
                            for row in listed:
                                copy.write_row(row)
                    else:
                        cursor.executemany(
                            f"INSERT INTO {target} VALUES ({', '.join('?' * len(columns))})", listed
                        )
            for index in indexes:
                index.create(connection)
        if database.is_shared:
            cursor.execute("SELECT setval(pg_get_serial_sequence('jobs', 'seq'), %s)", [count])


def vacuum(url: str) -> None:
    """What PostgreSQL would have done by itself over the two years."""
    import psycopg

    with psycopg.connect(url, autocommit=True) as connection:
        connection.execute("VACUUM ANALYZE")


def add_users(database: Database) -> None:
    flags = dict.fromkeys(["is_admin", "is_admin_by_group", "is_disabled", "uses_sso"], False)
    with database.write() as connection:
        connection.execute(
            upsert(connection, metadata.tables["users"]), [{"name": name, **flags} for name in OWNERS]
        )
