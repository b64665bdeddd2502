"""Every record that is stored or crosses a wire, and its versioned encoding.

Inside the job a time is an integer of milliseconds since the Unix epoch. Stored records are arrays, so
a field may be added only at the end and with a default; any other change needs a new format, and a step in upgrades.py.
"""

from state_schemas import compiled as compiled
