"""SITE, the stage that is keyed by fence: the rules that need more than one device."""
