"""Training an equation under Gaussian differential privacy. docs/method.md has the argument.

Here the guarantee rests on four files. `records` reads each cell on its own. `members` alone holds
the records, and answers questions about them only through `account`. `guarantee` says what that
proves. The other files see nothing but those noisy answers, so a fault in them can spoil the model,
and cannot give anyone away. The records come in, and the files go out, through `releasing/proved/`.
"""
