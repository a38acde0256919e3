"""HotSpot's class loaders, with how many classes each has defined."""

import formatkit
from formatkit import Column, Link, Node, Table
from formatkit.jvm import Damage, or_none
from formatkit.plugins.hotspot import HotSpotFormat


class ClassLoaders(HotSpotFormat):
    name = "class-loader"
    summary = "a ClassLoaderData, with the classes that it defined"
    columns = (
        formatkit.AT,
        Column("classes", "integer", "how many it defined, arrays included", quantity=True),
        Column("newest", help="the class that it defined last"),
    )
    reads_user_data = False

    def table(self, vm):
        damage, rows = Damage(), []
        for loader in vm.class_loaders(damage):
            classes = list(vm.classes(loader, damage))
            newest = or_none(vm.names.klass, classes[0].address) if classes else None
            rows.append({"at": loader.address, "classes": len(classes), "newest": newest})
        return Table.from_rows(self.columns, rows, damage.findings)

    def tree(self, vm, at):
        loader, damage = vm.object("ClassLoaderData", at), Damage()
        classes = [
            Node(f"[{index}]", text=or_none(vm.names.klass, klass.address), link=Link(klass.address, "hotspot.klass"))
            for index, klass in enumerate(vm.classes(loader, damage))
        ]
        root = Node("class_loader", at=at, size=loader.type.size, kind="struct", findings=damage.findings)
        root.add(vm.layouts.field_node(at, "ClassLoaderData", "_next"))
        return root.add(Node("classes", kind="array", children=classes))


@formatkit.hookimpl
def register_formats(register):
    register(ClassLoaders())
