"""The container's command. It receives the supervisor's source on stdin and runs it."""

import os
import sys

if sys.hexversion < 0x03080000:
    sys.exit("the image has Python " + sys.version.split()[0] + ", and 3.8 or later is needed")


def read(size: int) -> bytes:
    # Unbuffered: the bytes after the source belong to the supervisor.
    data = b""
    while len(data) < size:
        data += os.read(0, size - len(data)) or sys.exit()
    return data


package = sys.modules["supervisor"] = type(sys)("supervisor")
for named_source in read(int(read(8))).decode().split("\0"):
    name, source = named_source.split("\n", 1)
    module = sys.modules[name] = type(sys)(name)
    exec(compile(source, name, "exec"), vars(module))
sys.modules["supervisor.main"].serve()
