import pytest

from formatkit import UsageError
from formatkit_gui.state.exports import export


def test_the_input_is_never_written_under_any_name(tmp_path):
    (core := tmp_path / "core").write_text("precious")
    (link := tmp_path / "link").symlink_to(core)
    with pytest.raises(UsageError, match="is the input"):
        export(link, core, lambda stream: stream.write("rows"))
    assert core.read_text() == "precious"


def test_an_export_that_fails_leaves_the_old_file(tmp_path):
    (path := tmp_path / "rows.csv").write_text("old")

    def write(stream):
        stream.write("half")
        raise OSError(28, "No space left on device")

    with pytest.raises(UsageError, match="No space left"):
        export(path, None, write)
    assert [(file.name, file.read_text()) for file in tmp_path.iterdir()] == [("rows.csv", "old")]
