"""The devices and fences that were asked for."""

from collections.abc import Collection, Iterable

from state_schemas.outputs import Event
from steadfence.fence_names import key_in, label_of


class Choice:
    """With no names of a kind, it takes all. `home` is every fence of that id, and `home (ann)` is Ann's."""

    def __init__(self, devices: Iterable[str] = (), fences: Iterable[str] = ()) -> None:
        self._devices, self._fences = set(devices), set(fences)
        self.unseen_devices, self.unseen_fences = set(self._devices), set(self._fences)
        """The names that no event has had so far."""

    def takes(self, event: Event) -> bool:
        return self.takes_device(event.device_id) & self.takes_fence(
            (event.fence_id, label_of(key_in(event)))
        )

    def takes_device(self, device_id: str) -> bool:
        self.unseen_devices.discard(device_id)
        return not self._devices or device_id in self._devices

    def takes_fence(self, names: Collection[str]) -> bool:
        self.unseen_fences.difference_update(names)
        return not self._fences or not self._fences.isdisjoint(names)
