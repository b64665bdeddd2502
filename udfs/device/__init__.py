"""One device from receipt to publication: its hold, its clocks, and the components that take each fix."""
