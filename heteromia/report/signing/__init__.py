"""The page to sign. An audit, a release and a study each describe a `Case`, and get its page."""
