"""An image as a tree, rows, findings, places or a description."""

from __future__ import annotations

from collections.abc import Iterator
from functools import partial

import formatkit
from formatkit import (
    BadDataError,
    Description,
    Finding,
    Input,
    InputError,
    Link,
    Node,
    Options,
    Place,
    Table,
    UsageError,
    lazy,
    plural,
    type_text,
)
from formatkit.jvm import decode_name
from formatkit.plugins import require_one_file, starts_with
from formatkit.plugins.jimage import MAGICS, Images, is_image
from formatkit.plugins.jimage.image import SLOT_SIZE, Image, Location

_PARSER = lazy.module("formatkit.plugins.jimage.jimage_ksy")


def decode(input: Input, at: int | None, options: Options) -> Node:
    """An address is that of a resource, on which the focus then lies, or of an image anywhere in the input."""
    if at is not None and starts_with(input.memory, at, *MAGICS):
        return _tree(input, at)
    if input.source.process:
        raise UsageError(f"{input.name} is a dump; give the address at which an image is mapped with --at")
    require_one_file(input)
    root = _tree(input, input.start)
    if not is_image(input):
        return root
    try:
        image = input.cached(_image)
    except BadDataError:
        return root  # The field that is wrong has the finding.
    root.findings += _index_findings(image)
    if at is not None and (location := _location_at(image, at)):
        root.focus = f"resources[{location.slot}]"
    return root


def table(input: Input, options: Options) -> Table:
    try:
        image = input.cached(_image)
    except BadDataError as error:
        return Table.from_rows(Images.columns, [], [Finding.from_error(error, at=input.start)])
    rows = (
        {
            "at": image.slot_at(location.slot),
            "module": decode_name(location.module),
            "name": decode_name(location.path),
            "extension": decode_name(location.extension),
            "offset": location.offset,
            "size": location.uncompressed,
            "compressed_size": location.compressed,
        }
        for location in _resources(image)
    )
    return Table.from_rows(Images.columns, rows, _index_findings(image))


def check(input: Input) -> Iterator[Finding]:
    """Besides the listing's findings: that the VM can find each resource by its name, and unpack it."""
    try:
        image = input.cached(_image)
    except BadDataError as error:
        yield Finding.from_error(error, at=input.start)
        return
    yield from _index_findings(image)
    locations, _ = image.survey
    for done, location in enumerate(locations):
        input.progress("checking resources", done, len(locations))
        at = image.slot_at(location.slot)
        if image.slot_of(location.full_name) != location.slot:
            yield Finding("error", f"the hash of {location.member} does not lead to it, so a VM can't find it", at)
        if location.compressed and image.extent(location).stop <= image.end:
            try:
                image.read(location)
            except BadDataError as error:
                yield Finding.from_error(error, at=at)


def places(input: Input, address: int) -> Iterator[Place]:
    image = input.cached(_image)
    if not image.start <= address < image.end:
        return
    yield Place(Images.name, image.start, image.end - image.start, "a JDK's run-time image")
    if location := _location_at(image, address):
        extent = image.extent(location)
        if address in extent:
            yield Place(Images.name, extent.start, location.stored_size, f"resource {location.member}")
        else:
            yield Place(
                Images.name, image.slot_at(location.slot), SLOT_SIZE, f"the index's entry for {location.member}"
            )


def describe(input: Input) -> Description:
    description = Description(commands=[("list", Images.name, "--group-by", "module")])
    try:
        image = input.cached(_image)
    except BadDataError as error:
        return Description(details={"content": "a JDK's run-time image"}, warnings=[str(error)])
    resources = _resources(image)
    facts = [
        f"a JDK's run-time image of version {image.major_version}.{image.minor_version}",
        "big-endian" if image.is_big_endian else "little-endian",
        f"{plural(len(resources), 'resource')} in {plural(len({each.module for each in resources}), 'module')}",
    ]
    if compressed := sum(bool(each.compressed) for each in resources):
        facts.append(f"{compressed:,} compressed")
    description.details["content"] = ", ".join(facts)
    if findings := _index_findings(image):
        description.warnings.append(f"{findings[0].message}; `formatkit check` gives all findings")
    return description


def _image(input: Input) -> Image:
    if not is_image(input):
        raise InputError(f"{input.name} is no jimage, such as a JDK's lib/modules; `formatkit info` says what it is")
    return Image(input.memory, input.start, input.limits)


def _tree(input: Input, start: int) -> Node:
    return formatkit.parse(
        _PARSER,
        input.memory,
        start,
        size=input.memory.present(start),
        name=Images.name,
        limits=input.limits,
        lazy=True,
        keep_open=input.keep_open_for,
        progress=input.progress,
        explain=partial(_explain, input),
    )


def _explain(input: Input, node: Node) -> None:
    if isinstance(node.value, str):
        node.value = _as_text(node.value)
    elif type_text(node) == "attribute" and (kind := node.get("kind")):
        node.text = kind.text or "unknown"
        if meaning := node.get("text") or node.get("value"):
            node.text += f" {meaning.value!s}"
    elif type_text(node) == "resource" and node.text:
        node.text = node["name"].value = _as_text(node.text)
        if input.source.archive and node.text.endswith(".class"):
            node.link = Link(None, "classfile", member=node.text.removeprefix("/"))


def _as_text(characters: str) -> str:
    """The spec reads each byte as a character."""
    return decode_name(characters.encode("latin-1"))


def _resources(image: Image) -> list[Location]:
    locations, _ = image.survey
    return [location for location in locations if not location.is_folder]


def _location_at(image: Image, address: int) -> Location | None:
    """The entry whose slot or stored bytes hold an address."""
    locations, _ = image.survey
    slot = (address - image.offsets_at) // SLOT_SIZE
    return next((each for each in locations if each.slot == slot or address in image.extent(each)), None)


def _index_findings(image: Image) -> list[Finding]:
    locations, unreadable = image.survey
    findings = list(unreadable)
    if (found := len(locations) + len(unreadable)) != image.resource_count:
        message = f"the header counts {plural(image.resource_count, 'resource')}, and the index has {found:,}"
        findings.append(Finding("error", message, image.start))
    if lost := [each for each in locations if image.extent(each).stop > image.end]:
        first = min(lost, key=lambda each: each.offset)
        message = (
            f"the image ends at {image.end:#x}, before the end of {plural(len(lost), 'resource')}; "
            f"the first is {first.member}"
        )
        findings.append(Finding("error", message, image.slot_at(first.slot)))
    return findings
