"""The meanings of the values in a scope's tree: places, constants, eliminated objects and the names of locals."""

from __future__ import annotations

from functools import partial
from typing import NamedTuple, cast

from formatkit import Link, Node
from formatkit.jvm import hotspot, or_none
from formatkit.plugins.hotspot import tie_to_bits

_TWO_SLOTS = ("J", "D")
_LOCATION_BITS = {"type": 0xF, "in_register": 0x10, "offset": 0xFFFFFFE0}
_STACK_SLOT_SIZE = 4


class Local(NamedTuple):
    name: str
    slots: range
    bcis: range


def local_names(vm: hotspot.Vm, method: int) -> list[Local]:
    """None unless the class was compiled with `-g`."""
    const = hotspot.read_const_method(vm, method)
    text = partial(vm.names.pool_text, const.pool)

    def local(variable: hotspot.LocalVariable) -> Local:
        width = 2 if text(variable.descriptor_index) in _TWO_SLOTS else 1
        bcis = range(variable.start_bci, variable.start_bci + variable.length)
        return Local(text(variable.name_index), range(variable.slot, variable.slot + width), bcis)

    return [local(variable) for variable in hotspot.local_variables(vm, const)]


def classes_by_mirror(vm: hotspot.Vm) -> dict[int, int]:
    """Each Klass by its java.lang.Class. The mirror knows its class too, but lies in the heap, which is user data."""
    classes = [klass.address for klass in hotspot.all_classes(vm).items]
    mirrors = vm.objects("Klass", classes)._java_mirror
    if mirrors.type.type_name == "OopHandle":
        mirrors = vm.objects("void*", mirrors.cast("void*").values())
    pairs = zip(mirrors.cast("void*").values().tolist(), classes, strict=True)
    return {mirror: klass for mirror, klass in pairs if mirror}


class Explainer:
    """Adds texts and links to the nodes of the spec, of which damage may have left out any."""

    def __init__(self, vm: hotspot.Vm, nmethod: hotspot.NMethod) -> None:
        self._vm = vm
        self._oops = nmethod.sections["oops"][:: vm.memory.word_size]
        self._is_alive = bool(nmethod.method)
        self._classes: dict[int, str] = {}

    def values(self, values: Node | None) -> list[Node]:
        """Explains a list, and returns its items. Eliminated objects go first, so that later lists can name them."""
        items = _items(values)
        for item in items:
            item.text = self._value(item)
        return items

    def locals(self, values: Node | None, scope: hotspot.Scope) -> None:
        known = or_none(local_names, self._vm, scope.method) if values and scope.method else None
        names = {slot: each.name for each in known or () if scope.bci in each.bcis for slot in each.slots}
        for slot, item in enumerate(self.values(values)):
            if item.text and slot in names:
                item.text = f"{names[slot]}: {item.text}"

    def monitors(self, monitors: Node | None) -> None:
        for monitor in _items(monitors):
            if monitor.all_findings():
                return
            owner = monitor["owner"]
            owner.text = self._value(owner)
            monitor.text = f"{owner.text}, with its lock at {self._place(monitor['basic_lock'])}"
            monitor.text += ", eliminated" if monitor["eliminated"].value else ""

    def _value(self, value: Node) -> str | None:
        if value.all_findings():
            return None
        match value["code"].text:
            case "location":
                return self._location(value["location"])
            case "constant_int":
                return f"int {_number(value, 'int_value')}"
            case "constant_long":
                return f"long {hotspot.Constant.long(_number(value, 'low'), _number(value, 'high')).value}"
            case "constant_double":
                halves = _number(value, "reversed_high"), _number(value, "reversed_low")
                return f"double {hotspot.Constant.double(*halves).value}"
            case "constant_oop":
                return self._oop(value["oop_index"])
            case "object_id":
                return self._object_title(_number(value, "id"))
            case "object" | "auto_box_object":
                return self._object(value)
            case "object_merge":
                for part in (value["selector"], value["merge_pointer"]):
                    part.text = self._value(part)
                candidates = ", ".join(item.text or "?" for item in self.values(value["possible_objects"]))
                return f"{self._object_title(_number(value, 'id'))}, one of: {candidates}"
        return "marker"

    def _location(self, location: Node) -> str:
        place, type = self._place(location), location["type"].text
        if type == "invalid":
            return "unused"
        return place if type == "normal" else f"{place} ({type or 'unknown type'})"

    def _place(self, location: Node) -> str:
        for name, mask in _LOCATION_BITS.items():
            tie_to_bits(location[name], location["bits"], mask)
        location["type"].text = hotspot.location_types(self._vm).get(_number(location, "type"))
        offset = _number(location, "offset")
        if location["in_register"].value:
            place = hotspot.register_name(self._vm, offset)
        else:
            place = f"[sp+{offset * _STACK_SLOT_SIZE}]"
        if location["type"].text != "invalid":
            location.text = location["offset"].text = place
        return place

    def _pointer(self, index: Node) -> int | None:
        """What the cell holds that an index names."""
        cells = self._oops[cast("int", index.value) - 1 :] if index.value else None
        return or_none(self._vm.memory.word, cells[0]) if cells and self._is_alive else None

    def _oop(self, index: Node) -> str:
        if not index.value:
            return "null"
        if (pointer := self._pointer(index)) is None:
            return f"oop #{index.value!r}"
        index.link = Link(pointer)
        return f"oop {pointer:#x}"

    def _object(self, value: Node) -> str:
        id, klass = _number(value, "id"), value["klass"]
        klass.text = self._value(klass)
        mirror = self._pointer(index) if (index := klass.get("oop_index")) else None
        classes = or_none(self._vm.cached, classes_by_mirror) if mirror else None
        if classes and mirror in classes and (name := or_none(self._vm.names.klass, classes[mirror])):
            self._classes[id] = klass.text = name
        if properties := value.get("properties"):
            properties.text = self._value(properties)
        self.values(value["fields"])
        return self._object_title(id)

    def _object_title(self, id: int) -> str:
        return f"eliminated {self._classes.get(id, 'object')} #{id}"


def _items(counted: Node | None) -> list[Node]:
    items = counted.get("items") if counted else None
    return list(items) if items else []


def _number(parent: Node, name: str) -> int:
    return cast("int", parent[name].value)
