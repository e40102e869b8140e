"""The ways to release a model. Each offers candidates, and the procedure treats them all alike."""

from heteromia.releasing.methods import copy, minimal, proved, restrained
from heteromia.releasing.methods.protocol import Method

ROUNDS: tuple[tuple[Method, ...], ...] = (
    (minimal.own_model,),
    (proved.proved,),
    (minimal.simplified,),
    (restrained.ladder, copy.copies),
)
"""The candidates of one round compete. A later round is tried only if none of them is released."""
