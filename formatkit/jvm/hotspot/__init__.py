"""What HotSpot's formats share: finding the VM, its type database, names, classes, code and profiles."""
