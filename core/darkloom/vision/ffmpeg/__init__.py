"""Video files and streams, through PyAV. Import this only when one is opened or written.

PyAV's wheels carry GPL encoders, and on macOS their FFmpeg clashes with the one in OpenCV.
"""

import logging

import av.logging

# Some damage shows only in FFmpeg's log, which `damage.py` reads. It must get no further, as it
# quotes whole addresses with their passwords.
av.logging.set_level(av.logging.INFO)
av.logging.set_skip_repeated(False)
logging.getLogger("libav").addHandler(logging.NullHandler())
logging.getLogger("libav").propagate = False
