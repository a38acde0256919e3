"""Draws the manual's pictures anew from the bundled sample: `python docs/images/draw.py`."""

import os
import tempfile
from dataclasses import replace
from pathlib import Path

import formatkit
from formatkit_gui import app
from formatkit_gui.panels.mark_form import mark_of_selection
from formatkit_gui.preferences import Preferences
from formatkit_gui.state.request import Request
from formatkit_gui.widgets.theme import apply_theme
from formatkit_gui.window import Window

app.application("offscreen")
with tempfile.TemporaryDirectory() as folder:
    window = Window(formatkit.Registry(), Preferences(Path(folder)))
    window.show()
    os.chdir(formatkit.sample_path().parent)
    window.open(Request(formatkit.sample_path().name))
    app.settle(window)
    workspace = window.workspace
    session, table = workspace.session, workspace.explorer.instances.table

    def save(name):
        app.settle(window)
        window.grab().save(str(Path(__file__).with_name(f"{name}.png")))

    def open_row(format, filter, row=0):
        workspace.overview.format_chosen.emit(format)
        table.filter.setText(filter)
        table.filter.returnPressed.emit()
        app.settle(window)
        table.view.pick(row)
        app.settle(window)

    save("overview")
    open_row("hotspot.reloc", "", 3)
    save("relocation")
    open_row("hotspot.call-site", "Workload megamorphic", 1)
    save("call-site")
    open_row("hotspot.reloc", "", 3)
    apply_theme("dark")
    session.watches.add(replace(mark_of_selection(session), name="section word"))
    app.settle(window)
    session.edits.write(session.spaces.main, session.selection.start, b"\x94")
    save("watch")
    window.close()
