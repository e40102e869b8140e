"""From a trained target to a verdict. The benchmark and the audit both go through here."""
