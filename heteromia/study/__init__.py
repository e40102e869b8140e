"""What is asked: the study, its presets, and the plan of trials and cells."""
