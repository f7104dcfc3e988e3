"""Edits a node's history file with SQL, to set up entries that would take too long to produce."""

import contextlib
import sqlite3


def edit_history(node, script):
    with contextlib.closing(sqlite3.connect(node.state_dir / "history.db")) as db:
        db.executescript(script)
