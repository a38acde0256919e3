"""The fields that the walks read. They stand apart so that `info` can ask for them and load no walk."""

SEGMENT_FIELDS = ("type", "heapBase", "heapAlloc", "classLoader")
RAM_CLASS_FIELDS = (
    "eyecatcher", "romClass", "superclasses", "classDepthAndFlags", "classLoader", "totalInstanceSize",
    "instanceDescription", "lockOffset", "backfillOffset", "finalizeLinkOffset", "nextClassInSegment",
)  # fmt: skip
ROM_CLASS_FIELDS = (
    "romSize", "className", "superclassName", "outerClassName", "modifiers", "extraModifiers",
    "interfaceCount", "interfaces", "innerClassCount", "innerClasses", "romFieldCount", "romFields",
    "romMethodCount", "romMethods", "ramConstantPoolCount", "romConstantPoolCount", "cpShapeDescription",
)  # fmt: skip

CLASS_FIELDS = (
    "J9JavaVM.classMemorySegments",
    "J9MemorySegmentList.nextSegment",
    *(f"J9MemorySegment.{name}" for name in (*SEGMENT_FIELDS, "nextSegment")),
    *(f"J9Class.{name}" for name in RAM_CLASS_FIELDS),
    *(f"J9ROMClass.{name}" for name in ROM_CLASS_FIELDS),
)
"""For a format's `requires`: what the walks of RAM and ROM classes need."""

LAYOUT_FIELDS = (
    *CLASS_FIELDS, "J9ArrayClass.leafComponentType", "J9ArrayClass.arity", "J9JavaVM.lockwordMode",
    "J9JavaVM.lockwordExceptions", "J9HashTable.listNodePool", "J9JavaVM.hiddenInstanceFields",
    "J9HiddenInstanceField.next", "J9HiddenInstanceField.shape", "J9HiddenInstanceField.className",
)  # fmt: skip
"""The same, with what the names of arrays and the layout of instances need."""
