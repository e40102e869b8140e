"""A release as the command line and the form ask for it: of a model in a file."""

from dataclasses import replace
from pathlib import Path

from heteromia.auditing.settings import AuditSettings
from heteromia.auditing.subjects.request import AuditRequest
from heteromia.auditing.subjects.saved_model import load
from heteromia.errors import InputError
from heteromia.evaluation.assessment import Assessment
from heteromia.releasing.original import Original, with_file_attack
from heteromia.releasing.procedure import RECIPE
from heteromia.runtime.files import user_path
from heteromia.voice import option


def original_of(request: AuditRequest, task: str | None = None) -> Original:
    if task:
        raise InputError(
            f"Give {option('--task')} only with {option('--proof')}. Without a proof, the model "
            "says what it predicts."
        )
    if lacking := request.lacking("model", "members", "label", "limit"):
        instead = "" if request.model else f" Or give {option('--proof')}, to train a new one."
        raise InputError(f"To release a model, give {lacking}.{instead}")
    request = replace(request, attacks=with_file_attack(request.attacks, request.sharing))
    given = request.saved_model()
    loaded = load(given, request.settings())
    model, hashes, in_files = loaded.opened.adapter, loaded.files, {}
    file = Path(given.model.name).suffix.lower() or ".pkl", loaded.content or b""
    if given.train:
        arguments = f"{str(user_path(given.train).absolute())!r}, {hashes['train_sha256']!r}"
        in_files[id(loaded.settings.train)] = f"recipes.function_in_file({arguments})"
    elif (chosen := model.chosen()) is not model:
        loaded = replace(loaded, opened=replace(loaded.opened, adapter=chosen), content=None)
    else:
        arguments = f"{given.model.path!r}, {hashes['model_sha256']!r}, {[*given.trust]!r}"
        in_files[id(model)] = f"recipes.model_in_file({arguments})"

    def audit_file(name: str, content: bytes, recipe: bytes, settings: AuditSettings) -> Assessment:
        """Just as the command in the report will."""
        again = replace(request, model=name, train=f"{RECIPE}:train").saved_model()
        released = load(again, settings, {"model": content, "recipe": recipe})
        return released.audit(released.settings)

    about = loaded.audit, audit_file, request, file, in_files
    return Original(loaded.opened.adapter, loaded.sample, loaded.settings, *about)
