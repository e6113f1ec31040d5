"""Indexes the names of jobs by their trigrams, for searches by a part of a name."""

from rota.store.db.counters.triggers import Triggers

GRAM = 3


def triggers(is_sqlite: bool) -> Triggers:
    is_used = "EXISTS (SELECT 1 FROM jobs WHERE name = old.name)"
    gone = f"DELETE FROM names WHERE name = old.name AND NOT {is_used};"
    add = """INSERT INTO names (seq, name, folded) VALUES (new.seq, new.name, new.folded)
        ON CONFLICT DO NOTHING;"""
    add_grams = "INSERT INTO name_grams (rowid, folded) VALUES (new.seq, new.folded);"
    drop_grams = "INSERT INTO name_grams (name_grams, rowid, folded) VALUES ('delete', old.seq, old.folded);"
    of_grams = {
        "gram_new": ("AFTER INSERT ON names", add_grams),
        "gram_gone": ("AFTER DELETE ON names", drop_grams),
    }
    return {
        "name_new": ("AFTER INSERT ON jobs FOR EACH ROW", add),
        "name_gone": ("AFTER DELETE ON jobs FOR EACH ROW", gone),
        **(of_grams if is_sqlite else {}),
    }


def rebuilding(is_sqlite: bool) -> list[str]:
    fill = [
        "DELETE FROM names",
        "INSERT INTO names (seq, name, folded) SELECT min(seq), name, min(folded) FROM jobs GROUP BY name",
    ]
    if is_sqlite:
        return [
            "DROP TABLE IF EXISTS name_grams",
            *fill,
            """CREATE VIRTUAL TABLE name_grams USING fts5(folded, content = names, content_rowid = seq,
                tokenize = 'trigram case_sensitive 1', detail = none, columnsize = 0)""",
            "INSERT INTO name_grams (name_grams) VALUES ('rebuild')",
        ]
    # pg_trgm does the same, but not every database's user may install it.
    return [
        "DROP FUNCTION IF EXISTS grams_of CASCADE",
        *fill,
        f"""CREATE FUNCTION grams_of(text) RETURNS text[] IMMUTABLE PARALLEL SAFE LANGUAGE sql
            AS 'SELECT ARRAY(SELECT substr($1, at, {GRAM}) FROM generate_series(1, length($1) - 2) AS at)'""",
        "CREATE INDEX name_grams ON names USING gin (grams_of(folded)) WITH (gin_pending_list_limit = 128)",
    ]
