"""Which tests are marked `slow`, and so are left out of `make test-quick`."""

from pathlib import Path

import pytest

TESTS = Path(__file__).parents[1]

# These unpack a real core, or run a JVM or a compiler to make one.
FIXTURES = {"specimen", "test_data", "made", "shapes", "jvm", "home", "program", "jdk_classes"}

# Files and folders whose tests take seconds: they run other programs, compile specs, or try thousands of inputs.
PATHS = [
    "cli/test_any_file.py",
    "cli/test_completion.py",
    "cli/test_specs.py",
    "cli/test_start_up.py",
    "cli/test_view.py",
    "engine/test_keeping.py",
    "engine/test_snapshot.py",
    "engine/test_snapshot_privacy.py",
    "gui/hexview",
    "gui/panels",
    "gui/test_array_tables.py",
    "gui/test_big_arrays.py",
    "gui/test_inputs.py",
    "gui/test_investigations.py",
    "gui/test_library.py",
    "gui/test_specs.py",
    "gui/test_unknown_files.py",
    "gui/test_views.py",
    "gui/test_window.py",
    "jvm/hotspot/test_objects.py",
    "kaitai/test_building.py",
    "kaitai/test_conformance.py",
    "kaitai/test_deferred.py",
    "kaitai/test_failures.py",
    "kaitai/test_forms.py",
    "kaitai/test_generated.py",
    "kaitai/test_plugins.py",
    "kaitai/test_user_spec.py",
    "model/test_listing.py",
    "native",
    "plugins/classfile/test_classfile.py",
    "plugins/classfile/test_packing.py",
    "plugins/classfile/test_verification.py",
    "plugins/classfile/test_verifier_against_jvm.py",
    "plugins/elf",
    "plugins/hotspot/heap",
    "plugins/hotspot/method",
    "plugins/hotspot/nmethod/test_disassembly.py",
    "plugins/hotspot/oopmap",
    "plugins/hotspot/perfdata/test_real_counters.py",
    "plugins/hotspot/scope",
    "plugins/hotspot/test_damage.py",
    "plugins/hotspot/thread",
    "plugins/hotspot/vm",
    "plugins/hprof",
    "plugins/j9/test_dumps.py",
    "plugins/j9/test_object.py",
    "plugins/j9/test_ramclass.py",
    "plugins/j9/test_vm.py",
    "plugins/j9/test_whatis_again.py",
    "plugins/jimage",
    "plugins/stackmap/test_against_javap.py",
    "sources/test_cache.py",
    "sources/test_core.py",
    "sources/test_live.py",
    "sources/test_real_dumps.py",
    "test_docs.py",
    "test_limits.py",
    "test_mutations.py",
    "test_public_api.py",
]


def mark(items):
    paths = {TESTS / path for path in PATHS}
    if gone := [str(path) for path in paths if not path.exists()]:
        raise pytest.UsageError(f"{__file__} names tests that do not exist: {', '.join(gone)}")
    for item in items:
        if FIXTURES.intersection(item.fixturenames) or paths.intersection([item.path, *item.path.parents]):
            item.add_marker(pytest.mark.slow)
