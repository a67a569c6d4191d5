"""The version of the stored format."""

from typing import Literal

from bucketload.frozen import Frozen


class Stored(Frozen):
    """The base of data that outlives a deploy. Its field `v` says which format it was stored in."""

    v: Literal[1, 2, 3] = 3
