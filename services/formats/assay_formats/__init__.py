"""Other harnesses' problems, as pairs in KernelBench's form. docs/files.md describes them.

Each file whose name does not start with "_" is a format, and has two halves. At the door, where
there may be no PyTorch and no submitted code runs, it defines:

    MARKER    the names that a folder must hold to be one of its problems, parted by spaces
    read      takes that folder and the solutions' paths, and returns a list of `_door.Pair`

In the sandboxes, the texts of those pairs import it for all but their data.

`_functions` is only such a second half. Its door is `kernel_assay.audit`, in the caller's process.
"""
