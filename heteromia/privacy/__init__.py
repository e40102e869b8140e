"""Training an equation under Gaussian differential privacy. docs/proof.md has the argument.

The guarantee rests on four files. `records` reads each cell on its own, `members` alone holds the
records, and answers questions about them only through `account`, and `guarantee` says what that
proves. `survey`, `encoding` and `training` see nothing but those noisy answers, so a fault in them
can spoil the model, and cannot give anyone away.
"""
