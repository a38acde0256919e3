"""A thread and a frame as trees tied to their bytes, and as places."""

from __future__ import annotations

from collections.abc import Iterator
from itertools import groupby

from formatkit import InputError, LazyNodes, Link, Node, Place, native
from formatkit.jvm import Damage, hotspot, or_none
from formatkit.plugins.hotspot import header_node, java_type, link_to, name_target, pointer_node
from formatkit.plugins.hotspot.thread import Frames, Threads
from formatkit.plugins.hotspot.thread.tables import listed_threads, thread_at
from formatkit.plugins.hotspot.thread.wording import wording


def thread_tree(vm: hotspot.Vm, at: int) -> Node:
    threads, findings = hotspot.all_threads(vm)
    if (thread := next((each for each in threads if each.address == at), None) or hotspot.thread_at(vm, at)) is None:
        raise InputError(f"no thread or stack holds {at:#x}; `formatkit whatis` says what does")
    root = Node("thread", text=thread.title, at=thread_at(thread), size=0, children=list(_facts(vm, thread)))
    waits = hotspot.all_waits(vm)
    root.findings += [finding for finding in findings + waits.findings if finding.at == thread.address]
    if registers := or_none(_registers_node, vm, thread):
        root.add(registers)
    root.add(_frames_node(vm, thread))
    if thread.address:
        header = header_node(vm, thread.address, "JavaThread" if thread.kind == "java" else "Thread")
        root.size = header.size
        root.add(header)
    return root


def _facts(vm: hotspot.Vm, thread: hotspot.JvmThread) -> Iterator[Node]:
    facts = {name: getattr(thread, name) for name in ("name", "tid", "id", "daemon", "priority", "vm_state", "crashed")}
    yield from (Node(name, value) for name, value in facts.items() if value is not None)
    if thread.state:
        yield Node("state", thread.state, text=thread.detail)
    yield from (
        _object_node(vm, name, oop) for name, oop in (("object", thread.oop), ("virtual", thread.virtual)) if oop
    )
    if wait := hotspot.all_waits(vm).of.get(thread.address):
        yield _object_node(vm, "waits_for", wait.object)
        if wait.owner:
            yield Node("blocked_by", wait.owner.name, link=Link(wait.owner.address, Threads.name))


def _object_node(vm: hotspot.Vm, name: str, oop: int, addresses: range | None = None) -> Node:
    node = Node(name, oop, text=wording(vm).object(oop), kind="address", link=link_to(oop, "oopDesc"))
    return _placed(node, addresses)


def _placed(node: Node, addresses: range | None) -> Node:
    if addresses:
        node.at, node.size = addresses.start, len(addresses)
    return node


def _registers_node(vm: hotspot.Vm, thread: hotspot.JvmThread) -> Node | None:
    """Those of a signal's context lie on the stack. The dump's own notes are no part of the process's memory."""
    if (top := hotspot.where_stopped(vm, thread)) is None:
        return None
    architecture, word = vm.input.source.architecture, vm.memory.word_size
    context = hotspot.crash_context(vm) if thread.crashed else None
    nodes = []
    for index, (name, value) in enumerate(top.registers.items()):
        node = Node(name, value, text=_place_of(vm, value), kind="address")
        node.link = Link(value) if vm.memory.has(value) else None
        if context and architecture and architecture.signal_frame:
            node.at, node.size = context + architecture.signal_frame.registers_offset + index * word, word
        nodes.append(node)
    return Node("registers", text="at the signal" if context else "when the dump was made", children=nodes)


def pc_link(vm: hotspot.Vm, pc: int) -> Link:
    """In compiled code it leads to the disassembly."""
    blob = or_none(hotspot.blob_at, vm, pc)
    return link_to(pc, "nmethod") if blob and blob.is_nmethod else Link(pc)


def _place_of(vm: hotspot.Vm, value: int) -> str | None:
    if blob := or_none(hotspot.blob_at, vm, value):
        return f"{blob.title}+{value - blob.address:#x}"
    symbol = native.symbol_at(vm.input, value)
    return symbol and str(symbol)


def _frames_node(vm: hotspot.Vm, thread: hotspot.JvmThread) -> Node:
    damage, words = Damage(), wording(vm)
    frames = list(hotspot.walk_stack(vm, thread, damage, mixed=True))

    def frame_node(depth: int) -> Node:
        frame = frames[depth]
        link = Link(hotspot.frame_address(vm, frame), Frames.name)
        return Node(f"[{depth}]", words.frame(frame), text=words.traits(frame), link=link)

    children = LazyNodes(len(frames), frame_node, ordered=False, damaged=())
    return Node("frames", kind="array", children=children, findings=damage.findings)


def _activations(vm: hotspot.Vm, thread: hotspot.JvmThread) -> Iterator[list[hotspot.Frame]]:
    """The frames of each physical one: several where methods are inlined."""
    frames = hotspot.walk_stack(vm, thread, Damage(), mixed=True)
    return (list(group) for _, group in groupby(frames, lambda frame: (frame.sp, frame.pc)))


def _holding(vm: hotspot.Vm, thread: hotspot.JvmThread, address: int) -> tuple[list[hotspot.Frame], range] | None:
    """The physical frame that holds an address, and its bytes."""
    end, activations = 0, list(_activations(vm, thread))
    for index, frames in enumerate(activations, 1):
        caller = activations[index][0] if index < len(activations) else None
        extent = or_none(hotspot.frame_extent, vm, frames[0], caller) or range(0)
        # A callee's locals lie in what its caller counts as its own.
        if end in extent:
            extent = range(end, extent.stop)
        if address in extent or address == hotspot.frame_address(vm, frames[0]):
            return frames, extent
        end = extent.stop
    return None


