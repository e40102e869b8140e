"""Additive models as terms and coefficients, whichever program fitted them."""
