import io

import formatkit


def assert_same_trees(original, snapshot, formats, most=None):
    """The trees of all rows, or of about so many of each format, are equal down to their bytes and findings."""
    for format in formats:
        addresses = list(dict.fromkeys(original.list(format)["at"].tolist()))
        for at in addresses[:: max(1, len(addresses) // most) if most else 1]:
            assert _json(snapshot.decode(format, at)) == _json(original.decode(format, at)), f"{format} at {at:#x}"


def _json(tree):
    text = io.StringIO()
    formatkit.write_tree_json(tree, text)
    return text.getvalue()
