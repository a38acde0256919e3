"""A method's bytecode, and the loaded classes as a jar."""
