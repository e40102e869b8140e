"""SACRO-ML's attribute attack, for secrets.py. It runs in an environment that has sacroml."""

import pickle
import sys
import warnings
from pathlib import Path
from tempfile import TemporaryDirectory

from sacroml.attacks.attribute_attack import AttributeAttack
from sacroml.attacks.target import Target

if __name__ == "__main__":
    warnings.simplefilter("ignore")
    model, data, places = pickle.loads(Path(sys.argv[1]).read_bytes())
    target = Target(model=model, **data)
    target.add_feature("secret", places, "onehot")
    with TemporaryDirectory() as folder:
        attack = AttributeAttack(folder, write_report=False, n_cpu=1)
        attack.attack(target)
    (found,) = attack.attack_metrics["categorical"]
    for side, name in (("train", "members"), ("test", "non-members")):
        right, answered, baseline, _, rows = found[side]
        print(
            f"  SACRO-ML, {name}: answers for {answered / rows:.0%}, and is right for "
            f"{right / max(answered, 1):.0%} of those; the commonest value is {baseline:.0f}%"
        )
