"""A release as the command line and the form ask for it: of a model in a file."""

from dataclasses import replace
from pathlib import Path

from heteromia.auditing.subjects.request import AuditRequest
from heteromia.auditing.subjects.saved_model import load
from heteromia.errors import InputError
from heteromia.evaluation.assessment import Assessment
from heteromia.releasing.candidates import Original, with_file_attack
from heteromia.runtime.files import user_path


def original_of(request: AuditRequest) -> Original:
    if lacking := request.lacking("model", "members", "non_members", "label", "limit"):
        raise InputError(f"To release a model, give {lacking}.")
    request = replace(request, attacks=with_file_attack(request.attacks, request.sharing))
    given = request.saved_model()
    loaded = load(given, request.settings())
    model, hashes = loaded.opened.adapter, loaded.files
    arguments = f"{given.model.path!r}, {hashes['model_sha256']!r}, {[*given.trust]!r}"
    in_files = {id(model): f"recipes.model_in_file({arguments})"}
    if given.train:
        arguments = f"{str(user_path(given.train).absolute())!r}, {hashes['train_sha256']!r}"
        in_files[id(loaded.settings.train)] = f"recipes.function_in_file({arguments})"

    def audit_file(path: Path, train: str) -> Assessment:
        """Just as the command on the page will."""
        return replace(request, model=str(path), train=train).carry_out()

    file = Path(given.model.name).suffix.lower() or ".pkl", loaded.content
    about = loaded.audit, audit_file, request, file, in_files
    return Original(model, loaded.sample, loaded.settings, *about)
