"""Giving a node a past that would take too long to live through."""

import contextlib
import sqlite3


def edit_history(node, script):
    with contextlib.closing(sqlite3.connect(node.state_dir / "history.db")) as db:
        db.executescript(script)
