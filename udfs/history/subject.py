"""The device that is being processed.

One set of components serves all devices in turn, so each device in memory costs only its state.
"""

from state_schemas.device import Device
from state_schemas.settings import Settings
from udfs.fences.catalog import Catalog
from udfs.storage.pages import Draft


class Subject:
    def __init__(self, catalog: Catalog) -> None:
        self.device_id = ""
        self.device = Device()
        """A component writes only its own part of it."""
        self.pages = Draft({})
        self.catalog = catalog
        """The shared catalog, together with the device's private places and roster rows."""
        self.out: list[object] = []
        """Each is an `Output` or an `Addressed`."""


class Timed:
    """A component that also acts without a fix. Its times are on the device's clock."""

    def deadline(self, limit: int, settings: Settings) -> int:
        """When it next has work. If that is after `limit`, any time after `limit` may be returned."""
        raise NotImplementedError

    def expire(self, due: int, settings: Settings) -> None:
        raise NotImplementedError
