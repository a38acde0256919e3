"""Draws the manual's pictures anew from the bundled sample: `python docs/images/draw.py`."""

import gzip
import os
import random
import struct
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

SPEC = """\
meta:
  id: stock
  endian: be
  encoding: utf-8
seq:
  - id: magic
    contents: STOK
  - id: items
    type: item
    repeat: eos
types:
  item:
    -webide-representation: "{count:dec} of {name}"
    seq:
      - {id: name, type: strz, size: 10}
      - {id: count, type: u2}
      - {id: price, type: f4}
"""
ITEMS = [(b"bolt", 400, 0.25), (b"nut", 380, 0.125), (b"washer", 900, 0.0625), (b"hinge", 12, 3.5), (b"latch", 7, 6)]


def firmware():
    """Some text, a table of numbers, and packed data."""
    chance = random.Random(1)
    texts = b"FWv2\0\0\0\1Pump controller, revision 14\0\0" + "Pressure too low".encode("utf-16-le") + bytes(2)
    texts += b"".join(b"\1\2valve_%d_timeout\0" % number for number in range(40))
    table = b"".join(struct.pack("<IHH", number, chance.randrange(32), 0) for number in range(3000))
    packed = gzip.compress(chance.randbytes(20_000), mtime=0)
    return texts + table + bytes(6000) + packed + bytes(4000) + SPEC.encode() * 30


app.application("offscreen")
with tempfile.TemporaryDirectory() as folder:
    window = Window(formatkit.Registry(), Preferences(Path(folder)))
    window.resize(1600, 900)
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
    apply_theme("light")
    os.chdir(folder)
    Path("stock.ksy").write_text(SPEC)
    Path("stock.bin").write_bytes(b"STOK" + b"".join(struct.pack(">10sHf", *item) for item in ITEMS))
    window.open(Request("stock.bin", "stock.ksy"))
    app.settle(window)
    window.workspace.reveal("spec")
    window.workspace.go_to("items[1].price")
    save("spec")
    window.workspace.explorer.reset_layout()
    window.workspace.show_array()
    save("array")
    Path("firmware.bin").write_bytes(firmware())
    window.open(Request("firmware.bin"))
    save("unknown")
    window.close_at_once()
