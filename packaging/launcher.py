"""Where the standalone app starts."""

import os
import sys

from darkloom_app.cli import main

if sys.platform == "linux":
    # The loader has read it already. A file manager that we open must not get our libraries.
    os.environ.pop("LD_LIBRARY_PATH", None)
    if (original := os.environ.pop("LD_LIBRARY_PATH_ORIG", None)) is not None:
        os.environ["LD_LIBRARY_PATH"] = original

main()
