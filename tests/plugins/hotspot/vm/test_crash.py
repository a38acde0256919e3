import pytest

from formatkit import ARCHITECTURES, MappedFile, Thread, UsageError
from tests.support.hotspot_app import CONSTANTS, App

SIGILL, SIGABRT, SIGSEGV = 4, 6, 11
# From Linux's rt_sigframe: where its siginfo and its ucontext are, where that has the general registers,
# and which of those are the pc and the sp.
FRAMES = {
    "x86_64": (8 + 304, 8, 40, 16, 15),
    "x86": (16, 16 + 128, 20, 14, 7),
    "aarch64": (0, 128, 176 + 8, 32, 31),
    "arm32": (0, 128, 20 + 12, 15, 13),
    "ppc64": (1696 + 56, 0, 168 + 64, 32, 1),
    "ppc64le": (2 * 1696 + 64, 0, 168 + 64, 32, 1),
    "riscv64": (0, 128, 176, 0, 2),
    "s390x": (168, 168 + 128, 40, 1, 17),
}
HS_ERR = """\
#
# A fatal error has been detected by the Java Runtime Environment:
#
#  SIGBUS (0x7) at pc={pc:#018x}, pid={pid}, tid=4243
#
siginfo: si_signo: 7 (SIGBUS), si_code: 2 (BUS_ADRERR), si_addr: 0x0000000000001000
"""


def push_frame(app, offset, pc, signal=SIGSEGV, code=1, address=0x1234):
    """Returns the addresses of the frame's siginfo and ucontext."""
    frame = app.stack.base + offset
    info, context, registers, pc_index, sp_index = FRAMES[app.arch]
    app.store(frame + info, f"iii{app.word - 4}xP", signal, 0, code, address)
    app.store(frame + context + registers + pc_index * app.word, "P", pc)
    app.store(frame + context + registers + sp_index * app.word, "P", frame + 0x1000)
    return frame + info, frame + context


def report(app, pc, frame):
    """As VMError keeps them: in statics or, in JDK 8, in an object on the stack."""
    fields = app.stack.base + 0x100 if app.jdk == 8 else app.reporter
    app.store(app.reporter, "P", fields)
    app.store(fields, "3P", pc, *frame)


def end_with(app, signal, room=0x80):
    architecture, pc, sp = ARCHITECTURES[app.arch], app.library.base + 8, app.stack.base + room
    registers = dict.fromkeys(architecture.registers, 0) | {architecture.pc: pc, architecture.sp: sp}
    app.process.threads = [Thread(4243, signal, pc, sp, tuple(registers.values()))]


def test_the_first_signal_is_found_among_stale_and_later_frames(any_app, opened, tmp_path):
    pc = any_app.contents["run"] + CONSTANTS + 8
    push_frame(any_app, 0x400, pc + 4, address=0x10)
    report(any_app, pc, push_frame(any_app, 0x1400, pc))
    push_frame(any_app, 0x2400, pc + 8, address=0x20)
    end_with(any_app, SIGABRT)
    input = opened(any_app)
    crash = input.info().crash
    assert (crash.signal, crash.pc, crash.fault_address) == ("SIGSEGV", pc, 0x1234)
    assert "App.run(LShape;)V (tier 4, C2), instructions+0x8" in crash.where
    input.snapshot(tmp_path / "snapshot")
    assert input.source.warnings == []


@pytest.mark.parametrize("signal", [0, SIGABRT])
def test_a_stale_frame_is_no_crash(opened, signal):
    app = App()
    push_frame(app, 0x400, app.contents["run"])
    end_with(app, signal)
    info = opened(app).info()
    assert info.crash is None
    assert info.details.get("ended_by") == ("SIGABRT, with no fault on record" if signal else None)


def test_a_fault_that_the_vm_never_saw_comes_from_the_notes(opened):
    app = App()
    end_with(app, SIGSEGV)
    crash = opened(app).info().crash
    assert (crash.signal, crash.pc) == ("SIGSEGV", app.library.base + 8)
    assert crash.where.endswith("libjvm.so+0x8")


def test_a_signal_sent_by_a_process_has_no_fault_address(opened):
    app = App()
    report(app, 0x40, push_frame(app, 0x400, 0x40, code=0))
    assert opened(app).info().crash.fault_address is None


