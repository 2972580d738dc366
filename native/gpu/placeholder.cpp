// Gives the linker a library with the name that the real driver goes by. It is not installed.
