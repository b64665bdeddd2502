"""From a device's fixes, in order, to the crossings that they show."""