def test_s390x_gives_an_illegal_instruction_and_not_the_next(opened):
    app = App("s390x")
    report(app, 0x40, push_frame(app, 0x400, 0x42, SIGILL, address=0x40))
    assert opened(app).info().crash.pc == 0x40


@pytest.mark.parametrize("pid", [4242, 7])
def test_an_hs_err_file_gives_the_crash(opened, tmp_path, pid):
    app, path = App(), tmp_path / "hs_err.log"
    path.write_text(HS_ERR.format(pc=app.contents["draw"], pid=pid), newline="\r\n")
    info = opened(app, hs_err=path).info()
    assert (info.crash.signal, info.crash.pc, info.crash.fault_address) == ("SIGBUS", app.contents["draw"], 0x1000)
    assert "App.draw" in info.crash.where
    assert info.warnings == ["hs_err.log is of process 7, and this dump of 4242"] * (pid == 7)


def test_an_hs_err_file_of_an_internal_error(opened, tmp_path):
    (path := tmp_path / "hs_err.log").write_text("#  Internal Error (debug.cpp:339), pid=4242, tid=1\n")
    assert opened(App(), hs_err=path).info().crash.where == "Internal Error (debug.cpp:339)"


def test_another_file_is_refused_as_hs_err(opened, tmp_path):
    (path := tmp_path / "gc.log").write_text("[0.003s][info][gc] Using G1\n")
    with pytest.raises(UsageError, match="is no hs_err file"):
        opened(App(), hs_err=path).info()


SI_KERNEL = 128


@pytest.mark.parametrize(
    ("arch", "signal", "code", "address", "fault_address", "cause"),
    [
        ("x86_64", SIGSEGV, 1, 0, 0, None),
        ("x86_64", SIGSEGV, SI_KERNEL, 0, None, "non-canonical pointer"),
        ("x86_64", 7, 1, 0, None, "a misaligned access"),
        ("aarch64", 7, 1, 0x1001, 0x1001, None),
        ("aarch64", SIGSEGV, 8, 0, None, "a memory tag"),
        ("aarch64", SIGSEGV, -6, 4242, None, "a process sent"),
        ("s390x", SIGSEGV, 1, 0x1000, 0x1000, "only the 4 KiB page"),
    ],
)
def test_an_address_is_given_only_where_the_kernel_gives_one(
    opened, tmp_path, arch, signal, code, address, fault_address, cause
):
    reported, noted = App(arch), App(arch)
    report(reported, 0x10, push_frame(reported, 0x2000, 0x10, signal, code, address))
    end_with(reported, SIGABRT)
    end_with(noted, signal, room=0x2000)
    noted.process.signal_code, noted.process.fault_address = code, address
    siginfo = f"siginfo: si_signo: {signal}, si_code: {code} (X), si_addr: {address:#x}"
    (log := tmp_path / "hs_err.log").write_text(f"#  SIGX ({signal:#x}) at pc=0x10, pid=4242\n{siginfo}")
    for app, options in ((reported, {}), (noted, {}), (noted, {"hs_err": log})):
        input = opened(app, **options)
        crash = input.info().crash
        assert crash.fault_address == fault_address
        assert cause in crash.cause if cause else crash.cause is None
        input.snapshot(tmp_path / "snapshot")
        assert input.source.warnings == []


@pytest.mark.parametrize(
    ("sp", "code", "address", "overflows"),
    [(-8, SI_KERNEL, 0, True), (0x200, SI_KERNEL, 0, True), (0x200, 2, -16, True), (0x2000, SI_KERNEL, 0, False)],
)
def test_a_thread_at_its_guard_pages_has_overflowed(opened, sp, code, address, overflows):
    app = App()
    end_with(app, SIGSEGV, room=sp)
    app.process.signal_code, app.process.fault_address = code, app.stack.base + address
    assert opened(app).info().crash.cause.startswith("stack overflow") == overflows


def test_a_crash_in_another_library_is_the_same_in_a_snapshot(opened, tmp_path):
    app = App()
    app.process.files.append(MappedFile(app.stack.base + 0x3000, app.stack.end, 0, "/lib/libnative.so"))
    report(app, 0, push_frame(app, 0x1000, app.stack.base + 0x3010))
    end_with(app, SIGABRT)
    input = opened(app)
    input.snapshot(tmp_path / "snapshot")
    assert (input.info().crash.where, input.source.warnings) == ("/lib/libnative.so+0x10", [])