def frame_tree(vm: hotspot.Vm, at: int) -> Node:
    owner = hotspot.thread_at(vm, at)
    for thread in [owner] if owner else (each for each in listed_threads(vm) if each.virtual):
        if found := _holding(vm, thread, at):
            return _frame_node(vm, thread, *found)
    raise InputError(f"no frame holds {at:#x}; `formatkit whatis` says what does")


def _frame_node(vm: hotspot.Vm, thread: hotspot.JvmThread, frames: list[hotspot.Frame], extent: range) -> Node:
    outermost, words = frames[-1], wording(vm)
    text = f"{words.frame(outermost)} ({words.traits(outermost)})"
    root = Node("frame", text=text, at=extent.start, size=len(extent), children=[])
    root.add(Node("thread", thread.name, link=Link(thread_at(thread), Threads.name)), Node("kind", outermost.kind))
    if outermost.pc is not None:
        link = pc_link(vm, outermost.pc)
        root.add(Node("pc", outermost.pc, text=_place_of(vm, outermost.pc), kind="address", link=link))
    root.add(Node("sp", outermost.sp, kind="address"))
    if activation := outermost.activation:
        if nmethod := activation.code.nmethod:
            link = link_to(nmethod.address, "nmethod")
            root.add(Node("nmethod", nmethod.address, text=nmethod.title(vm), kind="address", link=link))
        root.add(Node("slots", children=lambda: _slot_nodes(vm, outermost, activation)))
    if outermost.method:
        methods = [_method_node(vm, f"[{index}]", frame) for index, frame in enumerate(frames)]
        root.add(Node("methods", text="innermost first", kind="array", children=methods))
    return root


def _slot_nodes(vm: hotspot.Vm, frame: hotspot.Frame, activation: hotspot.Activation) -> Iterator[Node]:
    for name, at in hotspot.frame_slots(vm, activation).items():
        node = pointer_node(vm, name, at)
        if name == "method":
            name_target(vm, node, "Method")
        elif name == "bcp" and frame.bci is not None:
            node.text, node.link = f"bci {frame.bci}", _bytecode_link(vm, frame)
        elif name == "return_address" and isinstance(node.value, int):
            node.text = _place_of(vm, node.value)
        elif name != "caller_fp" and node.value and (target := hotspot.slot_target(vm, activation, at)) != node.value:
            node.text, node.link = f"{target:#x}, counted in words from the frame pointer", Link(target)
        yield node


def _bytecode_link(vm: hotspot.Vm, frame: hotspot.Frame) -> Link:
    return Link(hotspot.read_const_method(vm, frame.method).code.start + max(frame.bci or 0, 0), "hotspot.method")


def _method_node(vm: hotspot.Vm, name: str, frame: hotspot.Frame) -> Node:
    def children() -> Iterator[Node]:
        title, link = vm.names.title(frame.method), link_to(frame.method, "Method")
        yield Node("method", frame.method, text=title, kind="address", link=link)
        if frame.bci is not None:
            yield Node("bci", frame.bci, link=_bytecode_link(vm, frame))
            yield Node("line", hotspot.frame_line(vm, frame))
        yield Node("locals", children=lambda: (_local_node(vm, each) for each in hotspot.frame_locals(vm, frame)))
        yield Node("monitors", kind="array", children=lambda: _monitor_nodes(vm, frame))

    return Node(name, text=wording(vm).java_frame(frame), children=children)


def _local_node(vm: hotspot.Vm, local: hotspot.Local) -> Node:
    node = Node(
        local.title, local.value, text=local.absence or local.type, type_name=local.type and java_type(local.type)
    )
    if local.type in ("Z", "C"):
        node.text = wording(vm).value(local) if local.value is not None else node.text
    elif local.type not in hotspot.PRIMITIVE_CODES and isinstance(local.value, int):
        node.kind = "address"
        if local.type and local.value:
            node.text, node.link = wording(vm).content(local.value), link_to(local.value, "oopDesc")
    return _placed(node, local.addresses)


def _monitor_nodes(vm: hotspot.Vm, frame: hotspot.Frame) -> Iterator[Node]:
    for index, monitor in enumerate(hotspot.frame_monitors(vm, frame)):
        if monitor.object:
            node = _object_node(vm, f"[{index}]", monitor.object, monitor.addresses)
        else:
            node = Node(f"[{index}]", text=f"a {wording(vm).class_name(monitor.klass)}, scalar replaced")
        if monitor.eliminated:
            node.text = f"{node.text}, eliminated"
        yield node


def places(vm: hotspot.Vm, address: int) -> Iterator[Place]:
    region = vm.memory.region_at(address)
    if region is None or region.label or hotspot.code_heap_at(vm, address):
        return
    if (thread := hotspot.thread_at(vm, address)) is None:
        return
    if address not in thread.stack:
        yield Place(Threads.name, thread.address, vm.layouts.struct("JavaThread").size, f"JavaThread of {thread.title}")
        return
    yield Place(Threads.name, thread.stack.start, len(thread.stack), f"stack of {thread.title}")
    if (found := _holding(vm, thread, address)) and address in found[1]:
        frames, extent = found
        yield Place(Frames.name, extent.start, len(extent), f"frame of {wording(vm).frame(frames[-1])}")
