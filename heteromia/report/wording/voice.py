"""The voices in which reports give advice."""

from heteromia.voice import COMMAND, PYTHON, Voice, of_form, readers_voice

__all__ = ["COMMAND", "PYTHON", "Voice", "of_form", "readers_voice"]
