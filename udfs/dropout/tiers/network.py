"""The user's roads."""


class Network:
    def __init__(self, wkb: bytes) -> None:
        self.wkb = wkb
