"""Three investigations of real cores, from the overview to the bytes."""

from PySide6.QtWidgets import QApplication

from formatkit_gui.widgets.choice import Choice


def test_an_overrun_block(start, specimen):
    user = start(installed=True).open(specimen("j9-fullrefs").core)
    (finding,) = [each for each in user.window.findChildren(Choice) if each.isVisible() and "footer" in each.title]
    user.click(finding)
    assert user.path.startswith("footer.")
    user.press("Ctrl+Alt+C")
    assert QApplication.clipboard().text() == "B" * 12


def test_a_polluted_call_site(start, specimen):
    user = start(installed=True).open(specimen("jdk21-x64").core)
    user.click_on("hotspot.call-site")
    user.press("Ctrl+L")
    user.type("callMega megamorphic", then="Return")
    user.press("Down")
    shown = [index.siblingAtColumn(2).data() for index in user.nodes()]
    rows = [row for row in specimen("jdk21-x64").answers("receivers") if row["method"] == "callMega"]
    assert len(rows) == 2
    assert {f"→ {row['klass']}" for row in rows} <= set(shown)


def test_a_watched_relocation(start, specimen):
    user = start(installed=True).open(specimen("jdk17-s390x").core)
    user.click_on("hotspot.reloc")
    user.press("Ctrl+L")
    user.type("type=section_word format_name=pcrel_addr", then="Return")
    user.press("Home", "F9", "Return")
    record, fields = user.path, user.panels.inspector.bits.word.fields
    assert [(field.name, field.mask) for field in fields] == [("type", 0xF000), ("format", 0x0C00), ("offset", 0x03FF)]
    assert user.selected[1] == 2
    assert any(record in row[3] for row in user.cells(user.panels.watches.log))
    user.press("Ctrl+8")
    user.type("94")
    assert user.node_cells(f"{record}.format")[1:3] == ["1", "compressed"]
