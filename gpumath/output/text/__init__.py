"""Drawing in characters: in colour on a terminal, and in plain ASCII anywhere else."""
