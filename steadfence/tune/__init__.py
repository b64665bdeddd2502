"""Why a fleet flaps, and which settings measure better on its own fixes."""
