"""The mark on a plugin's hooks, which engine/hookspecs.py lists."""

import pluggy

PROJECT = "formatkit"

hookimpl = pluggy.HookimplMarker(PROJECT)
