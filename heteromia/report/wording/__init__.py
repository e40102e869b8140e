"""The sentences that audits and studies share, and what may leave the building."""
