"""Whether an audit's figures can be trusted: its lists, drift, and its references."""
